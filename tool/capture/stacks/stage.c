#include "capture/stacks/stage.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "capture/existing/outsiders.h"
#include "capture/stacks/copy.h"
#include "capture/stacks/counts.h"
#include "records/stream/build.h"
#include "timeline/machine/machine.h"
#include "timeline/machine/mappings.h"
#include "timeline/spans/threads/wakers.h"

#define SAMPLE_SIZE_MAX 65528

struct unwind_stage {
	struct record_sink sink, *next;
	const struct catalog *catalog;
	bool *has_copies; /* by event */

	/* Its own, since the view's may lag behind, and a recording has none. */
	struct machine *machine;
	struct table in_exec; /* processes that may have yet to run their new program */

	/* These count how often code was replaced at its address: by process, and in the kernel. */
	struct table editions;
	u64 kernel_edition;

	struct outsiders outsiders;
	struct wakers wakers;

	struct trust trust;
	struct stack_counts *counts; /* or NULL */
	struct step_cache steps;
	struct user_stack stack;
	union {
		struct perf_event_header header;
		u64 sample[SAMPLE_SIZE_MAX / sizeof(u64)];
	};
};

/* A sample's chain, in its two parts. The first includes its marker. */
struct chain {
	const u64 *kernel, *user;
	u32 kernel_depth, user_depth;
};

static struct chain split_chain(const u64 *entries, u32 depth)
{
	u32 at = 0;

	while (at < depth && entries[at] != PERF_CONTEXT_USER)
		at++;
	return (struct chain){ entries, entries + at + 1, at, at < depth ? depth - at - 1 : 0 };
}

/* Within exec, the registers are still those of the old program, whose stack is gone. */
static bool is_between_programs(struct unwind_stage *stage, const struct user_space *space,
				const struct chain *chain, u64 pc)
{
	if (!table_get(&stage->in_exec, space->pid))
		return false;
	if (!range_map_find(space->mappings, pc))
		return chain->kernel_depth;
	table_remove(&stage->in_exec, space->pid);
	return false;
}

static void add_tail(struct unwind_stage *stage, u32 pid)
{
	struct user_stack *stack = &stage->stack;
	const struct chain_end *end =
		trust_find_end(&stage->trust, pid, stack->addresses[stack->depth - 1]);

	if (!end || stack->depth + end->tail_depth > USER_FRAMES_MAX)
		return;
	for (u32 i = 0; i < end->tail_depth; i++) {
		stack->addresses[stack->depth] = end->tail[i];
		stack->marks[stack->depth++] = 0;
	}
	stack->is_whole = true;
}

/* NULL if the thread has no user stack: it is the kernel's own, or is in exec or exit. */
static const struct user_stack *unwind(struct unwind_stage *stage, const struct user_space *space,
				       const struct chain *chain, const struct stack_copy *copy)
{
	struct stack_evidence evidence = {
		.in_kernel = chain->kernel_depth,
		.chain = chain->user,
		.chain_depth = chain->user_depth,
		.chain_is_trusted = copy->flags & BTL_PIECE_SHORT,
	};
	struct unwind start;

	/* The kernel's workers for io_uring belong to a process, but have null registers. */
	if (!chain->user_depth || !chain->user[0] || copy->flags & BTL_PIECE_NO_STACK ||
	    is_between_programs(stage, space, chain, chain->user[0]))
		return NULL;
	if (copy->has_registers && unwind_start(&start, space->arch, ALL_REGISTERS, copy->words,
						stack_copy_bytes(copy), copy->size)) {
		evidence.start = &start;
		evidence.returns = stack_copy_returns(copy);
		evidence.return_count = copy->return_count;
	}
	user_stack_walk(&stage->steps, space, &evidence, &stage->stack);
	if (!stage->stack.is_whole)
		add_tail(stage, space->pid);
	if (evidence.start && !evidence.return_count)
		trust_learn(&stage->trust, space, copy->address_space, &stage->stack);
	return &stage->stack;
}

