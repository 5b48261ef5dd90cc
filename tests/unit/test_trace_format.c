/* Tracepoint formats: the compiled ones print what libtraceevent prints, and bad data is refused.
 */
#include "unit.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/tracefs.h"
#include "records/payload.h"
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

static const char *odd_addresses(const struct payload_context *context, u64 address, u64 *offset)
{
	(void)context;
	*offset = address & 0xff;
	return address & 1 ? "function" : NULL;
}

static const struct payload_context context = { .symbol = odd_addresses };

static const struct trace_format *add(struct trace_formats *formats, const char *print)
{
	AUTO_FREE char *text = xasprintf("%sprint fmt: %s\n", fields, print);
	struct error err;

	return trace_formats_add(formats, "test", text, strlen(text), &err);
}

static void store(const struct trace_format *format, u8 *at, u32 size, u64 value)
{
	if (format->formats->swapped)
		value = __builtin_bswap64(value) >> (64 - 8 * size);
	memcpy(at, &value, size);
}

/* Small numbers are the likelier, so that names of values and flags come up. */
static void make_hit(const struct trace_format *format, u8 *hit, uint64_t *seed)
{
	u32 end = format->least_size;

	memset(hit, 0, HIT_SIZE);
	vec_for_each(field, &format->fields) {
		const u32 length = random_below(seed, 12);

		if (field->is_dynamic) {
			const u32 base = field->is_relative ? field->offset + field->size : 0;

			store(format, hit + field->offset, 4, (length + 1) << 16 | (end - base));
			memset(hit + end, 'a' + (int)length, length);
			end += length + 1;
		} else if (field->element_size || field->size > sizeof(u64)) {
			memset(hit + field->offset, 'A' + (int)length, MIN(field->size, length));
		} else if (field->size) {
			store(format, hit + field->offset, field->size,
			      (random_next(seed) >> (length < 3 ? 0 : 52 + length)) + 1);
		}
	}
}

static void assert_both_agree(const struct trace_format *format, u32 rounds)
{
	struct trace_format slow = *format;
	struct out ours = {}, theirs = {};
	u8 hit[HIT_SIZE];
	uint64_t seed = 1;

	slow.program = NULL;
	for (u32 i = 0; i < rounds; i++) {
		make_hit(format, hit, &seed);
		ours.size = theirs.size = 0;
		assert_true(trace_format_print(&ours, format, hit, sizeof(hit), &context));
		assert_true(trace_format_print(&theirs, &slow, hit, sizeof(hit), &context));
		assert_string_equal(out_text(&ours), out_text(&theirs));
	}
	out_free(&ours);
	out_free(&theirs);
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
		"(u8)REC->number * 3 / 2, !REC->number || REC->pair[0] >= 7",
		"\"%s %s\", REC->number & 1 ? \"odd\" : \"even\", REC->number & 7 ? "
		"__print_flags(REC->number, \"|\", { 1, \"A\" }, { 0x6, \"BC\" }, { 8, \"D\" }) : "
		"\"R\"",
		"\"%s\", __print_symbolic(REC->number, { 1, \"ONE\" }, { 2, \"TWO\" })",
	};

	(void)state;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(prints); i++) {
		struct trace_formats *formats = trace_formats_create(i % 2, 8, 4096);
		const struct trace_format *format = add(formats, prints[i / 2]);

		assert_non_null(format->program);
		assert_both_agree(format, 300);
		trace_formats_free(formats);
	}
}

static void check_kernel_format(const char *system, const char *name, void *formats)
{
	static const char *const systems[] = { "block", "irq",	  "kmem",  "net",  "raw_syscalls",
					       "sched", "signal", "timer", "task", "syscalls" };
	AUTO_FREE char *path = xasprintf("events/%s/%s/format", system, name);
	const struct trace_format *format;
	struct out text = {};
	struct error err;
	bool wanted = false;

	for (size_t i = 0; i < ARRAY_SIZE(systems); i++)
		wanted |= !strcmp(system, systems[i]);
	if (!wanted)
		return;
	assert_int_equal(tracefs_read(path, &text, &err), 0);
	format = trace_formats_add(formats, system, out_text(&text), text.size, &err);
	assert_non_null(format);
	if (!strcmp(name, "sched_process_fork") || !strcmp(name, "sys_enter_lseek"))
		assert_non_null(format->program);
	if (format->program)
		assert_both_agree(format, 20);
	out_free(&text);
}

static void so_do_those_of_this_kernel(void **state)
{
	struct trace_formats *formats;
	struct error err;

	(void)state;
	if (tracefs_root(&err) < 0) {
		print_message("needs tracefs: %s\n", err.message);
		skip();
	}
	formats = trace_formats_create(false, 8, 4096);
	assert_int_equal(tracefs_each_event(check_kernel_format, formats, &err), 0);
	trace_formats_free(formats);
}

static void fields_are_read_in_the_order_of_the_file(void **state)
{
	static const u8 hit[] = "\0\7\0\0\0\0\0\1"
				"\xff\xff\xff\xfe\0\3\0\x24"
				"\0\0\0\0\0\0\x12\x34"
				"fullname\0\1\1\0"
				"a\n";
	struct trace_formats *formats = trace_formats_create(true, 4, 4096);
	const struct trace_format *format = add(formats, "\"%d\", REC->number");
	struct out out = {};

	(void)state;
	assert_true(trace_format_json(&out, format, hit, sizeof(hit), NULL));
	assert_string_equal(out_text(&out), "{\"number\":-2,\"path\":\"a\\n\",\"where\":\"0x1234\","
					    "\"comm\":\"fullname\",\"pair\":[1,256]}");
	for (size_t size = 0; size < sizeof(hit); size++) {
		assert_false(trace_format_json(&out, format, hit, size, NULL));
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
