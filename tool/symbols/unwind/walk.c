#include "symbols/unwind/walk.h"

#include "symbols/elf/locate.h"

#define WORD sizeof(u64)
#define UPROBES_PAGE "[uprobes]"

/* Each step waits for a word of the copy, which is seldom in the cache. More would be dropped. */
#define LINES_AT_START 20
#define LINES_PER_FRAME 4

/* Ways to leave the leaf. A guess counts only if it leads to the start of the thread. */
enum opening {
	OPEN_AS_USUAL,
	OPEN_AT_ENTRY,	 /* code without a rule has pushed nothing, as in a PLT */
	OPEN_AFTER_PUSH, /* or one word, as in _init() */
	OPEN_AFTER_TRAP, /* x86 has moved past a breakpoint, and its instruction has yet to run */
};

struct walk {
	struct step_cache *cache;
	const struct user_space *space;
	const struct stack_evidence *evidence;
	struct user_stack *stack;
	struct unwind unwind;

	/* Most rules need only the stack and frame pointers, so at first no others are restored. */
	bool restores_all, met_whole_rule;
	bool came_by_pointer, came_from_go; /* to this frame */
	u64 link_below_copy; /* where the first frame record leads, if the copy lacks it */
};

static inline const struct step *step_of(const struct walk *walk, u64 pc, bool after_call)
{
	return step_at(walk->cache, walk->space, pc - after_call);
}

static inline void add(struct user_stack *stack, u64 address, bool after_call)
{
	stack->addresses[stack->depth] = address;
	stack->marks[stack->depth++] = after_call ? 0 : MARK_EXACT;
}

static inline void mark(struct user_stack *stack, u8 marks)
{
	stack->marks[stack->depth - 1] |= marks;
}

static bool is_in(const struct walk *walk, u64 address, const char *name)
{
	u64 offset;
	const struct dso *file = user_space_file(walk->space, address, &offset);

	return file && !strcmp(file->name, name);
}

static bool by_whole_rule(struct walk *walk)
{
	struct unwind *unwind = &walk->unwind;
	const struct cfi_rule *rule = step_rule(walk->space, unwind->pc - unwind->after_call);

	walk->met_whole_rule = true;
	/* A signal handler returns to code that never called it. */
	if (rule && rule->is_signal)
		mark(walk->stack, MARK_EXACT);
	return rule && unwind_by_rule(unwind, rule);
}

static ALWAYS_INLINE bool by_offsets(struct walk *walk, const struct step *step)
{
	struct unwind *unwind = &walk->unwind;
	const struct unwind_arch *arch = unwind->arch;
	const u64 pointer = unwind_frame_pointer(unwind);
	u64 frame, pc = 0;

	if (!unwind_register(unwind, step->base, &frame))
		return false;
	frame += step->frame_offset;
	/* On arm64 a frame record may lie anywhere in its frame, so the last step gave no sp. */
	if (walk->came_by_pointer && arch->link_register && step->has_record)
		frame = pointer - step->pointer_offset;
	if (step->has_record && frame + step->pointer_offset == pointer)
		mark(walk->stack, MARK_CHAINED);
	if (step->return_offset ? !unwind_load(unwind, frame + step->return_offset, &pc) :
				  !unwind_register(unwind, arch->link_register, &pc))
		return false;
	if (unlikely(walk->restores_all) && !(walk->came_by_pointer && arch->link_register))
		return by_whole_rule(walk);
	/* Below the copy, an epilogue has already popped it, which CFI does not record. */
	if (step->pointer_offset && frame + step->pointer_offset >= unwind->stack_start) {
		if (!unwind_load(unwind, frame + step->pointer_offset,
				 &unwind->registers[arch->frame_pointer]))
			return false;
		unwind->known |= 1U << arch->frame_pointer;
	}
	unwind->known &= 1U << arch->frame_pointer;
	return unwind_move(unwind, pc, frame, true);
}

static bool by_pointer(struct walk *walk)
{
	mark(walk->stack, MARK_CHAINED);
	return unwind_by_frame_pointer(&walk->unwind);
}

