#include "capture/unwinding/stage.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "capture/unwinding/counts.h"
#include "capture/unwinding/wakeups.h"
#include "records/stream/build.h"

#define SAMPLE_SIZE_MAX 65528

struct unwind_stage {
	struct record_sink sink, *next;
	bool *has_copies; /* by event */
	struct unwinder *unwinder;
	struct wakeup_stacks wakeups;
	struct stack_counts *counts; /* or NULL */
	union {
		struct perf_event_header header;
		u64 sample[SAMPLE_SIZE_MAX / sizeof(u64)];
	};
};

static int put_sample(struct unwind_stage *stage, const struct record *sample, struct error *err)
{
	const u64 *first = (const u64 *)sample->header, *end = first + sample->header->size / 8;
	const u64 *rest = sample->callchain + sample->callchain_depth;
	const struct chain chain = chain_split(sample->callchain, sample->callchain_depth);
	u64 *entries = stage->sample + (sample->callchain - first), *to;
	const struct user_stack *stack;
	struct record rewritten;

	if (!chain.user_depth)
		return stage->next->put(stage->next, sample, err);
	stack = unwinder_run(stage->unwinder, sample->pid, sample->time, &chain, (const void *)end);
	to = mempcpy(stage->sample, first,
		     (chain.kernel + chain.kernel_depth - first) * sizeof(u64));
	if (stack)
		to = chain_write_user(to, stage->sample + ARRAY_SIZE(stage->sample) - (end - rest),
				      stack);
	rewritten = *sample;
	rewritten.header = &stage->header;
	rewritten.callchain = entries;
	rewritten.callchain_depth = entries[-1] = to - entries;
	if (sample->body)
		rewritten.body = (const u8 *)to + ((const u8 *)sample->body - (const u8 *)rest);
	to = mempcpy(to, rest, (end - rest) * sizeof(u64));
	stage->header.size = (to - stage->sample) * sizeof(u64);
	return stage->next->put(stage->next, &rewritten, err);
}

static void count_sample(struct unwind_stage *stage, const struct record *record)
{
	const struct uncounted_sample *sample = record->body;
	const struct chain chain = chain_split(sample->words, sample->chain_depth);
	const u8 *key = (const u8 *)(sample->words + sample->chain_depth);
	const struct stack_copy *copy = (const void *)(key + sample->key_size);
	struct unwinder *unwinder = stage->unwinder;
	const struct counted_sample counted = {
		.key = key,
		.pid = record->pid,
		.time = record->time,
		.edition = copy->address_space + unwinder_edition(unwinder, record->pid, &chain),
		.kernel = chain.kernel,
		.kernel_depth = chain.kernel_depth,
		.user = unwinder_run(unwinder, record->pid, record->time, &chain, copy),
	};

	stack_counts_add(stage->counts, &counted);
	unwinder->trust.ends_are_in_use = true;
}

static int put_snapshot(struct unwind_stage *stage, const struct aggregate *snapshot, u64 time,
			struct error *err)
{
	struct trust *trust = &stage->unwinder->trust;
	AUTO(out_free) struct out merged = {};
	struct loss loss;

	stack_counts_merge(stage->counts, trust, snapshot, &merged, &loss);
	if (!(snapshot->head.flags & AGGREGATE_PREVIEW))
		trust->ends_are_in_use = false;
	if (loss.count &&
	    put_new_private(stage->next, PRIVATE_LOSS, origin_at(time), &loss, sizeof(loss), err))
		return -1;
	return put_new_private(stage->next, PRIVATE_AGGREGATE, origin_at(time), merged.data,
			       merged.size, err);
}

static int put(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct unwind_stage *stage = container_of(sink, struct unwind_stage, sink);
	struct aggregate snapshot;

	if (likely(record->header->type == PERF_RECORD_SAMPLE))
		return stage->has_copies[record->event->index] ?
			       put_sample(stage, record, err) :
			       stage->next->put(stage->next, record, err);
	if (record->private_kind == PRIVATE_UNCOUNTED) {
		count_sample(stage, record);
		return 0;
	}
	if (record->private_kind == PRIVATE_WAKEUP &&
	    record->body_size > sizeof(struct wakeup_body))
		return wakeup_stacks_put(&stage->wakeups, record, err);
	if (record->private_kind == PRIVATE_AGGREGATE && stage->counts &&
	    aggregate_decode(record, &snapshot))
		return put_snapshot(stage, &snapshot, record->time, err);
	wakeup_stacks_follow(&stage->wakeups, record);
	unwinder_follow(stage->unwinder, record);
	return stage->next->put(stage->next, record, err);
}

static int flush(struct record_sink *sink, u64 now, struct error *err)
{
	struct record_sink *next = container_of(sink, struct unwind_stage, sink)->next;

	return next->flush(next, now, err);
}

struct unwind_stage *unwind_stage_create(const struct plan *plan, struct btl_copy_advice *advice,
					 const struct script_aggregate *counted,
					 struct record_sink *next)
{
	const struct catalog *catalog = plan->catalog;
	struct unwind_stage *stage = NEW(struct unwind_stage);

	stage->sink = (struct record_sink){ .put = put, .flush = flush };
	stage->next = next;
	stage->has_copies = xcalloc(catalog->events.count, sizeof(*stage->has_copies));
	vec_for_each(source, &plan->set->sources)
		if ((*source)->stacks && (*source)->event)
			stage->has_copies[(*source)->event->index] = true;
	stage->unwinder = unwinder_create(catalog, advice);
	wakeup_stacks_init(&stage->wakeups, plan, stage->unwinder, next);
	stage->counts = counted ? stack_counts_create(counted) : NULL;
	return stage;
}

struct record_sink *unwind_stage_sink(struct unwind_stage *stage)
{
	return &stage->sink;
}

void unwind_stage_free(struct unwind_stage *stage)
{
	if (!stage)
		return;
	stack_counts_free(stage->counts);
	wakeup_stacks_free(&stage->wakeups);
	unwinder_free(stage->unwinder);
	free(stage->has_copies);
	free(stage);
}
