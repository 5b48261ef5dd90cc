/* The stack of a sample, for timeline/machine/machine.h. */
#include "timeline/machine/machine.h"

#include "base/containers/intern.h"
#include "timeline/machine/frames/resolve.h"

#define ENDBR_SIZE 4

_Static_assert(2 * (INLINED_CALLS_MAX + 1) <= FRAME_SERIAL_STEP, "inlined calls have serials");

/* The state of building one sample's stack. */
struct walk {
	struct scope scope;
	u32 depth;
};

static enum side side_of(const struct record *sample)
{
	switch (sample->header->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_USER:
		return SIDE_USER;
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return is_kernel_address(sample->ip) ? SIDE_KERNEL : SIDE_USER;
	case PERF_RECORD_MISC_KERNEL:
		return SIDE_KERNEL;
	default:
		return SIDE_FOREIGN;
	}
}

static struct walk walk_of(struct machine *machine, const struct record *sample)
{
	if (unlikely(!machine->has_started))
		machine_start(machine);
	machine->now = MAX(machine->now, sample->time);
	return (struct walk){ .scope = { machine, sample,
					 tasks_find_process(&machine->tasks, sample->pid) } };
}

const struct frame *machine_leaf(struct machine *machine, const struct record *sample)
{
	const struct walk walk = walk_of(machine, sample);

	scope_resolve(&walk.scope, side_of(sample), sample->ip, false, &machine->leaf);
	return &machine->leaf;
}

static bool has_room(const struct walk *walk)
{
	return walk->depth < walk->scope.machine->max_stack;
}

static ALWAYS_INLINE struct frame *add_frame(struct walk *walk, enum side side, u64 address,
					     bool after_call)
{
	struct frame *frame = &walk->scope.machine->stack[walk->depth++];

	scope_resolve(&walk->scope, side, address, after_call && side == SIDE_USER, frame);
	if (unlikely(!frame->offset) && after_call && frame_is_past_caller(frame, frame[-1].symbol))
		scope_resolve(&walk->scope, side, address, true, frame);
	frame->after_call = after_call;
	return frame;
}

static void add_truncated(struct walk *walk)
{
	if (has_room(walk))
		walk->scope.machine->stack[walk->depth++] = TRUNCATED_FRAME;
}

/* Inside exec, the user registers are still those of the program that called it. */
static struct frame *add_user_leaf(struct walk *walk, u64 address)
{
	struct frame *frame = add_frame(walk, SIDE_USER, address, false);

	if (!frame->file && walk->scope.process && side_of(walk->scope.sample) == SIDE_KERNEL)
		scope_describe_in(&walk->scope, &walk->scope.process->before_exec, frame);
	return frame;
}

static const struct cfi_rule *rule_of(const struct walk *walk, const struct frame *frame)
{
	return frame->file ? dso_unwind_rule(frame->file, frame->file_offset - frame->after_call,
					     walk->scope.sample->time) :
			     NULL;
}

/* Whether the return address is where the call left it, in code that has no CFI. */
static bool is_frameless(const struct frame *frame)
{
	const struct go_frame *go;

	if (frame->after_call)
		return false;
	go = frame->file ? dso_go_frame(frame->file, frame->file_offset) : NULL;
	return go ? !go->size : frame->symbol && !frame->offset;
}

static bool has_saved_pointer(const struct walk *walk, const struct frame *leaf, u64 further)
{
	struct step step;

	step_compile_in(walk->scope.machine->arch, leaf->file, leaf->file_offset + further,
			walk->scope.sample->time, &step);
	return step.pointer_offset || step.kind == STEP_UNKNOWN;
}

/*
 * Whether the chain's entry after the leaf, which equals the leaf's return address, is that. x86
 * adds it at a uprobe on `push %rbp` or `endbr64`, since Linux 6.12 and in the stable kernels that
 * it was backported to. Else it is an outer call of a recursive function.
 */
