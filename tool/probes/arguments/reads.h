/* Where a program reads arguments and results from its context, and making it read other places. */
#pragma once

#include "probes/arguments/words.h"
#include "script/patch/flow.h"

#define LAYOUT_COOKIE_MASK 0xffff

/* A read by ON_ENTRY, ON_RETURN or one of libbpf's PT_REGS_ macros. */
struct word_read {
	u32 at;
	u32 number;	     /* of the argument or result */
	bool is_by_helper;   /* a call of bpf_probe_read_kernel(), rather than a load */
	bool is_muted;	     /* the next instruction clears it: see arguments.h */
	bool is_signed_long; /* as the script declares it */
};

struct word_reads {
	struct flow flow;
	VEC(struct word_read) items;
	u32 marked;	      /* a bit for each number among the items */
	u32 bare;	      /* the same for reads of the register itself, which we leave alone */
	bool knows_registers; /* it is written for another convention than C's */
};

/* One place for each number that is read. It has no padding. */
struct word_places {
	struct location items[WORDS_MAX];
};

void word_reads_find(const struct code *code, bool of_results, struct word_reads *reads);
void word_reads_free(struct word_reads *reads);

/* The register that a program reads for this argument or result, as it is compiled. */
u8 word_register(u32 number, bool is_result);

/* Has one read get the value at `place` instead. False if the program is too long. */
bool word_read_redirect(struct code *code, const struct flow *flow, const struct word_read *read,
			const struct location *place);

/* The low bits of a site's cookie choose among `places`. False if the program is too long. */
bool word_reads_redirect(struct code *code, const struct word_reads *reads, bool of_results,
			 const struct word_places *places, size_t count);
