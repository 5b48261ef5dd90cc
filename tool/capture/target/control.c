#include "capture/target/control.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "../../../progs/target.h"
#include "base/alloc.h"
#include "base/embed.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "kernel/privileges.h"
#include "script/script.h"

#define ROOT_CGROUP_ID 1

EMBED_PROG(target);

static int bpf_failed(const char *what, struct error *err)
{
	fail_errno(err, "cannot %s", what);
	if (err->code == EPERM || err->code == EACCES)
		return explain_denial(err);
	return error_hint(err, "`bpftrace-lite check` shows what this kernel lacks");
}

static int create_maps(struct control *control, struct error *err)
{
	LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);
	void *block;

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
	block = mmap(NULL, sizeof(struct btl_control), PROT_READ | PROT_WRITE, MAP_SHARED,
		     control->control_map, 0);
	if (block == MAP_FAILED)
		return bpf_failed("map a BPF array", err);
	control->block = block;
	return 0;
}

static struct bpf_program *program_named(const struct control *control, const char *name)
{
	return bpf_object__find_program_by_name(control->tracker, name);
}

/* Loads just the programs that this run needs, if any. */
static int load_tracker(struct control *control, const struct target *target, bool wakeups,
			struct error *err)
{
	const struct {
		const char *name;
		bool needed;
	} programs[] = {
		{ BTL_STRING(TARGET_FORK_PROGRAM), target_is_tasks(target) },
		{ BTL_STRING(TARGET_EXEC_PROGRAM), target->kind == TARGET_COMMAND },
		{ BTL_STRING(TARGET_WAKEUP_PROGRAM), wakeups },
		{ BTL_STRING(TARGET_LIST_PIDS_PROGRAM), !in_initial_pid_namespace() },
		{ BTL_STRING(TARGET_FIND_CGROUP_PROGRAM), target->kind == TARGET_CGROUP },
	};
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = BTL_PREFIX "target");
	struct bpf_object *object;

	if (target->kind == TARGET_SYSTEM && in_initial_pid_namespace() && !wakeups)
		return 0;
	control->tracker = object =
		bpf_object__open_mem(target_prog, EMBEDDED_SIZE(target_prog), &options);
	if (!object)
		return bpf_failed("open the programs that follow the target", err);
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		bpf_program__set_autoload(program_named(control, programs[i].name),
					  programs[i].needed);
	control->wakeups = bpf_object__find_map_by_name(object, BTL_STRING(TARGET_WAKEUPS_MAP));
	bpf_map__set_max_entries(control->wakeups, target->cpu_slots);
	if (bpf_map__reuse_fd(bpf_object__find_map_by_name(object, BTL_STRING(BTL_CONTROL_MAP)),
			      control->control_map) ||
	    bpf_map__reuse_fd(bpf_object__find_map_by_name(object, BTL_STRING(BTL_FAILURES_MAP)),
			      control->failures_map))
		return bpf_failed("share a BPF map", err);
	if (object_load(object, "the programs that follow the target", err))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(control->links); i++) {
		if (!programs[i].needed)
			continue;
		control->links[i] = bpf_program__attach(program_named(control, programs[i].name));
		if (!control->links[i])
			return bpf_failed("attach the programs that follow the target", err);
	}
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

/* Its global id is 0 if the process has gone. */
static struct pid_pair find_pid(const struct out *pairs, u32 pid)
{
	const struct pid_pair *pair = (const struct pid_pair *)pairs->data;

	for (size_t i = 0; i < pairs->size / sizeof(*pair); i++)
		if (pair[i].local == pid)
			return pair[i];
	return (struct pid_pair){ .global = pairs->size ? 0 : pid };
}

static void set_bit(u64 *bits, u32 bit)
{
	__atomic_fetch_or(&bits[bit / 64], 1ULL << bit % 64, __ATOMIC_SEQ_CST);
}

static int name_tasks(struct control *control, const struct target *target, struct error *err)
{
	struct btl_control *block = control->block;
	AUTO(out_free) struct out pairs = {};

	if (!in_initial_pid_namespace() && list_pids(control, &pairs, err))
		return -1;
	block->pid_namespace = pid_namespace();
	block->pid_namespace_level = find_pid(&pairs, getpid()).level;
	block->self_pid = find_pid(&pairs, getpid()).global;
	if (target_is_tasks(target))
		block->filter |= BTL_BY_PID;
	vec_for_each(pid, &target->pids) {
		const u32 global = find_pid(&pairs, *pid).global;

		if (target->kind == TARGET_COMMAND)
			block->exec_pid = global;
		else if (global)
			set_bit(block->pids, global);
	}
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

int control_open(struct control *control, const struct target *target,
		 const struct capture_options *options, struct error *err)
{
	if (create_maps(control, err) || load_tracker(control, target, options->off_cpu, err))
		return -1;
	control->block->filter = BTL_STOPPED | (target->chosen_cpus->count ? BTL_BY_CPU : 0);
	control->block->include_self = options->target.include_self;
	vec_for_each(cpu, target->chosen_cpus)
		set_bit(control->block->cpus, *cpu);
	if (name_tasks(control, target, err))
		return -1;
	return target->kind == TARGET_CGROUP ? name_cgroup(control, target, err) : 0;
}

void control_start(struct control *control)
{
	if (control->block && !control->block->exit_requested)
		__atomic_fetch_and(&control->block->filter, ~BTL_STOPPED, __ATOMIC_SEQ_CST);
}

void control_close(struct control *control)
{
	for (size_t i = 0; i < ARRAY_SIZE(control->links); i++)
		bpf_link__destroy(control->links[i]);
	bpf_object__close(control->tracker);
	if (control->block)
		munmap(control->block, sizeof(*control->block));
	guard_close(&control->control_map);
	guard_close(&control->failures_map);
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