static bool chain_has_caller(const struct walk *walk, const struct frame *leaf, u64 caller)
{
	struct frame frame;

	if (walk->scope.machine->arch->link_register || side_of(walk->scope.sample) != SIDE_USER ||
	    walk->scope.sample->event->kind == EVENT_SAMPLED || leaf->after_call || !leaf->file)
		return false;
	scope_resolve(&walk->scope, SIDE_USER, caller, true, &frame);
	return frame.address - frame.offset != leaf->address - leaf->offset ||
	       (!has_saved_pointer(walk, leaf, 0) &&
		(has_saved_pointer(walk, leaf, 1) ||
		 (!leaf->offset && has_saved_pointer(walk, leaf, ENDBR_SIZE + 1))));
}

/*
 * A frame-pointer chain skips the caller of a function that has not pushed a frame. This restores
 * such callers from the sample's copy of the stack. `next` is the following entry of the chain,
 * where the kernel may have added the caller already. Returns false if the rest of the chain is
 * garbage, because a function used the frame pointer as a general register.
 */
static bool add_skipped_callers(struct walk *walk, const struct frame *frame, u64 next)
{
	struct unwind unwind;
	u64 chain_start;

	if (!unwind_start_sample(&unwind, walk->scope.machine->arch, walk->scope.sample) ||
	    unwind.pc != frame->address)
		return true;
	chain_start = unwind_frame_pointer(&unwind);
	while (has_room(walk)) {
		const struct cfi_rule *rule = rule_of(walk, frame);
		const bool is_sound = unwind_frame_pointer(&unwind) == chain_start;

		if (rule && is_sound && unwind_has_own_frame(&unwind, rule))
			break;
		if (rule ? !unwind_by_rule(&unwind, rule) :
			   !is_frameless(frame) || !unwind_from_entry(&unwind))
			return is_sound;
		if (unwind.pc == next && chain_has_caller(walk, frame, next))
			break;
		frame = add_frame(walk, SIDE_USER, unwind.pc, unwind.after_call);
		if (!frame->file) {
			walk->depth--;
			break;
		}
	}
	return true;
}

/* The same for a kernel function at its entry, from arm64's link register. */
static void add_linked_caller(struct walk *walk, const struct frame *leaf, u64 next)
{
	const u64 caller = walk->scope.sample->link_register;

	if (is_kernel_address(caller) && caller != next && leaf->symbol && !leaf->offset &&
	    has_room(walk))
		add_frame(walk, SIDE_KERNEL, caller, true);
}

/* Whether it is a PERF_CONTEXT_* marker. Other high values are garbage from a broken chain. */
static bool is_marker(u64 value, enum side *side)
{
	switch (value) {
	case PERF_CONTEXT_KERNEL:
		*side = SIDE_KERNEL;
		return true;
	case PERF_CONTEXT_USER:
		*side = SIDE_USER;
		return true;
	case PERF_CONTEXT_HV:
	case PERF_CONTEXT_GUEST:
	case PERF_CONTEXT_GUEST_KERNEL:
	case PERF_CONTEXT_GUEST_USER:
		*side = SIDE_FOREIGN;
		return true;
	default:
		return false;
	}
}

/* Returns whether the chain has user frames. */
static bool add_chain(struct walk *walk)
{
	const u64 *end = walk->scope.sample->callchain + walk->scope.sample->callchain_depth;
	enum side side = side_of(walk->scope.sample);
	bool has_user = false, after_call = false;

	for (const u64 *at = walk->scope.sample->callchain; at < end && has_room(walk); at++) {
		const u64 next = at + 1 < end ? at[1] : 0;

		/* Most frames are plain callers. */
		if (likely(after_call && *at < (u64)PERF_CONTEXT_MAX)) {
			add_frame(walk, side, *at, true);
			continue;
		}
		if (is_marker(*at, &side)) {
			if (has_user && *at == PERF_CONTEXT_USER && at + 1 == end)
				add_truncated(walk);
			after_call = false;
			continue;
		}
		if (side == SIDE_USER && !has_user) {
			has_user = true;
			if (!add_skipped_callers(walk, add_user_leaf(walk, *at), next))
				break;
		} else if (side == SIDE_KERNEL && !after_call) {
			add_linked_caller(walk, add_frame(walk, side, *at, false), next);
		} else {
			add_frame(walk, side, *at, after_call);
		}
		after_call = true;
	}
	return has_user;
}

struct user_space machine_user_space(struct machine *machine, u32 pid, u64 time)
{
	static const struct range_map none;
	const struct process *process = tasks_find_process(&machine->tasks, pid);

