/* Compiled tracepoint formats print what libtraceevent prints, and bad data is refused. */
#include "unit.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "kernel/tracefs.h"
#include "records/tracepoint/format.h"
#include "records/tracepoint/program.h"

#define HIT_SIZE 4096

static const char fields[] = "name: sample\nID: 7\nformat:\n"
			     "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
			     "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
			     "\tfield:int number;\toffset:8;\tsize:4;\tsigned:1;\n"
			     "\tfield:__data_loc char[] path;\toffset:12;\tsize:4;\tsigned:0;\n"
			     "\tfield:void * where;\toffset:16;\tsize:8;\tsigned:0;\n"
			     "\tfield:char comm[8];\toffset:24;\tsize:8;\tsigned:0;\n"
			     "\tfield:u16 pair[2];\toffset:32;\tsize:4;\tsigned:0;\n\n";

/* libtraceevent 1.9 leaks a few bytes as it parses some of the kernel's formats. */
const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
	return "leak:libtraceevent.so\n";
}

static const char *odd_addresses(const struct payload_context *context, u64 address, u64 *offset)
{
	(void)context;
	*offset = address & 0xff;
	return address & 1 ? "function" : NULL;
}

static const struct payload_context context = { .symbol = odd_addresses };

static char *resolve(void *unused, unsigned long long *address, char **module)
{
	u64 offset;
	const char *name = odd_addresses(unused, *address, &offset);

	*address -= name ? offset : 0;
	*module = NULL;
	return (char *)name;
}

static char *format_printing(const char *print)
{
	return xasprintf("%sprint fmt: %s\n", fields, print);
}

static void store(const struct trace_layout *layout, u8 *at, u32 size, u64 value)
{
	if (layout->swapped)
		value = __builtin_bswap64(value) >> (64 - 8 * size);
	memcpy(at, &value, size);
}

/* Small numbers are the likelier, so that names of values and flags come up. */
static void make_hit(const struct trace_layout *layout, u8 *hit, uint64_t *seed)
{
	u32 end = layout->least_size;

	memset(hit, 0, HIT_SIZE);
	vec_for_each(field, &layout->fields) {
		const u32 length = random_below(seed, 12);

		if (field->is_dynamic) {
			const u32 base = field->is_relative ? field->offset + field->size : 0;

			store(layout, hit + field->offset, 4, (length + 1) << 16 | (end - base));
			memset(hit + end, 'a' + (int)length, length);
			end += length + 1;
		} else if (field->element_size || field->size > sizeof(u64)) {
			memset(hit + field->offset, 'A' + (int)length, MIN(field->size, length));
		} else if (field->size) {
			store(layout, hit + field->offset, field->size,
			      (random_next(seed) >> (length < 3 ? 0 : 52 + length)) + 1);
		}
	}
}

static void assert_both_agree(struct tep_event *event, const struct trace_program *program,
			      uint64_t *seed)
{
	AUTO(out_free) struct out ours = {}, theirs = {};
	u8 hit[HIT_SIZE];
	struct tep_record record = { .data = hit, .size = sizeof(hit) };
	struct trace_seq text;

	make_hit(program->layout, hit, seed);
	store(program->layout, hit, sizeof(u16), event->id);
	trace_program_print(&ours, program, hit, sizeof(hit), &context);
	trace_seq_init(&text);
	tep_print_event(event->tep, &text, &record, "%s", TEP_PRINT_INFO);
	escape_text(&theirs, text.buffer, strnlen(text.buffer, text.len));
	trace_seq_destroy(&text);
	assert_string_equal(out_text(&ours), out_text(&theirs));
}

