/* The fuzz targets. libFuzzer drives them in `make fuzz`, and a unit test replays their inputs. */
#pragma once

#include "base/containers/cursor.h"

struct fuzz_target {
	const char *name; /* and that of its folder under inputs/ */
	void (*run)(struct cursor input);
	bool has_offsets; /* so an input is ruined if its bytes move */
};

/* Ends with a NULL name. */
extern const struct fuzz_target fuzz_targets[];

void fuzz_perf_data(struct cursor input);
void fuzz_records(struct cursor input);
void fuzz_payload_types(struct cursor input);
void fuzz_trace_formats(struct cursor input);
void fuzz_options(struct cursor input);
void fuzz_one_liner(struct cursor input);
void fuzz_jit_map(struct cursor input);
void fuzz_jit_dump(struct cursor input);
void fuzz_go_table(struct cursor input);
void fuzz_unwind_rules(struct cursor input);
void fuzz_usdt_operands(struct cursor input);
void fuzz_elf_files(struct cursor input);
void fuzz_small_inputs(struct cursor input);

/* What several files of targets share. */
struct cfi_rule;

char *input_text(struct cursor input);		   /* up to its first NUL; the caller frees it */
void unwind_anything(const struct cfi_rule *rule); /* which may be NULL */
void open_compiled_script(struct cursor input);
