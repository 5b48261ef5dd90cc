#include "symbols/unwind/steps.h"

/* The code at a file's entry point, which in x86's dynamic loaders has no rule, is this short. */
#define ENTRY_CODE_SIZE 64
#define FIRST_INSTRUCTION 4 /* where the rule of an old _start() does not yet say so */

#define WORD ((s32)sizeof(u64))

struct dso *user_space_file(const struct user_space *space, u64 address, u64 *offset)
{
	const struct range *range = range_map_find(space->mappings, address);
	struct dso *file;

	if (!range)
		return NULL;
	file = dso_of(range->object);
	dso_seen_in(file, space->pid, range);
	*offset = address - range->bias;
	return file;
}

static bool is_small(s64 offset)
{
	return offset == (s32)offset;
}

/* False unless the register is unchanged, or saved at a fixed place in the frame. */
static bool find_slot(const struct cfi_rule *rule, u8 number, s32 *offset)
{
	for (const struct cfi_value *saved = rule->saved; saved < rule->saved + rule->count;
	     saved++) {
		if (saved->target != number)
			continue;
		*offset = (s32)saved->offset;
		return !saved->expression && saved->base == CFI_FRAME && saved->in_memory &&
		       saved->offset && is_small(saved->offset);
	}
	return true;
}

static bool restores_stack_pointer(const struct cfi_rule *rule, u8 number)
{
	for (const struct cfi_value *saved = rule->saved; saved < rule->saved + rule->count;
	     saved++)
		if (saved->target == number)
			return saved->expression || saved->base != CFI_FRAME || saved->offset ||
			       saved->in_memory;
	return false;
}

static enum step_kind compile_rule(const struct unwind_arch *arch, const struct cfi_rule *rule,
				   struct step *step)
{
	const struct cfi_value *frame = &rule->frame;

	if (rule->is_outermost)
		return STEP_OUTERMOST;
	if (rule->is_signal || frame->expression || !is_small(frame->offset) ||
	    (frame->base != arch->stack_pointer && frame->base != arch->frame_pointer) ||
	    restores_stack_pointer(rule, arch->stack_pointer) ||
	    !find_slot(rule, rule->return_register, &step->return_offset) ||
	    !find_slot(rule, arch->frame_pointer, &step->pointer_offset) ||
	    (!step->return_offset && rule->return_register != arch->link_register))
		return STEP_BY_RULE;
	step->base = frame->base;
	step->frame_offset = (s32)frame->offset;
	/* On arm64, gcc describes a frame by the stack pointer even if it is on the chain. */
	step->has_record =
		step->pointer_offset &&
		(s64)step->return_offset == (s64)step->pointer_offset + WORD &&
		(frame->base == arch->frame_pointer ? frame->offset + step->pointer_offset == 0 :
						      arch->link_register != 0);
	return STEP_PLAIN;
}

static enum step_kind compile_without_rule(struct dso *file, u64 offset, struct step *step)
{
	const struct go_frame *go;

	step->has_record = true;
	if (file->jit.pid || (file->is_absent && dso_may_hold_jit(file)))
		return STEP_GENERATED;
	go = dso_go_frame(file, offset);
	if (!go)
		return STEP_UNKNOWN;
	step->frame_offset = (s32)go->size;
	return go->is_outermost ? STEP_OUTERMOST : go->is_assembly ? STEP_GO_ASSEMBLY : STEP_GO;
}

const struct cfi_rule *step_rule(const struct user_space *space, u64 address)
{
	u64 offset;
	struct dso *file = user_space_file(space, address, &offset);

	return file ? dso_unwind_rule(file, offset, space->time) : NULL;
}

static struct step compile(const struct unwind_arch *arch, const struct cfi_rule *rule,
			   struct dso *file, u64 offset)
{
	struct step step = {};

	step.kind =
		rule ? compile_rule(arch, rule, &step) : compile_without_rule(file, offset, &step);
	step.at_entry = dso_past_entry(file, offset) < (rule ? FIRST_INSTRUCTION : ENTRY_CODE_SIZE);
	return step;
}

void step_compile_in(const struct unwind_arch *arch, struct dso *file, u64 offset, u64 time,
		     struct step *step)
{
	*step = compile(arch, dso_unwind_rule(file, offset, time), file, offset);
}

void step_compile(const struct user_space *space, u64 address, struct step *step)
{
	u64 offset;
	struct dso *file = user_space_file(space, address, &offset);

	*step = file ? compile(space->arch, step_rule(space, address), file, offset) :
		       (struct step){ .kind = STEP_UNMAPPED };
	step->address = address;
	/* JIT code changes without any record, so its steps are not kept. */
	step->version = file && file->jit.pid ? UINT64_MAX : space->version;
}
