#include "capture/target/control.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "../../../progs/task_hook.h"
#include "../../../progs/scheduler_abi.h"
#include "base/alloc.h"
#include "base/embed.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "capture/target/family.h"
#include "kernel/btf.h"
#include "kernel/features.h"
#include "kernel/privileges.h"
#include "script/background.h"
#include "script/script.h"

#define ROOT_CGROUP_ID 1
#define PID_SET_SIZE (BTL_MAX_PIDS / 8)

/* A descendant that is not marked yet may fork meanwhile, so marking goes in rounds. */
#define MAX_ROUNDS 16

EMBED_PROG(target);

static int bpf_failed(const char *what, struct error *err)
{
	fail_errno(err, "cannot %s", what);
	if (err->code == EPERM || err->code == EACCES)
		explain_denial(err);
	else
		error_hint(err, "`bpftrace-lite check` shows what this kernel lacks");
	return -1;
}

static void *map_array(int map, size_t size, struct error *err)
{
	void *values = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);

	if (values != MAP_FAILED)
		return values;
	bpf_failed("map a BPF array", err);
	return NULL;
}

static int create_maps(struct control *control, struct error *err)
{
	LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);

	control->control_map =
		bpf_map_create(BPF_MAP_TYPE_ARRAY, BTL_STRING(BTL_CONTROL_MAP), sizeof(u32),
			       sizeof(struct btl_control), 1, &mappable);
	if (control->control_map < 0)
		return bpf_failed("create a BPF map", err);
	control->failures_map =
		bpf_map_create(BPF_MAP_TYPE_PERCPU_ARRAY, BTL_STRING(BTL_FAILURES_MAP), sizeof(u32),
			       sizeof(u64), BTL_FAILURE_SLOTS, NULL);
	if (control->failures_map < 0)
		return bpf_failed("create a BPF map", err);
	control->block = map_array(control->control_map, sizeof(struct btl_control), err);
	return control->block ? 0 : -1;
}

static struct bpf_program *program_named(const struct control *control, const char *name)
{
	return bpf_object__find_program_by_name(control->tracker, name);
}

static struct bpf_map *map_named(const struct control *control, const char *name)
{
	return bpf_object__find_map_by_name(control->tracker, name);
}

bool control_can_filter_events(void)
{
	return may_trace() && !access(KERNEL_BTF_PATH, R_OK) &&
	       kernel_has(FEATURE_CPU_WIDE_EVENTS) && kernel_has(FEATURE_BASELINE);
}

bool control_filters_events(const struct target *target)
{
	return target_is_tasks(target) && control_can_filter_events();
}

static int map_tracker_arrays(struct control *control, bool local_pids, struct error *err)
{
	control->state = map_array(bpf_map__fd(map_named(control, BTL_STRING(TARGET_STATE_MAP))),
				   sizeof(*control->state), err);
	if (!control->state || !local_pids)
		return control->state ? 0 : -1;
	control->local_pids =
		map_array(bpf_map__fd(map_named(control, BTL_STRING(TARGET_LOCAL_PIDS_MAP))),
			  PID_SET_SIZE, err);
	return control->local_pids ? 0 : -1;
}

static bool has_local_pids(const struct target *target)
{
	return target_is_tasks(target) && !in_initial_pid_namespace();
}

