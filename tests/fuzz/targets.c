#include "targets.h"

const struct fuzz_target fuzz_targets[] = {
	{ "perf_data", fuzz_perf_data },
	{ "records", fuzz_records },
	{ "payload_types", fuzz_payload_types },
	{ "trace_formats", fuzz_trace_formats },
	{ "options", fuzz_options },
	{ "one_liner", fuzz_one_liner },
	{ "jit_map", fuzz_jit_map },
	{ "jit_dump", fuzz_jit_dump },
	{ "go_table", fuzz_go_table },
	{ "usdt_operands", fuzz_usdt_operands },
	{},
};

/* libtraceevent leaks a few bytes of some formats that it refuses. Do not report those leaks. */
const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
	return "leak:libtraceevent.so\n";
}