/* Go's table gives the size of the frame, which also holds before the frame pointer is set. */
static bool from_go_leaf(struct walk *walk, const struct step *step)
{
	struct unwind *unwind = &walk->unwind;
	const struct unwind_arch *arch = unwind->arch;
	const u64 bottom = unwind->registers[arch->stack_pointer];
	const u64 top = bottom + (u32)step->frame_offset;
	const bool is_chained =
		unwind_frame_pointer(unwind) == (arch->link_register ? bottom : top) - WORD;
	u64 pc;

	if (top == bottom)
		return unwind_from_entry(unwind);
	if (!arch->link_register)
		return is_chained || step->kind == STEP_GO_ASSEMBLY ?
			       by_pointer(walk) :
			       unwind_load(unwind, top, &pc) &&
				       unwind_move(unwind, pc, top + WORD, true);
	if (!is_chained && step->kind == STEP_GO_ASSEMBLY)
		return by_pointer(walk);
	/* On arm64 the frame record starts just below the stack pointer, and so below the copy. */
	if (!unwind_load(unwind, bottom, &pc))
		return false;
	if (is_chained) {
		mark(walk->stack, MARK_CHAINED);
		unwind->registers[arch->frame_pointer] = walk->link_below_copy = top - WORD;
	}
	return unwind_move(unwind, pc, top, true);
}

/*
 * On arm64, Go before 1.21 leaves the saved frame pointers stale when it moves a stack. So between
 * two of its compiled functions, the size of the frame leads to the next record.
 */
static bool from_arm64_go_caller(struct walk *walk, u32 frame_size)
{
	struct unwind *unwind = &walk->unwind;
	const u64 record = unwind_frame_pointer(unwind), next = record + frame_size;
	enum step_kind caller;
	u64 pc, saved;

	if (!unwind_load(unwind, record + WORD, &pc))
		return false;
	caller = step_of(walk, pc, true)->kind;
	if (caller != STEP_GO && caller != STEP_OUTERMOST)
		return by_pointer(walk);
	if (!unwind_load(unwind, record, &saved))
		saved = walk->link_below_copy = next;
	if (saved == next || caller == STEP_OUTERMOST)
		mark(walk->stack, MARK_CHAINED);
	unwind->registers[unwind->arch->frame_pointer] = next;
	return unwind_move(unwind, pc, record + 2 * WORD, true);
}

static bool is_at_entry(const struct walk *walk)
{
	const u64 time = walk->space->time;
	struct code_name name;
	u64 offset;
	struct dso *file = user_space_file(walk->space, walk->unwind.pc, &offset);

	return file && dso_find_name(file, offset, time, time, &name) && name.origin == offset;
}

static NEVER_INLINE bool without_offsets(struct walk *walk, const struct step *step)
{
	struct unwind *unwind = &walk->unwind;
	const bool is_go = step->kind == STEP_GO || step->kind == STEP_GO_ASSEMBLY;
	/* Assembly may have switched stacks, or preempted this function before it had a frame. */
	const bool has_go_frame = step->kind == STEP_GO && walk->came_from_go;

	walk->came_from_go =
		step->kind == STEP_GO || (is_go && !unwind->after_call && !step->frame_offset);
	walk->came_by_pointer = false;
	if (step->kind == STEP_BY_RULE)
		return by_whole_rule(walk);
	if (is_go && !unwind->after_call)
		return from_go_leaf(walk, step);
	if (step->kind == STEP_UNKNOWN && !unwind->after_call && is_at_entry(walk))
		return unwind_from_entry(unwind);
	if (step->kind == STEP_UNKNOWN && unwind->after_call && unwind->arch->link_register &&
	    is_in(walk, unwind->pc, VDSO_NAME) && unwind_from_arm64_signal(unwind)) {
		mark(walk->stack, MARK_EXACT);
		return true;
	}
	walk->came_by_pointer = true;
	if (has_go_frame && unwind->arch->link_register)
		return from_arm64_go_caller(walk, step->frame_offset);
	return by_pointer(walk);
}