/* Starts to load just the programs that this run needs. */
static int load_tracker(struct control *control, const struct target *target,
			const struct capture_options *options, struct error *err)
{
	const bool tasks = target_is_tasks(target);
	const struct {
		const char *name;
		bool needed;
	} programs[] = {
		{ BTL_STRING(TARGET_FORK_PROGRAM), tasks },
		{ BTL_STRING(TARGET_FORK_PROGRAM) TASK_HOOK_SPARE_SUFFIX, tasks },
		{ BTL_STRING(TARGET_EXEC_PROGRAM), true },
		{ BTL_STRING(TARGET_EXEC_PROGRAM) TASK_HOOK_SPARE_SUFFIX, true },
		{ BTL_STRING(SCHEDULER_WAKING_PROGRAM), options->off_cpu },
		{ BTL_STRING(SCHEDULER_WAKEUP_PROGRAM), options->off_cpu },
		{ BTL_STRING(SCHEDULER_BIRTH_PROGRAM), options->off_cpu },
		{ BTL_STRING(SCHEDULER_SWITCH_PROGRAM), options->off_cpu },
		/* The rest are no hooks. */
		{ BTL_STRING(TARGET_FILTER_PROGRAM), control_filters_events(target) },
		{ BTL_STRING(TARGET_LIST_PIDS_PROGRAM), !in_initial_pid_namespace() },
		{ BTL_STRING(TARGET_FIND_CGROUP_PROGRAM), target->kind == TARGET_CGROUP },
	};

	control->tracker =
		object_open(target_prog, EMBEDDED_SIZE(target_prog), BTL_PREFIX "target");
	if (!control->tracker)
		return bpf_failed("open the programs that follow the target", err);
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		struct bpf_program *program = program_named(control, programs[i].name);

		bpf_program__set_autoload(program, programs[i].needed);
		if (i < ARRAY_SIZE(control->hooks) && programs[i].needed)
			control->hooks[i] = program;
	}
	control->scheduler = map_named(control, BTL_STRING(SCHEDULER_OUTPUT_MAP));
	control->bare_tasks = map_named(control, BTL_STRING(TARGET_BARE_TASKS_MAP));
	control->bell = map_named(control, BTL_STRING(TARGET_BELL_MAP));
	bpf_map__set_max_entries(control->scheduler, SCHEDULER_ROWS * target->cpu_slots);
	bpf_map__set_initial_value(map_named(control, SCHEDULER_CPU_SLOTS_SECTION),
				   &target->cpu_slots, sizeof(target->cpu_slots));
	if (options->off_cpu)
		bpf_map__set_max_entries(map_named(control, BTL_STRING(SCHEDULER_QUEUED_MAP)),
					 SCHEDULER_QUEUED_SLOTS);
	if (has_local_pids(target))
		bpf_map__set_max_entries(map_named(control, BTL_STRING(TARGET_LOCAL_PIDS_MAP)),
					 PID_SET_SIZE / sizeof(u64));
	if (bpf_map__reuse_fd(map_named(control, BTL_STRING(BTL_CONTROL_MAP)),
			      control->control_map) ||
	    bpf_map__reuse_fd(map_named(control, BTL_STRING(BTL_FAILURES_MAP)),
			      control->failures_map))
		return bpf_failed("share a BPF map", err);
	control->loading =
		background_load_start(control->tracker, "the programs that follow the target");
	return 0;
}

/* Does nothing if that is done, or if there is no tracker. */
static int attach_tracker(struct control *control, struct target *target, struct error *err)
{
	if (!control->loading)
		return 0;
	if (background_load_finish(TAKE(control->loading), err) ||
	    map_tracker_arrays(control, has_local_pids(target), err))
		return -1;
	control->state->no_inherit = target->no_inherit;
	control->state->exec_time = target->kind == TARGET_COMMAND ? UINT64_MAX : 0;
	for (size_t i = 0; i < ARRAY_SIZE(control->links); i++) {
		if (!control->hooks[i])
			continue;
		control->links[i] = bpf_program__attach(control->hooks[i]);
		if (!control->links[i])
			return bpf_failed("attach the programs that follow the target", err);
	}
	target->state = control->state;
	target->sample_filter =
		MAX(bpf_program__fd(program_named(control, BTL_STRING(TARGET_FILTER_PROGRAM))), -1);
	return 0;
}

