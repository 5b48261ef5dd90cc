#include "views/slow/account.h"

#include "base/alloc.h"

/* A waker's span gets rows of its own if it has at least one part in this many of the path. */
#define SPAN_PARTS 20

static bool is_same_function(const struct frame *a, const struct frame *b)
{
	return a && b && a->symbol == b->symbol && a->dso == b->dso;
}

static void keep_common_leaves(struct stack *kept, struct stack other)
{
	u32 depth = 0;

	while (depth < MIN(kept->depth, other.depth) &&
	       is_same_function(&kept->frames[depth], &other.frames[depth]))
		depth++;
	kept->depth = depth;
}

static void keep_common_roots(struct stack *kept, struct stack other)
{
	u32 depth = 0;

	while (depth < MIN(kept->depth, other.depth) &&
	       is_same_function(&kept->frames[kept->depth - 1 - depth],
				&other.frames[other.depth - 1 - depth]))
		depth++;
	while (depth > 1 && !kept->frames[kept->depth - depth].symbol)
		depth--;
	*kept = (struct stack){ depth ? kept->frames + kept->depth - depth : NULL, depth };
}

/* Finds or makes the row that account->key describes. */
static struct account_row *row_under(struct account *account, struct account_row *parent,
				     const struct account_row *new)
{
	const struct interned *key;
	struct account_row *row;

	out_bytes(&account->key, &parent, sizeof(void *));
	key = intern_bytes(&account->keys, account->key.data, account->key.size);
	account->key.size = 0;
	if (key->index == account->all.count) {
		vec_push(&account->all, xmemdup(new, sizeof(*new)));
		vec_push(&parent->rows, account->all.items[key->index]);
	}
	row = account->all.items[key->index];
	row->has_many_tasks |= row->example->cause.task.tid != new->example->cause.task.tid;
	if (!is_same_function(row->place.callee, new->place.callee))
		row->place.callee = NULL;
	if (new->example->state == THREAD_WAITING)
		keep_common_roots(&row->place.own, new->place.own);
	else
		keep_common_leaves(&row->place.own, new->place.own);
	return row;
}

static struct account_row *activity_row(struct account *account, struct account_row *parent,
					const struct activity *activity)
{
	struct place place = place_of(functions_frames(activity->stack));
	u32 frames = place.own.depth;

	if (activity->state == THREAD_RUNNING)
		frames = MIN(frames, 1);
	if (activity->state == THREAD_WAITING) {
		/* A thread that was preempted did not call the kernel. */
		if (place.callee && place.callee->kind != FRAME_USER)
			place.callee = NULL;
		frames = 0;
		out_object(&account->key, activity->cause.task.comm);
	}
	if (activity->state == THREAD_BLOCKED && place.callee)
		out_object(&account->key, place.callee->symbol);
	out_object(&account->key, activity->state);
	out_object(&account->key, activity->cause.kind);
	for (u32 i = 0; i < frames; i++) {
		out_object(&account->key, place.own.frames[i].symbol);
		out_object(&account->key, place.own.frames[i].dso);
	}
	return row_under(account, parent, &(struct account_row){ activity, .place = place });
}

static struct account_row *waker_row(struct account *account, struct account_row *parent,
				     const struct activity *woken, const struct span_note *span)
{
	const struct account_row new = {
		woken, true, span, .place = place_of_waking(functions_frames(woken->waker_stack))
	};

	if (new.place.own.depth)
		out_object(&account->key, new.place.own.frames->symbol);
	out_object(&account->key, woken->cause.in_target);
	out_object(&account->key, woken->cause.task.comm);
	out_bytes(&account->key, &span, sizeof(void *));
	return row_under(account, parent, &new);
}

static struct account_row *charge(struct account_row *row, u64 ns, bool is_quick)
{
	*(is_quick ? &row->quick_ns : &row->ns) += ns;
	return row;
}

static struct interned *time_in(struct account *account, const struct span_note *span)
{
	return intern_bytes(&account->span_times, &span, sizeof(void *));
}

static void weigh_spans(struct account *account, const struct critical_path *path)
{
	intern_free(&account->span_times);
	account->path_ns = 0;
	vec_for_each(step, &path->steps) {
		account->path_ns += step->ns;
		for (const struct activity *at = step->activity; at; at = at->waiter)
			if (at->span)
				time_in(account, at->span)->value += step->ns;
	}
}

/* A lock's holder that runs a thousand queries must not be split into a thousand rows. */
static const struct span_note *if_weighty(struct account *account, const struct span_note *span)
{
	return span && time_in(account, span)->value >= account->path_ns / SPAN_PARTS ? span : NULL;
}

/* Returns the activity's row. */
static struct account_row *add(struct account *account, const struct activity *activity, u64 ns,
			       bool is_quick)
{
	struct account_row *parent = &account->top;

	if (activity->waiter)
		parent = waker_row(account, add(account, activity->waiter, ns, is_quick),
				   activity->waiter, if_weighty(account, activity->span));
	return charge(activity_row(account, charge(parent, ns, is_quick), activity), ns, is_quick);
}

void account_add(struct account *account, const struct critical_path *path, bool is_quick)
{
	weigh_spans(account, path);
	vec_for_each(step, &path->steps) {
		struct account_row *row = add(account, step->activity, step->ns, is_quick);

		if (step->activity->cause.kind == WAIT_THREAD)
			charge(waker_row(account, row, step->activity, NULL), step->ns, is_quick);
	}
}

static int by_time(const void *left, const void *right)
{
	const struct account_row *const *a = left, *const *b = right;

	return COMPARE((*b)->ns, (*a)->ns);
}

void account_sort(struct account *account)
{
	vec_sort(&account->top.rows, by_time);
	vec_for_each(row, &account->all)
		vec_sort(&(*row)->rows, by_time);
}

void account_free(struct account *account)
{
	vec_for_each(row, &account->all) {
		vec_free(&(*row)->rows);
		free(*row);
	}
	vec_free(&account->all);
	vec_free(&account->top.rows);
	intern_free(&account->keys);
	intern_free(&account->span_times);
	out_free(&account->key);
}
