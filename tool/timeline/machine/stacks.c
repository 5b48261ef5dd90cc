/* The frames and stacks of timeline/machine/machine.h. */
#include "timeline/machine/machine.h"

#include "base/containers/intern.h"
#include "base/text/text.h"
#include "timeline/machine/state.h"

/* Keeps the kernel's keys in the frame cache apart from those of processes. */
#define KERNEL_VERSION_BIT (1ULL << 63)
#define CALLER_VERSION_BIT (1ULL << 62)

#define ENDBR_SIZE 4

_Static_assert(2 * (INLINED_CALLS_MAX + 1) <= FRAME_SERIAL_STEP, "inlined calls have serials");

enum side {
	SIDE_USER,
	SIDE_KERNEL,
	SIDE_FOREIGN, /* a guest or a hypervisor */
};

/* The state of building one sample's stack. */
struct walk {
	struct machine *machine;
	const struct record *sample;
	const struct process *process; /* or NULL */
	u32 depth;
};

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

static void describe_in(const struct walk *walk, const struct range_map *mappings,
			struct frame *frame)
{
	describe_user(walk->machine, range_map_find(mappings, frame->address),
		      (struct name_query){ .pid = walk->process->pid, .time = walk->sample->time },
		      frame);
}

/* The current version of that side's address space; 0 if we know nothing of it. */
static inline u64 version_of(const struct walk *walk, enum side side)
{
	if (side == SIDE_KERNEL)
		return walk->machine->kernel.changes | KERNEL_VERSION_BIT;
	return side == SIDE_USER && walk->process ? walk->process->version : 0;
}

/*
 * A call that never returns may be its function's last instruction, so a caller is named by the
 * byte before its return address. The kernel's chains also hold addresses that no call left there.
 */
static bool is_past_caller(const struct frame *frame, const char *callee)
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
static bool describe(const struct walk *walk, enum side side, u64 address, struct frame *frame)
{
	*frame = (struct frame){ .address = address };
	if (side == SIDE_KERNEL)
		return walk->machine->user_only ||
		       kernel_space_describe(&walk->machine->kernel, 0, frame);
	describe_in(walk, &walk->process->mappings, frame);
	/* JIT code can get a name without any record, so its frames are not cached. */
	return !frame->unnamed && (!frame->file || !frame->file->jit.pid);
}

static NEVER_INLINE void look_up(const struct walk *walk, enum side side, u64 version, u64 address,
				 struct frame *frame)
{
	const bool is_caller = version & CALLER_VERSION_BIT;
	bool lasts;

	if (!version) {
		*frame = (struct frame){ .address = address };
		return;
	}
	lasts = describe(walk, side, address - is_caller, frame);
	if (is_caller && is_call(frame, walk->sample->time))
		step_past_call(frame);
	else if (is_caller)
		lasts = describe(walk, side, address, frame);
	/* The view will want the name, which is seldom in the CPU's cache. */
	__builtin_prefetch(frame->symbol);
	if (lasts)
		frame_cache_add(&walk->machine->frames, version, frame);
}

static ALWAYS_INLINE void resolve(const struct walk *walk, enum side side, u64 address,
				  bool is_caller, struct frame *frame)
{
	u64 version = version_of(walk, side);
	const struct frame *known = NULL;

	if (likely(version)) {
		version |= is_caller ? CALLER_VERSION_BIT : 0;
		known = frame_cache_find(&walk->machine->frames, version, address);
	}
	if (likely(known))
		*frame = *known;
	else
		look_up(walk, side, version, address, frame);
}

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
	return (struct walk){ machine, sample, tasks_find_process(&machine->tasks, sample->pid),
			      0 };
}

const struct frame *machine_leaf(struct machine *machine, const struct record *sample)
{
	const struct walk walk = walk_of(machine, sample);

	resolve(&walk, side_of(sample), sample->ip, false, &machine->leaf);
	return &machine->leaf;
}

static bool has_room(const struct walk *walk)
{
	return walk->depth < walk->machine->max_stack;
}

static ALWAYS_INLINE struct frame *add_frame(struct walk *walk, enum side side, u64 address,
					     bool after_call)
{
	struct frame *frame = &walk->machine->stack[walk->depth++];

	resolve(walk, side, address, after_call && side == SIDE_USER, frame);
	if (unlikely(!frame->offset) && after_call && is_past_caller(frame, frame[-1].symbol))
		resolve(walk, side, address, true, frame);
	frame->after_call = after_call;
	return frame;
}

static void add_truncated(struct walk *walk)
{
	if (has_room(walk))
		walk->machine->stack[walk->depth++] = TRUNCATED_FRAME;
}

/* Inside exec, the user registers are still those of the program that called it. */
static struct frame *add_user_leaf(struct walk *walk, u64 address)
{
	struct frame *frame = add_frame(walk, SIDE_USER, address, false);

	if (!frame->file && walk->process && side_of(walk->sample) == SIDE_KERNEL)
		describe_in(walk, &walk->process->before_exec, frame);
	return frame;
}

static const struct cfi_rule *rule_of(const struct walk *walk, const struct frame *frame)
{
	return frame->file ? dso_unwind_rule(frame->file, frame->file_offset - frame->after_call,
					     walk->sample->time) :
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

	step_compile_in(walk->machine->arch, leaf->file, leaf->file_offset + further,
			walk->sample->time, &step);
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

	if (walk->machine->arch->link_register || side_of(walk->sample) != SIDE_USER ||
	    walk->sample->event->kind == EVENT_SAMPLED || leaf->after_call || !leaf->file)
		return false;
	resolve(walk, SIDE_USER, caller, true, &frame);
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

	if (!unwind_start_sample(&unwind, walk->machine->arch, walk->sample) ||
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
	const u64 caller = walk->sample->link_register;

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
	const u64 *end = walk->sample->callchain + walk->sample->callchain_depth;
	enum side side = side_of(walk->sample);
	bool has_user = false, after_call = false;

	for (const u64 *at = walk->sample->callchain; at < end && has_room(walk); at++) {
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
	struct machine *machine = walk->machine;
	const struct record *sample = walk->sample;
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
			 frame_hash(version_of(&walk, SIDE_USER), 1);
	u64 *named = &machine->named_chains[hash % NAMED_CHAINS];

	/* A copy of the stack gives frames that the chain lacks. */
	if (sample->user_regs)
		machine_stack(machine, sample);
	else if (*named != hash && names_last(machine_stack(machine, sample)))
		*named = hash;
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
		describe_user(machine, tasks_find_range(&machine->tasks, pid, time, address),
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

const struct frame *machine_caller(struct machine *machine, u32 pid, u64 time, u64 address,
				   const char *callee)
{
	const bool is_past = !is_kernel_address(address) ||
			     is_past_caller(machine_frame(machine, pid, time, address), callee);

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