/* BPF sees the initial namespace's pids. Fills `pairs` with those and with ours. */
static int list_pids(const struct control *control, struct out *pairs, struct error *err)
{
	struct bpf_link *link = bpf_program__attach_iter(
		program_named(control, BTL_STRING(TARGET_LIST_PIDS_PROGRAM)), NULL);
	AUTO_CLOSE int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	int result = 0;

	if (fd < 0 || read_fd(fd, (size_t)BTL_MAX_PIDS * sizeof(struct pid_pair), pairs))
		result = bpf_failed("learn this pid namespace's ids", err);
	bpf_link__destroy(link);
	return result;
}

static int compare_with_local(const void *pid, const void *pair)
{
	return COMPARE(*(const u32 *)pid, ((const struct pid_pair *)pair)->local);
}

/* The iterator goes by our ids, in order. The global id is 0 if the process has gone. */
static struct pid_pair find_pid(const struct out *pairs, u32 pid)
{
	const struct pid_pair *pair;

	if (!pairs->size)
		return (struct pid_pair){ .global = pid };
	pair = bsearch(&pid, pairs->data, pairs->size / sizeof(*pair), sizeof(*pair),
		       compare_with_local);
	return pair ? *pair : (struct pid_pair){};
}

static void set_bit(u64 *bits, u32 bit)
{
	__atomic_fetch_or(&bits[bit / 64], 1ULL << bit % 64, __ATOMIC_SEQ_CST);
}

/* Returns how many were new. */
static int mark_family(struct control *control, const struct target *target, struct error *err)
{
	AUTO(out_free) struct out pairs = {};
	int marked = 0;

	if (control->local_pids && list_pids(control, &pairs, err))
		return -1;
	vec_for_each(pid, &target->family) {
		const u32 global =
			target_has_process(target, *pid) ? 0 : find_pid(&pairs, *pid).global;

		if (!global)
			continue;
		set_bit(control->block->pids, global);
		if (control->local_pids)
			set_bit(control->local_pids, *pid);
		marked++;
	}
	return marked;
}

static int name_processes(struct control *control, struct target *target, struct error *err)
{
	int marked = mark_family(control, target, err);

	for (int round = 0; marked > 0 && !target->no_inherit; round++) {
		if (round == MAX_ROUNDS) {
			fail(err,
			     "-p: the target's descendants fork faster than they can be found");
			return error_hint(err, "trace their cgroup with --cgroup");
		}
		family_find(target);
		marked = mark_family(control, target, err);
	}
	return MIN(marked, 0);
}

static int name_tasks(struct control *control, struct target *target, struct error *err)
{
	struct btl_control *block = control->block;
	AUTO(out_free) struct out pairs = {};

	if (!in_initial_pid_namespace() && list_pids(control, &pairs, err))
		return -1;
	block->pid_namespace = pid_namespace();
	block->pid_namespace_level = find_pid(&pairs, getpid()).level;
	block->self_pid = find_pid(&pairs, getpid()).global;
	if (!target_is_tasks(target))
		return 0;
	block->filter |= BTL_BY_PID;
	target->members = control->local_pids ?: block->pids;
	if (target->kind == TARGET_COMMAND)
		block->exec_pid = find_pid(&pairs, target->child.pid).global;
	return 0;
}

/*
 * The cgroup's depth below the root of its mount. Sets *top to that root's id, which is its inode.
 */
static u32 depth_in_mount(int cgroup_fd, const struct stat *cgroup, u64 *top)
{
	AUTO(out_free) struct out path = {};
	struct stat above;
	u32 depth = 0;

	for (*top = cgroup->st_ino;; *top = above.st_ino, depth++) {
		out_string(&path, "../");
		if (fstatat(cgroup_fd, out_text(&path), &above, 0) ||
		    above.st_dev != cgroup->st_dev || above.st_ino == *top)
			return depth;
	}
}