/* Compares random hits. Returns false if the format is one that only the library prints. */
static bool compiles_and_agrees(const char *text, bool big_endian, u32 hits)
{
	struct tep_handle *tep = tep_alloc();
	struct trace_program *program;
	struct trace_layout layout;
	struct tep_event *event;
	uint64_t seed = 1;
	bool compiles;

	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_file_bigendian(tep, big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(tep, sizeof(u64));
	tep_set_function_resolver(tep, resolve, NULL);
	assert_int_equal(tep_parse_format(tep, &event, text, strlen(text), "test"), 0);
	layout = trace_layout_of(event, big_endian);
	program = trace_program_compile(event, &layout);
	compiles = program;
	for (u32 i = 0; compiles && i < hits; i++)
		assert_both_agree(event, program, &seed);
	trace_program_free(program);
	vec_free(&layout.fields);
	tep_free(tep);
	return compiles;
}

static void compiled_formats_agree_with_the_library(void **state)
{
	static const char *const prints[] = {
		"\"%d %u %#x %05d %-4hd| %hhu %lu %llx %o 100%%\", REC->number, REC->number, "
		"REC->number, REC->number, REC->number, REC->number, REC->number, REC->where, "
		"REC->pair[1]",
		"\"%s %-12s|%.3s %p %pS %ps\", __get_str(path), REC->comm, REC->comm, REC->where, "
		"REC->where, REC->where",
		"\"%d,%d %u %d\", ((unsigned int) ((REC->number) >> 4)), (REC->number & ((1U << 4) "
		"- 1)), "
		"(u8)REC->number * 3 / 2, !REC->number || (REC->pair[0] >= 7)",
		"\"%s %s\", REC->number & 1 ? \"odd\" : \"even\", REC->number & 7 ? "
		"__print_flags(REC->number, \"|\", { 1, \"A\" }, { 0x6, \"BC\" }, { 8, \"D\" }) : "
		"\"R\"",
		"\"%s\", __print_symbolic(REC->number, { 1, \"ONE\" }, { 2, \"TWO\" })",
	};

	(void)state;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(prints); i++) {
		AUTO_FREE char *text = format_printing(prints[i / 2]);

		assert_true(compiles_and_agrees(text, i % 2, 300));
	}
}

static void check_kernel_format(const char *system, const char *name, void *unused)
{
	static const char *const systems[] = { "block", "irq",	  "kmem",  "net",  "raw_syscalls",
					       "sched", "signal", "timer", "task", "syscalls" };
	AUTO_FREE char *path = xasprintf("events/%s/%s/format", system, name);
	struct out text = {};
	struct error err;
	bool wanted = false;

	(void)unused;
	for (size_t i = 0; i < ARRAY_SIZE(systems); i++)
		wanted |= !strcmp(system, systems[i]);
	if (!wanted)
		return;
	assert_int_equal(tracefs_read(path, &text, &err), 0);
	if (!compiles_and_agrees(out_text(&text), false, 20)) {
		assert_string_not_equal(name, "sched_process_fork");
		assert_string_not_equal(name, "sys_enter_lseek");
	}
	out_free(&text);
}

static void so_do_those_of_this_kernel(void **state)
{
	struct error err;

	(void)state;
	if (tracefs_root(&err) < 0) {
		print_message("needs tracefs: %s\n", err.message);
		skip();
	}
	assert_int_equal(tracefs_each_event(check_kernel_format, NULL, &err), 0);
}

static void fields_are_read_in_the_order_of_the_file(void **state)
{
	static const u8 hit[] = "\0\7\0\0\0\0\0\1"
				"\xff\xff\xff\xfe\0\3\0\x24"
				"\0\0\0\0\0\0\x12\x34"
				"fullname\0\1\1\0"
				"a\n";
	struct trace_formats *formats = trace_formats_create(true, 4, 4096);
	AUTO_FREE char *text = format_printing("\"%d\", REC->number");
	struct error err;
	const struct trace_format *format =
		trace_formats_add(formats, "test", text, strlen(text), &err);
	struct out out = {};

	(void)state;
	assert_true(trace_format_json(&out, format, hit, sizeof(hit)));
	assert_string_equal(out_text(&out), "{\"number\":-2,\"path\":\"a\\n\",\"where\":\"0x1234\","
					    "\"comm\":\"fullname\",\"pair\":[1,256]}");
	for (size_t size = 0; size < sizeof(hit); size++) {
		assert_false(trace_format_json(&out, format, hit, size));
		assert_false(trace_format_print(&out, format, hit, size, NULL));
	}
	out_free(&out);
	trace_formats_free(formats);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(compiled_formats_agree_with_the_library),
		cmocka_unit_test(so_do_those_of_this_kernel),
		cmocka_unit_test(fields_are_read_in_the_order_of_the_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
