#include "views/pprof/span_labels.h"

#include "base/alloc.h"

/* Samples, slices and threads. Past that, the older half is forgotten. */
#define KEPT_MAX (1 << 20)

struct named_span {
	u64 start, end;
	struct label_value label;
};

struct thread {
	VEC(struct tallied) unlabelled;
	struct named_span last; /* another thread may end a span while this one sleeps on */
};

static void thread_free(void *thread)
{
	vec_free(&((struct thread *)thread)->unlabelled);
	free(thread);
}

static void forget_until(struct span_labels *labels, u64 time)
{
	struct table old = labels->threads;

	labels->threads = (struct table){};
	labels->kept = 0;
	table_for_each(slot, &old) {
		struct thread *thread = slot->value, *rest = NEW(struct thread);

		rest->last = thread->last;
		vec_for_each(tallied, &thread->unlabelled)
			if (tallied->until > time)
				vec_push(&rest->unlabelled, *tallied);
		if (rest->unlabelled.count || rest->last.end > time) {
			table_put(&labels->threads, slot->key, rest);
			labels->kept += 1 + rest->unlabelled.count;
		} else {
			thread_free(rest);
		}
	}
	table_free(&old, thread_free);
	labels->forgotten_until = time;
}

static void make_room(struct span_labels *labels, u64 now)
{
	u64 oldest = now;

	table_for_each(slot, &labels->threads) {
		const struct thread *thread = slot->value;

		oldest = MIN(oldest, thread->unlabelled.count ? thread->unlabelled.items->until :
								thread->last.end);
	}
	for (u64 age = now - oldest; age && labels->kept > KEPT_MAX * 3 / 4;)
		forget_until(labels, now - (age /= 2));
	/* Only a damaged recording has so much at one time. */
	if (labels->kept > KEPT_MAX * 3 / 4)
		forget_until(labels, UINT64_MAX);
}

static struct thread *thread_of(struct span_labels *labels, u32 tid, u64 now)
{
	struct thread *thread;

	if (labels->kept >= KEPT_MAX)
		make_room(labels, now);
	thread = table_get(&labels->threads, tid);
	if (!thread) {
		table_put(&labels->threads, tid, thread = NEW(struct thread));
		labels->kept++;
	}
	return thread;
}

static u32 with_label(struct out *scratch, struct tallies *tallies, u32 stack,
		      struct label_value label)
{
	const struct interned *key = tallies->stacks.entries.items[stack];
	struct stack_head head = *(const struct stack_head *)key->bytes;
	const struct interned *others = tallies->labels.entries.items[head.labels];

	scratch->size = 0;
	out_bytes(scratch, others->bytes, others->size);
	out_object(scratch, label);
	head.labels = intern_bytes(&tallies->labels, scratch->data, scratch->size)->index;
	scratch->size = 0;
	out_object(scratch, head);
	out_bytes(scratch, key->bytes + sizeof(head), key->size - sizeof(head));
	return tallies_stack(tallies, scratch->data, scratch->size);
}

static void move(struct span_labels *labels, struct tallies *tallies, struct tallied tallied,
		 struct label_value label)
{
	tallies_add(tallies, with_label(&labels->scratch, tallies, tallied.stack, label),
		    &tallied.tally);
	for (u32 i = 0; i < TALLY_VALUES; i++)
		tallied.tally.values[i] = -tallied.tally.values[i];
	tallies_add(tallies, tallied.stack, &tallied.tally);
}

/* Each value of a slice is its length. */
static struct tallied part_of(const struct tallied *slice, u64 from, u64 until)
{
	const s64 ns = (s64)MIN(until - from, INT64_MAX);

	return (struct tallied){ from, until, slice->stack, { { ns, ns } } };
}

static void keep(struct span_labels *labels, struct thread *thread, struct tallied tallied)
{
	vec_push(&thread->unlabelled, tallied);
	labels->kept++;
}

static bool is_in(const struct named_span *span, const struct tallied *tallied)
{
	if (tallied->from == tallied->until)
		return span->start <= tallied->until && tallied->until <= span->end;
	return MAX(span->start, tallied->from) < MIN(span->end, tallied->until);
}

/* Moves the part that lies in the thread's last span, and keeps the rest. */
static void divide(struct span_labels *labels, struct tallies *tallies, struct thread *thread,
		   struct tallied whole)
{
	const u64 from = MAX(whole.from, thread->last.start);
	const u64 until = MIN(whole.until, thread->last.end);

	move(labels, tallies, whole.from == whole.until ? whole : part_of(&whole, from, until),
	     thread->last.label);
	if (whole.from < from)
		keep(labels, thread, part_of(&whole, whole.from, from));
	if (until < whole.until)
		keep(labels, thread, part_of(&whole, until, whole.until));
}

void span_labels_keep(struct span_labels *labels, struct tallies *tallies, u32 tid,
		      struct tallied tallied)
{
	struct thread *thread = thread_of(labels, tid, tallied.until);

	if (tallied.from < thread->last.end && is_in(&thread->last, &tallied))
		divide(labels, tallies, thread, tallied);
	else
		keep(labels, thread, tallied);
}

void span_labels_apply(struct span_labels *labels, struct tallies *tallies, u32 tid,
		       const char *name, u64 start, u64 end)
{
	struct thread *thread = thread_of(labels, tid, end);

	thread->last = (struct named_span){ start,
					    end,
					    { spots_add_text(&tallies->spots, "span"),
					      .text = spots_add_text(&tallies->spots, name) } };
	labels->is_incomplete |= start < labels->forgotten_until;
	while (thread->unlabelled.count && is_in(&thread->last, vec_last(&thread->unlabelled))) {
		labels->kept--;
		divide(labels, tallies, thread,
		       thread->unlabelled.items[--thread->unlabelled.count]);
	}
}

void span_labels_free(struct span_labels *labels)
{
	table_free(&labels->threads, thread_free);
	out_free(&labels->scratch);
}
