#include "timeline/machine/machine.h"

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/text/units.h"
#include "records/stream/private.h"
#include "timeline/machine/state.h"
#include "timeline/names/advice.h"

/* A task runs on after its EXIT record, and is kept for at least this long. */
#define EXITED_KEPT_NS (2 * NS_PER_SECOND)

struct machine *machine_create(const struct catalog *catalog, const struct machine_options *options)
{
	struct machine *machine = xzalloc_sparse(sizeof(*machine));

	machine->catalog = catalog;
	machine->max_stack =
		options->max_stack ? MIN(options->max_stack, STACK_FRAMES_MAX) : STACK_FRAMES_MAX;
	machine->user_only = options->user_only;
	machine->forgets_exited = options->forgets_exited;
	machine->inlined = options->inlined;
	machine->names.tasks = &machine->tasks;
	machine->names.dsos = &machine->files.dsos;
	machine->files.catalog = catalog;
	machine->files.dsos.sources.symfs = options->symfs;
	machine->kernel.files = &machine->files;
	machine->kernel.running =
		running_kernel_create(catalog->live ? KERNEL_AS_IT_IS : KERNEL_CACHED);
	machine->bpf = bpf_sources_create();
	return machine;
}

void machine_free(struct machine *machine)
{
	if (!machine)
		return;
	bpf_sources_free(machine->bpf);
	kernel_space_free(&machine->kernel);
	user_names_free(&machine->names);
	tasks_free(&machine->tasks);
	mapped_files_free(&machine->files);
	out_free(&machine->source_line);
	free(machine);
}

static void apply_mapping(struct machine *machine, const struct record *record)
{
	const struct mapping mapping = mapping_read(&machine->files, record);
	const u32 mode = record->header->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (mode == PERF_RECORD_MISC_KERNEL)
		kernel_space_map(&machine->kernel, &mapping);
	else if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER)
		mapping_apply(&machine->files, &machine->tasks, &mapping, record->time);
	if (mode == PERF_RECORD_MISC_USER && record->time)
		tasks_revive(&machine->tasks, ((const struct mmap_body *)record->body)->tid);
	if (mode == PERF_RECORD_MISC_USER)
		user_names_take_mapping(&machine->names, &mapping.identity.mapped);
}

static void apply_comm(struct machine *machine, const struct record *record)
{
	const struct comm_body *body = record->body;

	if (record->header->misc & PERF_RECORD_MISC_COMM_EXEC)
		tasks_exec(&machine->tasks, body->pid, record->time);
	tasks_rename(&machine->tasks, body);
}

static void apply_horizon(struct machine *machine, const struct record *record)
{
	const u64 time = load_u64(record->body);
	struct stack_hold hold;

	for (size_t at = sizeof(time); at + sizeof(hold) <= record->body_size; at += sizeof(hold)) {
		memcpy(&hold, record->body + at, sizeof(hold));
		if (hold.is_held)
			tasks_hold_era(&machine->tasks, hold.pid, hold.time);
		else
			history_release(&machine->tasks.history, hold.pid, hold.time);
	}
	history_forget_before(&machine->tasks.history, time);
	history_forget_before(&machine->kernel.history, time);
}

/* So a stack from before then gets no names, rather than wrong ones. */
static void apply_code_since(struct machine *machine, const struct record *record)
{
	struct process *process = tasks_find_process(&machine->tasks, record->pid);

	if (process && record->body_size >= sizeof(u64))
		process->born = load_u64(record->body);
}

/* An exited process keeps its files' symbols loaded. Only a stack in a map can still need them. */
static void apply_checkpoint(struct machine *machine, u64 time)
{
	if (!machine->forgets_exited || machine->tasks.history.enabled ||
	    time < machine->pruned_at + EXITED_KEPT_NS)
		return;
	tasks_forget_exited(&machine->tasks);
	bpf_sources_forget_idle(machine->bpf);
	machine->pruned_at = time;
}

static void apply_private(struct machine *machine, const struct record *record)
{
	if (record->private_kind == PRIVATE_KERNEL_SYMBOLS)
		kernel_space_excerpt(&machine->kernel, record->body, record->body_size);
	else if (record->private_kind == PRIVATE_USER_SYMBOLS)
		user_names_take_symbols(&machine->names, record);
	else if (record->private_kind == PRIVATE_LATE_SYMBOLS)
		user_names_take_late_symbols(&machine->names, record);
	else if (record->private_kind == PRIVATE_FILE)
		mapped_files_learn(&machine->files, record);
	else if (record->private_kind == PRIVATE_MAPPINGS_LOST)
		tasks_forget_mappings(&machine->tasks, record->time);
	else if (record->private_kind == PRIVATE_SUBVOLUME)
		mapped_files_expect(&machine->files, record);
	else if (record->private_kind == PRIVATE_CMDLINE)
		tasks_set_command_line(&machine->tasks, record->pid, record->body,
				       record->body_size);
	else if (record->private_kind == PRIVATE_CODE_SINCE)
		apply_code_since(machine, record);
	else if (record->private_kind == PRIVATE_CHECKPOINT)
		apply_checkpoint(machine, record->time);
	else if (record->private_kind == PRIVATE_STACK_HORIZON && record->body_size >= sizeof(u64))
		apply_horizon(machine, record);
}

void machine_apply(struct machine *machine, const struct record *record)
{
	if (unlikely(!machine->has_started))
		machine_start(machine);
	machine->now = MAX(machine->now, record->time);
	if (!machine->user_only)
		bpf_sources_apply(machine->bpf, record);
	switch (record->header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		apply_mapping(machine, record);
		break;
	case PERF_RECORD_COMM:
		apply_comm(machine, record);
		break;
	case PERF_RECORD_FORK:
		tasks_fork(&machine->tasks, record->body,
			   !(record->header->misc & PERF_RECORD_MISC_FORK_EXEC), record->time);
		break;
	case PERF_RECORD_EXIT:
		tasks_exit(&machine->tasks, ((const struct task_body *)record->body)->tid,
			   record->time);
		break;
	case PERF_RECORD_KSYMBOL:
		kernel_space_ksymbol(&machine->kernel, record->body, record->time);
		break;
	case RECORD_PRIVATE:
		apply_private(machine, record);
		break;
	}
}

void machine_finish(struct machine *machine)
{
	user_names_finish(&machine->names);
	advise_on_runtimes(&machine->names, machine->catalog);
}

struct user_names *machine_user_names(struct machine *machine)
{
	return &machine->names;
}

void machine_forget_frames(struct machine *machine)
{
	frame_cache_clear(&machine->frames);
	memset(machine->named_chains, 0, sizeof(machine->named_chains));
}

bool machine_is_alive(const struct machine *machine, u32 tid)
{
	const struct thread *thread = table_get(&machine->tasks.threads, tid);

	return thread && !thread->exit_number;
}

bool machine_has_forgotten(const struct machine *machine, u64 time)
{
	const u64 overflowed = machine->tasks.history.overflowed;

	return overflowed && (time <= overflowed || time == ANY_TIME);
}

const char *machine_comm(struct machine *machine, u32 pid, u32 tid)
{
	return !pid && !tid ? "swapper" : tasks_comm(&machine->tasks, tid);
}

const char *machine_cmdline(struct machine *machine, u32 pid)
{
	return tasks_command_line(&machine->tasks, pid);
}

struct build_id machine_kernel_build_id(struct machine *machine, const char *dso)
{
	return kernel_space_build_id(&machine->kernel, dso);
}