/* The true return address of a call that is to return to the kernel's trampoline. */
static bool undivert(struct walk *walk)
{
	struct unwind *unwind = &walk->unwind;
	const struct stack_evidence *evidence = walk->evidence;
	const u64 at_entry = unwind->registers[unwind->arch->stack_pointer] -
			     (unwind->arch->link_register ? 0 : WORD);

	for (u32 i = 0; i < evidence->return_count; i++) {
		/* The innermost is first. A step by frame pointer leaves arm64's sp too low. */
		if (evidence->returns[i].stack_pointer >= at_entry) {
			unwind->pc = evidence->returns[i].address & unwind->arch->address_mask;
			return true;
		}
	}
	return false;
}

static inline bool is_trampoline(const struct walk *walk, const struct step *step, u64 pc)
{
	/* It is the first byte of its page, so the byte before may be anything. */
	return (unlikely(pc % 4096 == 0) || step->kind == STEP_UNKNOWN) &&
	       is_in(walk, pc, UPROBES_PAGE);
}

/* Without a rule, a thread's first function is known by its null frame pointer. */
static inline bool starts_thread(const struct walk *walk, const struct step *step)
{
	const struct unwind *unwind = &walk->unwind;
	u64 pointer;

	if (likely(step->kind == STEP_PLAIN && !step->at_entry))
		return false;
	if (step->kind == STEP_OUTERMOST)
		return true;
	if (!unwind_register(unwind, unwind->arch->frame_pointer, &pointer) || pointer)
		return false;
	if (step->kind == STEP_GO || step->kind == STEP_GO_ASSEMBLY)
		return unwind->after_call;
	return step->at_entry || (step->kind == STEP_UNKNOWN && walk->came_by_pointer);
}

/* Goes on by the kernel's chain, from its entry `next`, while each frame is known to be on it. */
static void follow_chain(struct walk *walk, u32 next)
{
	const struct stack_evidence *evidence = walk->evidence;
	struct user_stack *stack = walk->stack;
	const struct step *step = step_of(walk, stack->addresses[stack->depth - 1],
					  !(stack->marks[stack->depth - 1] & MARK_EXACT));

	for (; step->kind != STEP_OUTERMOST; next++) {
		u64 pc;

		if (!step->has_record || next >= evidence->chain_depth ||
		    stack->depth == USER_FRAMES_MAX)
			return;
		pc = evidence->chain[next] & walk->space->arch->address_mask;
		step = step_of(walk, pc, true);
		if (step->kind == STEP_UNMAPPED || is_trampoline(walk, step, pc))
			return;
		mark(stack, MARK_CHAINED);
		add(stack, pc, true);
	}
	stack->is_whole = true;
}

/* The entry of the kernel's chain that was read from the record at `pointer`; 0 if none was. */
static u32 place_in_chain(const struct walk *walk, u64 pointer)
{
	const struct stack_evidence *evidence = walk->evidence;
	const struct unwind *start = evidence->start;
	u64 record = unwind_frame_pointer(start), pc;
	u32 next = 1;

	/* At a uprobe on a function's entry, the kernel may have put the caller before the rest. */
	if (evidence->chain_depth > 2 && unwind_load(start, record + WORD, &pc) &&
	    pc != evidence->chain[1] && pc == evidence->chain[2])
		next++;
	if (walk->link_below_copy && record != pointer) {
		record = walk->link_below_copy;
		next++;
	}
	for (; next < evidence->chain_depth && record != pointer; next++)
		if (!unwind_load(start, record, &record))
			return 0;
	return record == pointer ? next : 0;
}

/* The copy has ended, or the frames go on in another stack, as Go's do. */
static void leave_copy(struct walk *walk, u64 pointer, bool came_by_pointer)
{
	struct user_stack *stack = walk->stack;
	const u32 depth = stack->depth;
	const u32 next = pointer ? place_in_chain(walk, pointer) : 0;

	stack->marks[depth - 1] &= ~MARK_CHAINED;
	if (next)
		follow_chain(walk, next);
	/* Only the next step shows that what a frame pointer led to was a frame. */
	if (came_by_pointer && !walk->evidence->chain_is_trusted && stack->depth == depth &&
	    !stack->is_whole)
		stack->depth--;
}

