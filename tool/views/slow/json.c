/* The report of --slowest, as JSON. */
#include "views/json/values.h"
#include "views/slow/report.h"

static const char *const state_names[THREAD_STATES] = { "running", "waiting", "blocked",
							"unknown" };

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

static void json_step(struct out *out, const struct path_step *step)
{
	const struct activity *activity = step->activity;

	out_printf(out, "{\"start\":%llu", step->start);
	json_number(out, "duration", step->ns);
	json_id(out, "pid", activity->thread.pid);
	json_id(out, "tid", activity->thread.tid);
	json_string(out, "comm", activity->thread.comm[0] ? activity->thread.comm : NULL);
	json_number(out, "hops", activity_hops(activity));
	json_string(out, "state", state_names[activity->state]);
	json_cause_keys(out, activity->state, &activity->cause);
	if (activity->waker_stack) {
		json_key(out, "waker_stack");
		json_stack(out, functions_frames(activity->waker_stack));
	}
	if (activity->span && activity->span->json.size) {
		json_key(out, "span");
		out_bytes(out, activity->span->json.data, activity->span->json.size);
	}
	json_key(out, "stack");
	json_stack(out, functions_frames(activity->stack));
	out_char(out, '}');
}

static void json_path(struct out *out, const struct critical_path *path)
{
	out_char(out, '[');
	vec_for_each(step, &path->steps) {
		out_string(out, step == path->steps.items ? "" : ",");
		json_step(out, step);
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
		out_string(out, span->json.size ? "" : "{}");
		out_bytes(out, span->json.data, span->json.size);
		for (u32 state = 0; state < THREAD_STATES; state++)
			json_time(out, state_names[state], span->spent[state], slowest->timed);
		json_number(out, "samples", span->samples);
		json_stacks(out, span, slowest->timed);
		json_key(out, "path");
		if (slowest->timed)
			json_path(out, &span->path);
		else
			out_string(out, "null");
		out_string(out, "}\n");
	}
}
