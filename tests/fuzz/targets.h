/* The fuzz targets. libFuzzer drives them in `make fuzz`, and a unit test replays their inputs. */
#pragma once

#include "base/containers/cursor.h"

struct fuzz_target {
	const char *name; /* and that of its folder under inputs/ */
	void (*run)(struct cursor input);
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
void fuzz_usdt_operands(struct cursor input);
