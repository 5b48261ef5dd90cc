#include "views/slow_report.h"

#include "base/text/units.h"
#include "views/json/values.h"
#include "views/names.h"
#include "views/terminal.h"

#define AMOUNT_WIDTH 10

static const char *const state_names[THREAD_STATES] = { "running", "waiting", "blocked",
							"unknown" };

static void put_frames(struct out *out, const struct slow_stack *stack)
{
	for (u32 i = 0; i < stack->stack.depth; i++) {
		struct out name = {};

		frame_name(&name, &stack->stack.frames[i]);
		out_string(out, i ? " < " : "");
		escape_text(out, name.data, name.size);
		out_free(&name);
	}
	if (!stack->stack.depth)
		out_string(out, stack->state == THREAD_RUNNING ? "[unsampled]" : "[no stack]");
	out_char(out, '\n');
}

static void put_stack(struct out *out, const struct slow_span *span, const struct slow_stack *stack,
		      bool timed)
{
	const size_t start = out->size;
	const double share = timed ? (double)stack->ns / (double)MAX(span->duration, 1) :
				     (double)stack->samples / (double)MAX(span->samples, 1);

	if (timed)
		out_duration(out, stack->ns);
	else
		out_unsigned(out, stack->samples);
	out_align_right(out, start, AMOUNT_WIDTH);
	out_printf(out, " %3.0f%% %s  ", 100 * share, state_names[stack->state]);
	put_frames(out, stack);
}

static void put_times(struct out *out, const struct slow_span *span)
{
	for (u32 state = 0; state < THREAD_STATES; state++) {
		if (state == THREAD_UNSEEN && !span->spent[state])
			continue;
		out_printf(out, "%s ", state_names[state]);
		out_duration(out, span->spent[state]);
		out_string(out, ", ");
	}
}

static void put_age(struct out *out, const struct slow_span *span)
{
	out_string(out, "unfinished after ");
	out_duration(out, span->duration);
	if (span->stopwatch) {
		out_string(out, " on the stopwatch ");
		escape_name(out, span->stopwatch);
	}
}

static void put_last_stack(struct out *out, const struct slow_stack *last)
{
	const size_t start = out->size;

	out_string(out, "at the end");
	out_align_right(out, start, AMOUNT_WIDTH + strlen(" 100%"));
	out_printf(out, " %s  ", state_names[last->state]);
	put_frames(out, last);
}

static void put_span(struct out *out, const struct slow_span *span, bool timed)
{
	char spare[COMM_SIZE];
	const char *comm = comm_or_tid(span->comm, span->tid, spare);

	escape_name(out, comm);
	out_printf(out, " %d until %llu.%06llu: ", (s32)span->tid, span->end / NS_PER_SECOND,
		   span->end % NS_PER_SECOND / NS_PER_US);
	if (span->unfinished)
		put_age(out, span);
	out_bytes(out, span->text.data, span->text.size);
	out_string(out, "\n    ");
	if (timed)
		put_times(out, span);
	out_printf(out, "%llu sample%s\n", span->samples, span->samples == 1 ? "" : "s");
	for (u32 i = 0; i < span->stack_count; i++)
		put_stack(out, span, &span->stacks[i], timed);
	/* Equal stacks in one state have the same frames. */
	if (span->last.stack.depth && span->last.stack.frames != span->stacks[0].stack.frames)
		put_last_stack(out, &span->last);
}

void slow_report_text(struct out *out, const struct slowest *slowest, bool coloured)
{
	out_printf(out, "\n%s", coloured ? COLOUR_STRONG : "");
	escape_name(out, slowest->event);
	if (slowest->seen)
		out_printf(out, ": the slowest %zu of %llu", slowest->spans.count, slowest->seen);
	else
		out_string(out, ": no spans");
	out_printf(out, "%s\n", coloured ? COLOUR_END : "");
	for (size_t i = 0; i < slowest->spans.count; i++) {
		out_printf(out, "\n%2zu. ", i + 1);
		put_span(out, slowest->spans.items[i], slowest->timed);
	}
}

static void json_time(struct out *out, const char *key, u64 ns, bool timed)
{
	out_printf(out, timed ? ",\"%s\":%llu" : ",\"%s\":null", key, ns);
}

static void json_stacks(struct out *out, const struct slow_span *span, bool timed)
{
	out_string(out, ",\"stacks\":[");
	for (u32 i = 0; i < span->stack_count; i++) {
		const struct slow_stack *stack = &span->stacks[i];

		out_printf(out, "%s{\"state\":\"%s\"", i ? "," : "", state_names[stack->state]);
		json_time(out, "duration", stack->ns, timed);
		json_number(out, "samples", stack->samples);
		json_key(out, "stack");
		json_stack(out, stack->stack);
		out_char(out, '}');
	}
	out_char(out, ']');
}

static void json_unfinished(struct out *out, const struct slow_span *span)
{
	json_string(out, "stopwatch", span->stopwatch);
	json_string(out, "state", state_names[span->last.state]);
	json_key(out, "stack");
	json_stack(out, span->last.stack);
}

void slow_report_json(struct out *out, const struct slowest *slowest)
{
	for (size_t i = 0; i < slowest->spans.count; i++) {
		const struct slow_span *span = slowest->spans.items[i];

		out_string(out, "{\"type\":\"slow_span\"");
		json_string(out, "name", slowest->event);
		json_number(out, "rank", i + 1);
		json_id(out, "cpu", span->cpu);
		json_id(out, "pid", span->pid);
		json_id(out, "tid", span->tid);
		json_string(out, "comm", span->comm);
		json_number(out, "time", span->end);
		json_number(out, "duration", span->duration);
		json_bool(out, "unfinished", span->unfinished);
		if (span->unfinished)
			json_unfinished(out, span);
		json_key(out, "fields");
		out_string(out, span->unfinished ? "{}" : "");
		out_bytes(out, span->json.data, span->json.size);
		for (u32 state = 0; state < THREAD_STATES; state++)
			json_time(out, state_names[state], span->spent[state], slowest->timed);
		json_number(out, "samples", span->samples);
		json_stacks(out, span, slowest->timed);
		out_string(out, "}\n");
	}
}