static inline void prefetch(const struct unwind *unwind, u64 offset, u32 lines)
{
#pragma GCC unroll 4
	for (u32 i = 0; i < lines; i++)
		__builtin_prefetch(unwind->stack +
				   MIN(offset + i * CACHE_LINE, unwind->stack_size));
}

/*
 * by_offsets() for a run of ordinary callers, with the state in registers. It stops before anything
 * else, such as a step that is not cached, and returns the step from where it has got to.
 */
static const struct step *pass_plain_frames(struct walk *walk, const struct step *step)
{
	struct unwind *unwind = &walk->unwind;
	const struct unwind_arch arch = *unwind->arch;
	const u64 start = unwind->stack_start, last = unwind->stack_size - WORD;
	const u64 version = walk->space->version;
	const u8 *const bytes = unwind->stack;
	struct step_cache *const cache = walk->cache;
	struct user_stack *const stack = walk->stack;
	u64 top = unwind->registers[arch.stack_pointer];
	u64 pointer = unwind->registers[arch.frame_pointer], ahead = 0;
	u32 depth = stack->depth;

	while (!step->at_entry && step->return_offset && depth < USER_FRAMES_MAX) {
		const u64 frame =
			(step->base == arch.frame_pointer ? pointer : top) + step->frame_offset;
		const u64 pc_at = frame + step->return_offset - start;
		const u64 pointer_at =
			frame + (step->pointer_offset ?: step->return_offset) - start;
		const struct step *next;
		u64 pc, saved;

		if (frame <= top || pc_at > last || pointer_at > last)
			break;
		ahead = MAX(ahead + LINES_PER_FRAME * CACHE_LINE,
			    MAX(pc_at, LINES_AT_START * CACHE_LINE));
		prefetch(unwind, ahead, LINES_PER_FRAME);
		pc = load_u64(bytes + pc_at) & arch.address_mask;
		saved = load_u64(bytes + pointer_at);
		next = step_slot(cache, version, pc - 1);
		if (!step_is_for(next, version, pc - 1) || next->kind != STEP_PLAIN || !(pc % 4096))
			break;
		stack->marks[depth - 1] |=
			(step->has_record & (start + pointer_at == pointer)) * MARK_CHAINED;
		stack->addresses[depth] = pc;
		stack->marks[depth++] = 0;
		pointer = step->pointer_offset ? saved : pointer;
		top = frame;
		step = next;
	}
	unwind->registers[arch.stack_pointer] = top;
	unwind->registers[arch.frame_pointer] = pointer;
	unwind->pc = stack->addresses[depth - 1];
	stack->depth = depth;
	return step;
}

static void walk_copy(struct walk *walk, const struct step *step)
{
	struct unwind *unwind = &walk->unwind;
	struct user_stack *stack = walk->stack;

	while (!(stack->is_whole = starts_thread(walk, step))) {
		u64 pointer = unwind_frame_pointer(unwind);
		const bool came_by_pointer = walk->came_by_pointer;
		const bool is_plain = step->kind == STEP_PLAIN;
		bool has_moved;

		if (unlikely(stack->depth == USER_FRAMES_MAX || step->kind == STEP_UNMAPPED))
			return;
		if (likely(is_plain)) {
			has_moved = by_offsets(walk, step);
			walk->came_by_pointer = walk->came_from_go = false;
			/* On arm64, code without frame pointers saves look-alike records. */
			if (!(stack->marks[stack->depth - 1] & MARK_CHAINED))
				pointer = 0;
		} else {
			has_moved = without_offsets(walk, step);
		}
		if (likely(has_moved)) {
			step = step_of(walk, unwind->pc, unwind->after_call);
			if (unlikely(is_trampoline(walk, step, unwind->pc))) {
				has_moved = undivert(walk);
				step = step_of(walk, unwind->pc, true);
			}
		}
		if (unlikely(!has_moved || step->kind == STEP_UNMAPPED)) {
			leave_copy(walk, pointer, came_by_pointer);
			return;
		}
		add(stack, unwind->pc, unwind->after_call);
		/* After such a step, only those two registers are known. */
		if (is_plain && step->kind == STEP_PLAIN && !walk->restores_all &&
		    unwind->known >> unwind->arch->frame_pointer & 1 && unwind->stack_size >= WORD)
			step = pass_plain_frames(walk, step);
	}
}