/* See docs/internals/file-format.md for the markers. `end` leaves room for one more. */
static u64 *write_user_chain(u64 *to, const u64 *end, const struct user_stack *stack)
{
	u32 i = 0;

	for (; i < stack->depth && to + 2 <= end; i++) {
		if (stack->marks[i] & MARK_EXACT)
			*to++ = PERF_CONTEXT_USER;
		*to++ = stack->addresses[i];
	}
	if (i < stack->depth || !stack->is_whole)
		*to++ = PERF_CONTEXT_USER;
	return to;
}

static int put_sample(struct unwind_stage *stage, const struct record *sample, struct error *err)
{
	const u64 *first = (const u64 *)sample->header, *end = first + sample->header->size / 8;
	const u64 *rest = sample->callchain + sample->callchain_depth;
	const struct chain chain = split_chain(sample->callchain, sample->callchain_depth);
	const struct user_space space =
		machine_user_space(stage->machine, sample->pid, sample->time);
	const struct user_stack *stack;
	struct record rewritten;
	u64 *entries, *to;

	if (!chain.user_depth)
		return stage->next->put(stage->next, sample, err);
	stack = unwind(stage, &space, &chain, (const struct stack_copy *)end);
	entries = stage->sample + (sample->callchain - first);
	to = mempcpy(stage->sample, first,
		     (chain.kernel + chain.kernel_depth - first) * sizeof(u64));
	if (stack)
		to = write_user_chain(
			to, stage->sample + ARRAY_SIZE(stage->sample) - (end - rest) - 1, stack);
	entries[-1] = to - entries;
	to = mempcpy(to, rest, (end - rest) * sizeof(u64));
	stage->header.size = (to - stage->sample) * sizeof(u64);
	if (record_parse(stage->catalog, &stage->header, &rewritten, err))
		return -1;
	return stage->next->put(stage->next, &rewritten, err);
}

static u64 edition_of(const struct unwind_stage *stage, u32 pid)
{
	const u64 *edition = table_get(&stage->editions, pid);

	return edition ? *edition : 0;
}

static void count_sample(struct unwind_stage *stage, const struct record *record)
{
	const struct uncounted_sample *sample = record->body;
	const struct chain chain = split_chain(sample->words, sample->chain_depth);
	const u8 *key = (const u8 *)(sample->words + sample->chain_depth);
	const struct stack_copy *copy = (const void *)(key + sample->key_size);
	const struct user_space space =
		machine_user_space(stage->machine, record->pid, record->time);
	const struct counted_sample counted = {
		.key = key,
		.pid = record->pid,
		.time = record->time,
		.edition = copy->address_space + edition_of(stage, record->pid) +
			   (chain.kernel_depth ? stage->kernel_edition << 32 : 0),
		.kernel = chain.kernel,
		.kernel_depth = chain.kernel_depth,
		.user = unwind(stage, &space, &chain, copy),
	};

	stack_counts_add(stage->counts, &counted);
	stage->trust.ends_are_in_use = true;
}

static int put_snapshot(struct unwind_stage *stage, const struct aggregate *snapshot, u64 time,
			struct error *err)
{
	AUTO(out_free) struct out merged = {};
	struct loss loss;

	stack_counts_merge(stage->counts, &stage->trust, snapshot, &merged, &loss);
	if (!(snapshot->head.flags & AGGREGATE_PREVIEW))
		stage->trust.ends_are_in_use = false;
	if (loss.count &&
	    put_new_private(stage->next, PRIVATE_LOSS, origin_at(time), &loss, sizeof(loss), err))
		return -1;
	return put_new_private(stage->next, PRIVATE_AGGREGATE, origin_at(time), merged.data,
			       merged.size, err);
}

static int put_sideband(struct unwind_stage *stage, const struct out *records, struct error *err)
{
	struct record parsed;

	for_each_record(header, records->data, records->size) {
		if (record_parse(stage->catalog, header, &parsed, err))
			return -1;
		machine_apply(stage->machine, &parsed);
		if (stage->next->put(stage->next, &parsed, err))
			return -1;
	}
	return 0;
}

