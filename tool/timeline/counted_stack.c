#include "timeline/counted_stack.h"

#include <stdatomic.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/guard.h"
#include "base/text/notice_once.h"
#include "bpftrace-lite/aggregate_abi.h"

#define WORD ((s64)sizeof(u64))

/* What is left of the stack's room, after [truncated] and the notes. */
#define FRAMES_MAX (AGGREGATE_DEPTH_MAX - 3)

struct words {
	const u64 *at, *end;
};

struct walk {
	struct machine *machine;
	const struct unwind_arch *arch;
	u32 pid;
	struct counted_stack *stack;
	struct words chain, tops; /* what is left of them */
	bool is_checked;	  /* the kernel made sure that each address of the chain is code */

	/* The frame that was added last. Its names do not last. */
	struct frame frame;
	struct step step;
	bool is_leaf, is_past_main;
};

static bool is_named(const struct frame *frame, const char *name)
{
	return frame->symbol && !strcmp(frame->symbol, name);
}

static struct frame frame_at(const struct walk *walk, u64 address, bool is_leaf)
{
	const u64 time = walk->stack->user_time;

	return is_leaf ? *machine_frame(walk->machine, walk->pid, time, address) :
			 *machine_caller(walk->machine, walk->pid, time, address, NULL);
}

/* Adds nothing, and fails, if the address is known not to be code. */
static bool add(struct walk *walk, u64 address)
{
	struct counted_stack *stack = walk->stack;
	const bool is_leaf = stack->depth == stack->kernel_depth;
	const bool follows_main = !is_leaf && walk->is_past_main;
	const struct frame frame = frame_at(walk, address, is_leaf);

	if (stack->depth >= FRAMES_MAX || (!frame.file && !is_leaf && !walk->is_checked))
		return false;
	stack->frames[stack->depth++] = address;
	walk->frame = frame;
	walk->is_leaf = is_leaf;
	/* The C library's code that starts a thread has no frame pointer, and hides nothing. */
	walk->is_past_main =
		follows_main || is_named(&frame, "main") || is_named(&frame, "start_thread");
	walk->step = (struct step){ .kind = STEP_UNKNOWN, .has_record = true };
	if (frame.file)
		step_compile_in(walk->arch, frame.file, frame.file_offset - !is_leaf,
				stack->user_time, &walk->step);
	return true;
}

/* Where the rules say nothing, or too much, about a function that has only just been called. */
static bool is_at_entry(const struct walk *walk)
{
	if (!walk->is_leaf || walk->step.kind == STEP_PLAIN || walk->step.kind == STEP_OUTERMOST)
		return false;
	if (walk->step.kind == STEP_GO || walk->step.kind == STEP_GO_ASSEMBLY)
		return !walk->step.frame_offset;
	return walk->frame.symbol && !walk->frame.offset;
}

/* The address of code at this distance from the stack pointer, or 0. */
static u64 top_at(const struct walk *walk, s64 index)
{
	for (const u64 *top = walk->tops.at; top < walk->tops.end; top++)
		if ((s64)(*top >> BTL_TOP_SHIFT) == index)
			return *top & ((1ULL << BTL_TOP_SHIFT) - 1);
	return 0;
}

/* Goes past the functions that have pushed no frame. Returns whether the chain goes on. */
static bool add_skipped_callers(struct walk *walk)
{
	const struct step at_entry = {
		.kind = STEP_PLAIN,
		.base = walk->arch->stack_pointer,
		.frame_offset = walk->arch->link_register ? 0 : WORD,
		.return_offset = walk->arch->link_register ? 0 : -WORD,
	};
	bool is_sound = true;
	s64 frame = 0;

	for (;;) {
		const struct step step = is_at_entry(walk) ? at_entry : walk->step;
		u64 caller;

		if (step.has_record)
			return is_sound;
		if (step.kind != STEP_PLAIN || step.base != walk->arch->stack_pointer ||
		    step.frame_offset < (walk->is_leaf ? 0 : WORD))
			return false;
		frame += step.frame_offset;
		/* It saved the frame pointer to use the register, unless it has popped it again. */
		is_sound &= !step.pointer_offset || frame + step.pointer_offset < 0;
		if (step.return_offset)
			caller = top_at(walk, (frame + step.return_offset) / WORD);
		else
			caller = walk->is_leaf ? top_at(walk, BTL_TOP_LINK) : 0;
		if (walk->is_leaf && top_at(walk, BTL_TOP_CHAINED) &&
		    walk->chain.at < walk->chain.end)
			caller = *walk->chain.at++;
		/* bpf_get_stackid() gives only the chain. It skips this caller, but is sound. */
		if (!caller && !walk->is_checked) {
			walk->step.has_record = is_sound;
			return is_sound;
		}
		if (!caller || !add(walk, caller))
			return false;
	}
}

