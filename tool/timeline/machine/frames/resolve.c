/* It also has the single frames and the source lines of timeline/machine/machine.h. */
#include "timeline/machine/frames/resolve.h"

#include "base/text/text.h"
#include "timeline/machine/machine.h"

static void describe_user(struct machine *machine, const struct range *range,
			  struct name_query query, struct frame *frame)
{
	if (!range)
		return;
	frame->serial = 0;
	frame->file = dso_of(range->object);
	frame->file_offset = frame->address - range->bias;
	dso_seen_in(frame->file, query.pid, range);
	query.now = machine->now;
	user_names_describe(&machine->names, &query, frame);
}

void scope_describe_in(const struct scope *scope, const struct range_map *mappings,
		       struct frame *frame)
{
	describe_user(
		scope->machine, range_map_find(mappings, frame->address),
		(struct name_query){ .pid = scope->process->pid, .time = scope->sample->time },
		frame);
}

bool frame_is_past_caller(const struct frame *frame, const char *callee)
{
	return frame->kind == FRAME_KERNEL && frame->symbol && !frame->offset &&
	       !(callee && (starts_with(callee, "asm_") || starts_with(callee, "el1"))) &&
	       !strstr(frame->symbol, "trampoline") && !starts_with(frame->symbol, "return_to_");
}

/* Whether the frame of the byte before a return address is that of its call. */
static bool is_call(const struct frame *before, u64 time)
{
	struct code_name after;
	const struct cfi_rule *rule;

	if (before->symbol || !before->file || before->file->is_lost)
		return before->dso;
	if (!dso_find_name(before->file, before->file_offset + 1, time, time, &after))
		return true;
	/* A signal handler returns to the start of a function. Padding has no rule. */
	rule = dso_unwind_rule(before->file, before->file_offset, time);
	return rule && !rule->is_signal;
}

/* Makes the frame of the byte before a return address that of the address. */
static void step_past_call(struct frame *frame)
{
	frame->address++;
	frame->offset += !!frame->symbol;
	frame->file_offset++;
}

/* Returns whether the frame may be cached. */
static bool describe(const struct scope *scope, enum side side, u64 address, struct frame *frame)
{
	*frame = (struct frame){ .address = address };
	if (side == SIDE_KERNEL)
		return scope->machine->user_only ||
		       kernel_space_describe(&scope->machine->kernel, 0, frame);
	scope_describe_in(scope, &scope->process->mappings, frame);
	/* JIT code can get a name without any record, so its frames are not cached. */
	return !frame->unnamed && (!frame->file || !frame->file->jit.pid);
}

void scope_look_up(const struct scope *scope, enum side side, u64 version, u64 address,
		   struct frame *frame)
{
	const bool is_caller = version & CALLER_VERSION_BIT;
	bool lasts;

	if (!version) {
		*frame = (struct frame){ .address = address };
		return;
	}
	lasts = describe(scope, side, address - is_caller, frame);
	if (is_caller && is_call(frame, scope->sample->time))
		step_past_call(frame);
	else if (is_caller)
		lasts = describe(scope, side, address, frame);
	/* The view will want the name, which is seldom in the CPU's cache. */
	__builtin_prefetch(frame->symbol);
	if (lasts)
		frame_cache_add(&scope->machine->frames, version, frame);
}

const struct range *machine_mapping(const struct machine *machine, u32 pid, u64 time, u64 address)
{
	return tasks_find_range(&machine->tasks, pid, time, address);
}

bool machine_settle_frame(struct machine *machine, u32 pid, struct frame *frame)
{
	const struct process *process = tasks_find_process(&machine->tasks, pid);

	if (!frame->file || frame->file->jit.pid || (!frame->symbol && process && process->jit))
		return false;
	frame->serial = ++machine->frames.added * FRAME_SERIAL_STEP;
	return true;
}

const struct frame *machine_frame(struct machine *machine, u32 pid, u64 time, u64 address)
{
	const u64 past = time == ANY_TIME ? 0 : time;
	struct frame *frame = &machine->single;

	if (unlikely(!machine->has_started))
		machine_start(machine);
	*frame = (struct frame){ .address = address };
	if (is_kernel_address(address))
		kernel_space_describe(&machine->kernel, time, frame);
	else
		describe_user(machine, machine_mapping(machine, pid, time, address),
			      (struct name_query){
				      .pid = pid, .past = past, .time = past ?: machine->now },
			      frame);
	return frame;
}

const struct frame *machine_frame_in(struct machine *machine, const struct record *record,
				     u64 address)
{
	machine->now = MAX(machine->now, record->time);
	return machine_frame(machine, record->pid, 0, address);
}

const struct frame *machine_caller(struct machine *machine, u32 pid, u64 time, u64 address,
				   const char *callee)
{
	const bool is_past =
		!is_kernel_address(address) ||
		frame_is_past_caller(machine_frame(machine, pid, time, address), callee);

	if (is_past && is_call(machine_frame(machine, pid, time, address - 1), machine->now))
		step_past_call(&machine->single);
	else if (is_past)
		machine_frame(machine, pid, time, address);
	machine->single.after_call = true;
	return &machine->single;
}

struct source_line machine_source_line(const struct machine *machine, const struct frame *frame)
{
	const struct bpf_line *line;

	if (frame->call_site)
		return *frame->call_site;
	if (frame->file)
		return dso_source_line(frame->file, frame->file_offset - frame->after_call);
	line = frame->kind == FRAME_BPF ?
		       bpf_sources_find(machine->bpf, frame->address - frame->after_call, NULL) :
		       NULL;
	return line ? (struct source_line){ line->file, line->number } : (struct source_line){};
}

const char *machine_srcline(struct machine *machine, const struct frame *frame)
{
	const struct source_line line = machine_source_line(machine, frame);
	struct out *text = &machine->source_line;
	const char *slash;

	if (!line.path)
		return NULL;
	slash = strrchr(line.path, '/');
	text->size = 0;
	out_string(text, slash ? slash + 1 : line.path);
	out_char(text, ':');
	out_unsigned(text, line.number);
	return out_text(text);
}
