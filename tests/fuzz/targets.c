#include "targets.h"

#include "base/alloc.h"

const struct fuzz_target fuzz_targets[] = {
	{ "perf_data", fuzz_perf_data, true },
	{ "records", fuzz_records, false },
	{ "payload_types", fuzz_payload_types, false },
	{ "trace_formats", fuzz_trace_formats, false },
	{ "options", fuzz_options, false },
	{ "one_liner", fuzz_one_liner, false },
	{ "jit_map", fuzz_jit_map, false },
	{ "jit_dump", fuzz_jit_dump, false },
	{ "go_table", fuzz_go_table, true },
	{ "unwind_rules", fuzz_unwind_rules, true },
	{ "usdt_operands", fuzz_usdt_operands, false },
	{ "elf_files", fuzz_elf_files, true },
	{ "small_inputs", fuzz_small_inputs, false },
	{},
};

char *input_text(struct cursor input)
{
	return xstrndup(cursor_left(&input) ? (const char *)input.at : "", cursor_left(&input));
}

/* libtraceevent leaks a few bytes of some formats that it refuses. Do not report those leaks. */
const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
	return "leak:libtraceevent.so\n";
}