/* The user stack of a bystander is dropped, and so is one whose program has gone. */
static int put_wakeup(struct unwind_stage *stage, const struct record *record, struct error *err)
{
	const struct wakeup_body *wakeup = record->body;
	const struct chain chain = split_chain(wakeup->chain, wakeup_depth(record));
	const struct record_origin origin = { record->time, record->pid, record->tid, record->cpu };
	const struct user_stack *stack = NULL;
	AUTO(out_free) struct out rewritten = {};
	u64 *end = stage->sample;

	if (!chain.user_depth)
		return stage->next->put(stage->next, record, err);
	if (wakers_blame_current(&stage->wakers, stage->machine, chain.kernel,
				 chain.kernel_depth)) {
		AUTO(out_free) struct out sideband = {};
		const bool is_described =
			outsiders_describe(&stage->outsiders, wakeup, record->time, &sideband);
		struct user_space space;

		if (put_sideband(stage, &sideband, err))
			return -1;
		space = machine_user_space(stage->machine, wakeup->current.pid, record->time);
		if (is_described && range_map_find(space.mappings, chain.user[0]))
			stack = unwind(stage, &space, &chain,
				       (const void *)(record->body + record->body_size));
	}
	if (stack)
		end = write_user_chain(end, end + ARRAY_SIZE(stage->sample) - 1, stack);
	out_bytes(&rewritten, wakeup, sizeof(*wakeup) + chain.kernel_depth * sizeof(u64));
	out_bytes(&rewritten, stage->sample, (end - stage->sample) * sizeof(u64));
	return put_new_private(stage->next, PRIVATE_WAKEUP, origin, rewritten.data, rewritten.size,
			       err);
}

/* JIT code that replaces JIT code keeps frame pointers just as much. */
static bool replaces_code(struct unwind_stage *stage, const struct record *record)
{
	const struct mmap2_body *body = record->body;
	const struct user_space space = machine_user_space(stage->machine, body->pid, record->time);
	const struct range *old = range_map_from(space.mappings, body->start);

	return old && old->start < body->start + body->length &&
	       !(container_of(old->object, struct dso, refs)->jit.pid &&
		 path_is_anonymous(body->path));
}

static void start_edition(struct unwind_stage *stage, u32 pid)
{
	const u64 edition = edition_of(stage, pid) + 1;

	free(table_put(&stage->editions, pid, xmemdup(&edition, sizeof(edition))));
	trust_withdraw(&stage->trust);
}

static void follow_tasks(struct unwind_stage *stage, const struct record *record)
{
	const struct perf_event_header *header = record->header;
	const struct task_body *task = record->body;

	if (header->type == PERF_RECORD_MMAP2 && replaces_code(stage, record))
		start_edition(stage, ((const struct mmap2_body *)record->body)->pid);
	stage->kernel_edition += header->type == PERF_RECORD_KSYMBOL;
	if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC)
		table_put(&stage->in_exec, ((const struct comm_body *)record->body)->pid, stage);
	if (header->type == PERF_RECORD_FORK)
		outsiders_forget(&stage->outsiders, task->pid);
	if (record->private_kind == PRIVATE_MAPPINGS_LOST)
		outsiders_start_over(&stage->outsiders);
	if (header->type == PERF_RECORD_EXIT)
		table_remove(&stage->in_exec, task->pid);
	if (header->type == PERF_RECORD_EXIT && task->pid == task->tid)
		free(table_remove(&stage->editions, task->pid));
	machine_apply(stage->machine, record);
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
		return put_wakeup(stage, record, err);
	if (record->private_kind == PRIVATE_AGGREGATE && stage->counts &&
	    aggregate_decode(record, &snapshot))
		return put_snapshot(stage, &snapshot, record->time, err);
	follow_tasks(stage, record);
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
	stage->catalog = catalog;
	stage->has_copies = xcalloc(catalog->events.count, sizeof(*stage->has_copies));
	vec_for_each(source, &plan->set->sources)
		if ((*source)->stacks && (*source)->event)
			stage->has_copies[(*source)->event->index] = true;
	stage->machine = machine_create(
		catalog, &(struct machine_options){ .user_only = true, .forgets_exited = true });
	stage->outsiders.existing =
		(struct existing){ .event = plan->sideband, .needs = &plan->needs };
	stage->trust.advice = advice;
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
	trust_free(&stage->trust);
	outsiders_free(&stage->outsiders);
	wakers_free(&stage->wakers);
	table_free(&stage->in_exec, NULL);
	table_free(&stage->editions, free);
	machine_free(stage->machine);
	free(stage->has_copies);
	free(stage);
}