static void tell_of_cut(const struct walk *walk)
{
	static atomic_bool has_told;

	if (walk->frame.file && !walk->step.has_record && !atomic_exchange(&has_told, true))
		notice("stacks that are keys end in [truncated] at code without frame pointers, as "
		       "in %s; for whole ones, emit() an event and run with -g --format folded",
		       walk->frame.file->name);
}

/* Returns whether the stack has reached the start of its thread. */
static bool add_user_frames(struct walk *walk)
{
	bool goes_on = add(walk, *walk->chain.at++);

	/* Without the process's mappings there is no telling good frames from bad. */
	walk->is_checked |= !walk->frame.file;
	goes_on = goes_on && add_skipped_callers(walk);
	while (goes_on && walk->chain.at < walk->chain.end)
		goes_on = walk->step.has_record && *walk->chain.at < STACK_NOTES &&
			  add(walk, *walk->chain.at++);
	if (walk->step.kind == STEP_OUTERMOST || walk->is_past_main ||
	    (goes_on && walk->step.has_record))
		return true;
	tell_of_cut(walk);
	return false;
}

void counted_stack_read(struct machine *machine, const struct aggregate *aggregate,
			const struct aggregate_stack *stack, struct counted_stack *counted)
{
	const u64 *first = aggregate->frames + stack->first_frame, *end = first + stack->depth;
	const u64 *user = first, *notes;
	struct walk walk = { machine, machine_user_space(machine, stack->pid, 0).arch, stack->pid,
			     .stack = counted };
	bool has_chain;

	while (user < end && aggregate_frame_is_kernel(*user))
		user++;
	for (notes = user; notes < end && *notes != STACK_NOTES;)
		notes++;
	has_chain = user < notes && *user < STACK_NOTES;
	counted->user_time = stack->time ?: ANY_TIME;
	counted->kernel_time = end - notes >= 2 ? notes[1] : counted->user_time;
	counted->kernel_depth = MIN(user - first, FRAMES_MAX);
	counted->depth = MIN(notes - first, FRAMES_MAX);
	memcpy(counted->frames, first, counted->depth * sizeof(*first));
	if (has_chain && machine_has_forgotten(machine, counted->user_time) &&
	    !frame_at(&walk, *user, true).dso)
		notice_once(
			"the oldest stacks lack names, since only the last %u address spaces are "
			"kept; --interval names them in time",
			ERAS_MAX);
	if (stack->is_symbol && has_chain)
		frame_at(&walk, *user, true);
	if (!has_chain || !walk.arch || stack->is_symbol ||
	    aggregate->head.flags & AGGREGATE_UNWOUND)
		return;
	counted->depth = counted->kernel_depth;
	walk.chain = (struct words){ user, notes };
	walk.tops = (struct words){ end - notes > 2 ? notes + 2 : end, end };
	walk.is_checked = notes < end;
	if (!add_user_frames(&walk))
		counted->frames[counted->depth++] = TRUNCATED_FRAMES;
}

static void name_user_frames(struct machine *machine, u32 pid, struct counted_stack *stack)
{
	const struct walk walk = { .machine = machine, .pid = pid, .stack = stack };

	for (u32 i = stack->kernel_depth; i < stack->depth && stack->frames[i] < STACK_NOTES; i++)
		frame_at(&walk, stack->frames[i], i == stack->kernel_depth);
}

void counted_stacks_settle(struct machine *machine, const struct aggregate *aggregate,
			   struct out *body)
{
	AUTO_FREE struct aggregate_stack *stacks =
		xcalloc(aggregate->head.stack_count + 1, sizeof(*stacks));
	AUTO(out_free) struct out frames = {};
	struct aggregate settled = *aggregate;
	struct counted_stack counted;

	for (u32 i = 0; i < aggregate->head.stack_count; i++) {
		stacks[i] = aggregate->stacks[i];
		counted_stack_read(machine, aggregate, &stacks[i], &counted);
		/* Those of a cut stack have been named already. */
		if (aggregate->head.flags & AGGREGATE_UNWOUND)
			name_user_frames(machine, stacks[i].pid, &counted);
		if (counted.kernel_depth && counted.kernel_time != counted.user_time) {
			counted.frames[counted.depth++] = STACK_NOTES;
			counted.frames[counted.depth++] = counted.kernel_time;
		}
		stacks[i].first_frame = frames.size / sizeof(u64);
		stacks[i].depth = counted.depth;
		out_bytes(&frames, counted.frames, counted.depth * sizeof(u64));
	}
	settled.head.flags |= AGGREGATE_UNWOUND;
	settled.head.frame_count = frames.size / sizeof(u64);
	settled.stacks = stacks;
	settled.frames = (const u64 *)frames.data;
	aggregate_encode(&settled, body);
}
