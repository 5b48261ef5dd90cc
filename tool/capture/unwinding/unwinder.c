#include "capture/unwinding/unwinder.h"

#include "base/alloc.h"
#include "timeline/machine/mappings.h"

u64 *chain_write_user(u64 *to, const u64 *end, const struct user_stack *stack)
{
	const u32 depth = stack->depth;
	u32 i = 0;

	/* A marker, an address, and the marker that ends a truncated chain. */
	for (; i < depth && end - to >= 3; i++) {
		if (stack->marks[i] & MARK_EXACT)
			*to++ = PERF_CONTEXT_USER;
		*to++ = stack->addresses[i];
	}
	if (i < depth || !stack->is_whole)
		*to++ = PERF_CONTEXT_USER;
	return to;
}

struct unwinder *unwinder_create(const struct catalog *catalog, struct btl_copy_advice *advice)
{
	struct unwinder *unwinder = NEW(struct unwinder);

	unwinder->machine = machine_create(
		catalog, &(struct machine_options){ .user_only = true, .forgets_exited = true });
	unwinder->trust.advice = advice;
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	trust_free(&unwinder->trust);
	table_free(&unwinder->in_exec, NULL);
	table_free(&unwinder->editions, free);
	machine_free(unwinder->machine);
	free(unwinder);
}

static u64 edition_of(const struct unwinder *unwinder, u32 pid)
{
	const u64 *edition = table_get(&unwinder->editions, pid);

	return edition ? *edition : 0;
}

u64 unwinder_edition(const struct unwinder *unwinder, u32 pid, const struct chain *chain)
{
	return edition_of(unwinder, pid) +
	       (chain->kernel_depth ? unwinder->kernel_edition << 32 : 0);
}

/* JIT code that replaces JIT code keeps frame pointers just as much. */
static bool replaces_code(struct unwinder *unwinder, const struct record *record)
{
	const struct mmap2_body *body = record->body;
	const struct user_space space =
		machine_user_space(unwinder->machine, body->pid, record->time);
	const struct range *old = range_map_from(space.mappings, body->start);

	return old && old->start < body->start + body->length &&
	       !(dso_of(old->object)->jit.pid && path_is_anonymous(body->path));
}

static void start_edition(struct unwinder *unwinder, u32 pid)
{
	const u64 edition = edition_of(unwinder, pid) + 1;

	free(table_put(&unwinder->editions, pid, xmemdup(&edition, sizeof(edition))));
	trust_withdraw(&unwinder->trust);
}

void unwinder_follow(struct unwinder *unwinder, const struct record *record)
{
	const struct perf_event_header *header = record->header;
	const struct comm_body *comm = record->body;
	const struct task_body *task = record->body;

	if (header->type == PERF_RECORD_MMAP2 && replaces_code(unwinder, record))
		start_edition(unwinder, ((const struct mmap2_body *)record->body)->pid);
	unwinder->kernel_edition += header->type == PERF_RECORD_KSYMBOL;
	if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC)
		table_put(&unwinder->in_exec, comm->pid, unwinder);
	if (header->type == PERF_RECORD_EXIT)
		table_remove(&unwinder->in_exec, task->pid);
	if (header->type == PERF_RECORD_EXIT && task->pid == task->tid)
		free(table_remove(&unwinder->editions, task->pid));
	machine_apply(unwinder->machine, record);
}

/* Within exec, the registers are still those of the old program, whose stack is gone. */
static bool is_between_programs(struct unwinder *unwinder, const struct user_space *space,
				const struct chain *chain)
{
	if (!table_get(&unwinder->in_exec, space->pid))
		return false;
	if (!range_map_find(space->mappings, chain->user[0]))
		return chain->kernel_depth;
	table_remove(&unwinder->in_exec, space->pid);
	return false;
}

static void add_tail(const struct trust *trust, u32 pid, struct user_stack *stack)
{
	const struct chain_end *end =
		trust_find_end(trust, pid, stack->addresses[stack->depth - 1]);

	if (!end || stack->depth + end->tail_depth > USER_FRAMES_MAX)
		return;
	for (u32 i = 0; i < end->tail_depth; i++) {
		stack->addresses[stack->depth] = end->tail[i];
		stack->marks[stack->depth++] = 0;
	}
	stack->is_whole = true;
}

/* Where the callers are trusted already, only a leaf with a frame is news. */
static bool may_teach(const struct stack_evidence *evidence, const struct user_stack *stack)
{
	return evidence->start && !evidence->return_count &&
	       (!evidence->chain_is_trusted || stack->marks[0] & MARK_CHAINED);
}

const struct user_stack *unwinder_run(struct unwinder *unwinder, u32 pid, u64 time,
				      const struct chain *chain, const struct stack_copy *copy)
{
	const struct user_space space = machine_user_space(unwinder->machine, pid, time);
	struct user_stack *stack = &unwinder->stack;
	struct stack_evidence evidence = {
		.in_kernel = chain->kernel_depth,
		.chain = chain->user,
		.chain_depth = chain->user_depth,
		.chain_is_trusted = copy->flags & BTL_PIECE_SHORT,
	};
	struct unwind start;

	/* The kernel's workers for io_uring belong to a process, but have null registers. */
	if (!chain->user_depth || !chain->user[0] || copy->flags & BTL_PIECE_NO_STACK ||
	    is_between_programs(unwinder, &space, chain))
		return NULL;
	if (copy->has_registers &&
	    (likely(unwinder->places.known) ||
	     unwind_find_places(&unwinder->places, space.arch, ALL_REGISTERS))) {
		unwind_start(&start, space.arch, &unwinder->places, copy->words,
			     stack_copy_bytes(copy), copy->size);
		evidence.start = &start;
		evidence.returns = stack_copy_returns(copy);
		evidence.return_count = copy->return_count;
	}
	user_stack_walk(&unwinder->steps, &space, &evidence, stack);
	if (!stack->is_whole)
		add_tail(&unwinder->trust, pid, stack);
	if (may_teach(&evidence, stack))
		trust_learn(&unwinder->trust, &space, copy->address_space, stack);
	return stack;
}