/* Steps to the caller if the return address is `pushed` bytes up, and its code has a rule. */
static bool guess_caller(struct walk *walk, u64 pushed)
{
	struct unwind *unwind = &walk->unwind;
	u64 *pointer = &unwind->registers[unwind->arch->stack_pointer];
	enum step_kind kind;

	*pointer += pushed;
	/* x86 aligns the stack to 16 bytes at each call, which then pushes 8. */
	if ((unwind->arch->link_register ? pushed : *pointer % 16 != WORD) ||
	    !unwind_from_entry(unwind))
		return false;
	kind = step_of(walk, unwind->pc, true)->kind;
	add(walk->stack, unwind->pc, true);
	return kind == STEP_PLAIN || kind == STEP_BY_RULE || kind == STEP_OUTERMOST;
}

static bool walk_once(struct walk *walk, enum opening opening)
{
	struct unwind *unwind = &walk->unwind;
	struct user_stack *stack = walk->stack;

	*unwind = *walk->evidence->start;
	unwind->pc -= opening == OPEN_AFTER_TRAP;
	walk->came_by_pointer = walk->came_from_go = stack->is_whole = false;
	walk->link_below_copy = stack->depth = 0;
	add(stack, unwind->pc, false);
	if ((opening == OPEN_AT_ENTRY || opening == OPEN_AFTER_PUSH) &&
	    !guess_caller(walk, opening == OPEN_AT_ENTRY ? 0 : WORD))
		return false;
	walk_copy(walk, step_of(walk, unwind->pc, unwind->after_call));
	return stack->is_whole;
}

static bool walk_from(struct walk *walk, enum opening opening)
{
	if (walk_once(walk, opening))
		return true;
	if (!walk->met_whole_rule || walk->restores_all)
		return false;
	walk->restores_all = true;
	return walk_once(walk, opening);
}

/* Whether a walk from one byte earlier could end otherwise than the usual one has. */
static bool trap_matters(const struct walk *walk)
{
	const u64 pc = walk->evidence->start->pc;
	const struct step after = *step_of(walk, pc, false), *before = step_of(walk, pc, true);

	return walk->met_whole_rule || after.kind != STEP_PLAIN || before->kind != STEP_PLAIN ||
	       after.base != before->base || after.frame_offset != before->frame_offset ||
	       after.return_offset != before->return_offset ||
	       after.pointer_offset != before->pointer_offset || after.at_entry != before->at_entry;
}

void user_stack_walk(struct step_cache *cache, const struct user_space *space,
		     const struct stack_evidence *evidence, struct user_stack *stack)
{
	struct walk walk;
	bool has_no_rule, may_be_trapped;

	/* Not an initializer, which would clear all the registers. */
	walk.cache = cache;
	walk.space = space;
	walk.evidence = evidence;
	walk.stack = stack;
	walk.restores_all = walk.met_whole_rule = false;
	if (!evidence->start) {
		stack->is_whole = false;
		stack->depth = 0;
		add(stack, evidence->chain[0], false);
		follow_chain(&walk, 1);
		return;
	}
	if (evidence->start->stack_size)
		prefetch(evidence->start, 0,
			 MIN(evidence->start->stack_size / CACHE_LINE + 1, LINES_AT_START));
	has_no_rule = step_of(&walk, evidence->start->pc, false)->kind == STEP_UNKNOWN;
	if ((has_no_rule && walk_from(&walk, OPEN_AT_ENTRY)) || walk_from(&walk, OPEN_AS_USUAL))
		return;
	may_be_trapped = evidence->in_kernel && !space->arch->link_register && trap_matters(&walk);
	if ((has_no_rule && walk_from(&walk, OPEN_AFTER_PUSH)) ||
	    (may_be_trapped && walk_from(&walk, OPEN_AFTER_TRAP)))
		return;
	if (has_no_rule || may_be_trapped)
		walk_from(&walk, OPEN_AS_USUAL);
}
