/* The text of --slowest, from paths that are made by hand. */
#include "unit.h"

#include "base/guard.h"
#include "views/slow/report.h"

#define USER(name, file)                                            \
	{                                                           \
		.symbol = (name), .dso = (file), .kind = FRAME_USER \
	}
#define KERNEL(name)                                                      \
	{                                                                 \
		.symbol = (name), .dso = "[kernel]", .kind = FRAME_KERNEL \
	}
#define STACK(frames) ((struct stack){ (frames), ARRAY_SIZE(frames) })

static const struct frame syncing[] = {
	KERNEL("schedule"),
	USER("__fdatasync.isra.0", "/lib/libc.so.6"),
	USER(NULL, "/bin/postgres"),
	USER("XLogFlush", "/bin/postgres"),
	USER("main", "/bin/postgres"),
};

static const struct frame sending[] = {
	KERNEL("try_to_wake_up"),    KERNEL("ep_poll_callback"),    KERNEL("__wake_up_common"),
	KERNEL("sock_def_readable"), KERNEL("unix_stream_sendmsg"), KERNEL("sock_sendmsg"),
};

static void add_step(struct slow_span *span, const struct activity *activity, u64 ns)
{
	vec_push(&span->path.steps,
		 (struct path_step){ span->duration, ns, path_activity(&span->path, activity) });
	span->duration += ns;
}

static const char *report(struct out *out, struct slow_span *span, u32 width)
{
	const struct slowest slowest = { "call", 1, true, .seen = 1, .spans = { &span, 1, 1 } };

	out->size = 0;
	slow_report_text(out, &slowest, false, width);
	return out_text(out);
}

static void a_row_names_the_call_and_the_news_rather_than_the_plumbing(void **unused)
{
	struct functions functions = {};
	struct slow_span span = {};
	AUTO(out_free) struct out out = {};

	(void)unused;
	add_step(&span,
		 &(struct activity){ .state = THREAD_BLOCKED,
				     .cause = { WAIT_THREAD, .task = { 7, 7, "psql" } },
				     .stack = functions_stack(&functions, STACK(syncing)),
				     .waker_stack = functions_stack(&functions, STACK(sending)) },
		 NS_PER_SECOND);
	assert_non_null(strstr(report(&out, &span, 100),
			       "     1.00s 100% blocked  XLogFlush (fdatasync) < main\n"
			       "     1.00s 100%  for psql 7, outside the target  "
			       "unix_stream_sendmsg < sock_sendmsg\n"));
	path_free(&span.path);
	functions_free(&functions);
}

static void a_row_spends_no_room_on_repeats_or_on_the_start_of_a_program(void **unused)
{
	static const struct frame frames[] = {
		USER("park", "/bin/vm"),      USER("interpret", "/bin/vm"),
		USER("interpret", "/bin/vm"), USER(NULL, "/bin/vm"),
		USER(NULL, "/bin/vm"),	      USER("__libc_start_main", "/lib/libc.so.6"),
		USER(NULL, "/bin/vm"),
	};
	struct functions functions = {};
	struct slow_span span = {};
	AUTO(out_free) struct out out = {};

	(void)unused;
	add_step(&span,
		 &(struct activity){ .stack = functions_stack(&functions, STACK(frames)),
				     .state = THREAD_BLOCKED },
		 NS_PER_SECOND);
	assert_non_null(strstr(report(&out, &span, 100), "  park < interpret < ?\n"));
	path_free(&span.path);
	functions_free(&functions);
}

static void a_waker_is_not_split_among_its_brief_spans(void **unused)
{
	const struct activity waiter = { .state = THREAD_BLOCKED,
					 .cause = { WAIT_THREAD, true, .task = { 7, 7, "db" } } };
	struct slow_span span = {};
	AUTO(out_free) struct out out = {};

	(void)unused;
	for (u32 i = 0; i <= 800; i++) {
		struct span_note *note = span_note_create(0, 0);

		out_printf(&note->text, "query=%u", i);
		add_step(&span,
			 &(struct activity){ path_activity(&span.path, &waiter), .span = note },
			 i ? NS_PER_MS : 200 * NS_PER_MS);
		span_note_put(note);
	}
	assert_non_null(strstr(report(&out, &span, 100), "800ms  80%  for db 7\n"));
	assert_non_null(strstr(out.data, "200ms  20%  for db 7, in query=0\n"));
	path_free(&span.path);
}

static void any_names_fit_the_terminal_and_the_fields_are_whole(void **unused)
{
	struct functions functions = {};
	struct span_note *note = span_note_create(0, 0);
	struct activity activity = { .state = THREAD_BLOCKED,
				     .cause = { WAIT_THREAD, .task.tid = 4000000 },
				     .stack = functions_stack(&functions, STACK(syncing)),
				     .waker_stack = functions_stack(&functions, STACK(sending)),
				     .span = note };
	struct slow_span span = { .comm = activity.cause.task.comm };
	AUTO(out_free) struct out out = {};

	(void)unused;
	memset(activity.cause.task.comm, '\033', sizeof(activity.cause.task.comm) - 1);
	for (u32 i = 0; i < 300; i++)
		out_string(&span.text, i < 100 ? "é " : "é");
	out_bytes(&note->text, span.text.data, span.text.size);
	for (u32 hop = 0; hop < 10; hop++)
		activity.waiter = path_activity(&span.path, &activity);
	add_step(&span, &activity, NS_PER_SECOND);
	for (u32 width = 60; width < 140; width++) {
		const char *text = report(&out, &span, width), *end = strstr(text, "running 0ns");
		u32 letters = 0;

		for (const char *at = text; (at = strstr(at + 1, "é")) < end;)
			letters++;
		assert_int_equal(letters, 300);
		assert_null(strchr(text, '\033'));
		for (; *text; text = strchr(text, '\n') + 1)
			assert_in_range(strcspn(text, "\n"), 0, width);
	}
	span_note_put(note);
	out_free(&span.text);
	path_free(&span.path);
	functions_free(&functions);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_row_names_the_call_and_the_news_rather_than_the_plumbing),
		cmocka_unit_test(a_row_spends_no_room_on_repeats_or_on_the_start_of_a_program),
		cmocka_unit_test(a_waker_is_not_split_among_its_brief_spans),
		cmocka_unit_test(any_names_fit_the_terminal_and_the_fields_are_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