	if (unlikely(!machine->has_started))
		machine_start(machine);
	return (struct user_space){ machine->arch, process ? &process->mappings : &none,
				    process ? process->version : 0, pid, time };
}

/* For --call-graph dwarf, whose samples keep their copy of the stack. */
static void add_unwound(struct walk *walk)
{
	struct machine *machine = walk->scope.machine;
	const struct record *sample = walk->scope.sample;
	const struct user_stack *stack = &machine->unwound;
	struct user_space space;
	struct unwind start;

	if (!has_room(walk) || !unwind_start_sample(&start, machine->arch, sample))
		return;
	space = machine_user_space(machine, sample->pid, sample->time);
	user_stack_walk(&machine->steps, &space,
			&(struct stack_evidence){ .start = &start,
						  .in_kernel = side_of(sample) == SIDE_KERNEL },
			&machine->unwound);
	add_user_leaf(walk, stack->addresses[0]);
	/* As in perf, a caller's address is inside its call. */
	for (u32 i = 1; i < stack->depth && has_room(walk); i++)
		add_frame(walk, SIDE_USER, stack->addresses[i] - !(stack->marks[i] & MARK_EXACT),
			  false);
	if (!stack->is_whole && !machine->catalog->prints_like_perf)
		add_truncated(walk);
}

/* The same stack, with a frame for each inlined call. */
static struct stack with_inlined(struct machine *machine, u32 depth)
{
	struct frame *to = machine->inlined_stack, *const end = to + machine->max_stack;

	for (const struct frame *real = machine->stack; real < machine->stack + depth; real++) {
		const u64 offset = real->file_offset - real->after_call;
		const struct inlined_calls *calls =
			real->file ? dso_inlined_calls(real->file, offset) : NULL;
		const u32 count = calls ? calls->count : 0;

		for (u32 i = 0; i <= count && to < end; i++, to++) {
			*to = *real;
			to->inlined = i < count;
			if (to->inlined)
				to->symbol = calls->items[i].name;
			if (to->inlined && to->serial)
				to->serial += 2 * (i + 1) + real->after_call;
			if (i)
				to->call_site = &calls->items[i - 1].site;
		}
	}
	return (struct stack){ machine->inlined_stack, to - machine->inlined_stack };
}

static bool shows_inlined(const struct machine *machine, const struct record *sample)
{
	if (machine->inlined == INLINED_DEFAULT)
		return machine->catalog->prints_like_perf && sample->user_stack;
	return machine->inlined == INLINED_SHOWN;
}

struct stack machine_stack(struct machine *machine, const struct record *sample)
{
	struct walk walk = walk_of(machine, sample);

	if (!sample->callchain_depth || !add_chain(&walk))
		add_unwound(&walk);
	if (!walk.depth)
		add_frame(&walk, side_of(sample), sample->ip, false);
	if (shows_inlined(machine, sample))
		return with_inlined(machine, walk.depth);
	return (struct stack){ machine->stack, walk.depth };
}

/* Frames without a serial, such as those of JIT code, may be named otherwise next time. */
static bool names_last(struct stack stack)
{
	for (u32 i = 0; i < stack.depth; i++)
		if (!stack.frames[i].serial)
			return false;
	return true;
}

void machine_name_stack(struct machine *machine, const struct record *sample)
{
	const struct walk walk = walk_of(machine, sample);
	const u64 hash = hash_bytes(sample->callchain, sample->callchain_depth * sizeof(u64)) +
			 frame_hash(scope_version(&walk.scope, SIDE_USER), 1);
	u64 *named = &machine->named_chains[hash % NAMED_CHAINS];

	/* A copy of the stack gives frames that the chain lacks. */
	if (sample->user_regs)
		machine_stack(machine, sample);
	else if (*named != hash && names_last(machine_stack(machine, sample)))
		*named = hash;
}

struct stack machine_calls_at(struct machine *machine, const struct frame *frame)
{
	if (machine->inlined != INLINED_SHOWN)
		return (struct stack){ frame, 1 };
	machine->stack[0] = *frame;
	return with_inlined(machine, 1);
}

u32 machine_max_stack(const struct machine *machine)
{
	return machine->max_stack;
}
