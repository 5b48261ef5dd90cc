#include "timeline/spans/path/path.h"

const struct activity *path_activity(struct critical_path *path, const struct activity *activity)
{
	struct span_note *span = (struct span_note *)activity->span;
	struct activity key;

	memset(&key, 0, sizeof(key));
	key.waiter = activity->waiter;
	key.thread = activity->thread;
	key.state = activity->state;
	key.cause = activity->cause;
	key.stack = activity->stack;
	key.waker_stack = activity->waker_stack;
	key.span = span;
	if (span && !table_put(&path->spans, (uintptr_t)span, span))
		span->owners++;
	return (const void *)intern_bytes(&path->activities, &key, sizeof(key))->bytes;
}

void path_merge_steps(struct critical_path *path)
{
	size_t kept = 0;

	vec_for_each(step, &path->steps) {
		if (kept && path->steps.items[kept - 1].activity == step->activity)
			path->steps.items[kept - 1].ns += step->ns;
		else
			path->steps.items[kept++] = *step;
	}
	path->steps.count = kept;
}

static void put_span(void *note)
{
	span_note_put(note);
}

void path_free(struct critical_path *path)
{
	vec_free(&path->steps);
	intern_free(&path->activities);
	table_free(&path->spans, put_span);
}