static int name_cgroup(struct control *control, const struct target *target, struct error *err)
{
	struct btl_control *block = control->block;
	struct stat cgroup;
	u64 top;
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &top, .ctx_size_in = sizeof(top));

	if (fstat(target->cgroup_fd, &cgroup))
		return fail_errno(err, "cannot look at the cgroup %s", target->cgroup_path);
	block->filter |= BTL_BY_CGROUP;
	block->cgroup_id = cgroup.st_ino;
	block->cgroup_level = depth_in_mount(target->cgroup_fd, &cgroup, &top);
	if (top == ROOT_CGROUP_ID)
		return 0;
	/* In a container the mount starts further down, at one of our own ancestors. */
	if (bpf_prog_test_run_opts(
		    bpf_program__fd(program_named(control, BTL_STRING(TARGET_FIND_CGROUP_PROGRAM))),
		    &run) ||
	    (int)run.retval < 0) {
		fail(err, "cannot tell where %s lies in the cgroup tree", target->cgroup_path);
		return error_hint(err, "name it through a mount of the whole tree");
	}
	block->cgroup_level += run.retval;
	return 0;
}

int control_begin(struct control *control, struct target *target,
		  const struct capture_options *options, struct error *err)
{
	/* Its programs tell the ids here and the cgroup's level, and scripts share its outputs. */
	const bool needs_tracker_now =
		!in_initial_pid_namespace() || target->kind == TARGET_CGROUP || options->off_cpu;
	const bool needs_tracker = needs_tracker_now || target_is_tasks(target);

	if (create_maps(control, err) ||
	    (needs_tracker && load_tracker(control, target, options, err)) ||
	    (needs_tracker_now && attach_tracker(control, target, err)))
		return -1;
	control->block->filter = BTL_STOPPED | (target->chosen_cpus->count ? BTL_BY_CPU : 0);
	control->block->include_self = options->target.include_self;
	vec_for_each(cpu, target->chosen_cpus)
		set_bit(control->block->cpus, *cpu);
	if (name_tasks(control, target, err))
		return -1;
	return target->kind == TARGET_CGROUP ? name_cgroup(control, target, err) : 0;
}

int control_finish(struct control *control, struct target *target, struct error *err)
{
	if (attach_tracker(control, target, err))
		return -1;
	return target->kind == TARGET_PIDS ? name_processes(control, target, err) : 0;
}

int control_open(struct control *control, struct target *target,
		 const struct capture_options *options, struct error *err)
{
	return control_begin(control, target, options, err) ?: control_finish(control, target, err);
}

int control_watch_execs(struct control *control, struct target *target,
			const struct capture_options *options, struct error *err)
{
	if ((!control->block && control_open(control, target, options, err)) ||
	    (!control->tracker && load_tracker(control, target, options, err)))
		return -1;
	return attach_tracker(control, target, err);
}

void control_start(struct control *control)
{
	if (control->block && !control->block->exit_requested)
		__atomic_fetch_and(&control->block->filter, ~BTL_STOPPED, __ATOMIC_SEQ_CST);
}

void control_close(struct control *control)
{
	if (control->loading)
		background_load_finish(control->loading, &(struct error){});
	/* The kernel waits if a tracepoint's first program leaves before its second. */
	for (size_t i = ARRAY_SIZE(control->links); i--;)
		bpf_link__destroy(control->links[i]);
	bpf_object__close(control->tracker);
	if (control->block)
		munmap(control->block, sizeof(*control->block));
	if (control->state)
		munmap(control->state, sizeof(*control->state));
	if (control->local_pids)
		munmap(control->local_pids, PID_SET_SIZE);
	guard_close(&control->control_map);
	guard_close(&control->failures_map);
	*control = CONTROL_CLOSED;
}

u64 control_failures(const struct control *control, u32 error)
{
	const int cpus = MAX(libbpf_num_possible_cpus(), 1);
	AUTO_FREE u64 *counts = xcalloc(cpus, sizeof(*counts));
	u64 sum = 0;

	bpf_map_lookup_elem(control->failures_map, &error, counts);
	for (int cpu = 0; cpu < cpus; cpu++)
		sum += counts[cpu];
	return sum;
}
