/*
 * Telling libbpf's bpf_usdt_arg() where arguments are. It finds a site's row of a map by the
 * cookie. What a row cannot say, we put in front of that function as code.
 */
#pragma once

#include "base/containers/intern.h"
#include "probes/usdt/operand.h"
#include "script/patch/code.h"

#define USDT_SPECS_MAP "__bpf_usdt_specs"

/* The operands of a site. It has no padding. */
struct usdt_spec {
	u64 count;
	struct location arguments[USDT_ARGUMENTS_MAX];
};

/* Offsets in struct __bpf_usdt_spec and in each of its arguments. libbpf 1.7 moved them. */
struct usdt_row_layout {
	u32 arguments, argument_size, count;
	u32 value, type, register_offset, is_signed, unused_bits;
};

/*
 * Each distinct cookie may cost a perf event. So where there are many specs, the program is made
 * to add the site's offset in its page to the cookie, which then only settles collisions.
 */
struct usdt_specs {
	struct usdt_row_layout layout;
	struct intern distinct;
	struct table rows;	/* from a row's index to its entry in `distinct` */
	u32 first_row, end_row; /* the programs of a script share one map */
	bool adds_ip;
};

/* False if the map lacks a member that we fill in. */
bool usdt_row_layout_read(const struct btf *btf, const struct bpf_map *map,
			  struct usdt_row_layout *layout);

/* Gives the spec a row, and returns the cookie for a site at this offset in the file. */
u64 usdt_specs_place(struct usdt_specs *specs, const struct usdt_spec *spec, u64 offset);

/* Sets errno. */
int usdt_specs_store(const struct usdt_specs *specs, const struct bpf_map *map);
void usdt_specs_free(struct usdt_specs *specs);

/* Sets *read to the arguments that the program may read, as bits. False if it is too long. */
bool usdt_specs_patch(const struct usdt_specs *specs, struct code *code, u32 *read);
