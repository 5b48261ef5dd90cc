/* Whom and where a run traces. */
#pragma once

#include <linux/types.h>

#include <bpftrace-lite/abi.h>

#include "../../../progs/target.h"
#include "base/containers/out.h"
#include "capture/options.h"
#include "capture/target/child.h"

enum target_kind {
	TARGET_SYSTEM,
	TARGET_COMMAND,
	TARGET_PIDS,
	TARGET_CGROUP,
};

struct target {
	enum target_kind kind;
	struct child child; /* with -a, -p or --cgroup it only ends the run */
	u32_list pids;	    /* COMMAND's, or those that -p names */
	u32_list family;    /* those first, then the descendants that they had at the start */
	u32_list tids;	    /* as of the last family_list_threads() */
	bool no_inherit;
	VEC(int) pidfds; /* for --cgroup, a watch that its removal makes readable */
	const char *cgroup_path;
	int cgroup_fd;

	/* For COMMAND and -p, control_open() sets these. */
	const volatile u64 *members; /* a bit for each process, dead ones too */
	const volatile struct target_state *state;
	int sample_filter; /* a program that keeps a whole CPU's event to the target, or -1 */

	u32_list online_cpus;
	const u32_list *chosen_cpus; /* -C; empty for all */
	u32 cpu_slots;		     /* the highest possible CPU id, plus one */
};

/* Forks the command, if there is one. target_close() copes with a failure. */
int target_open(struct target *target, const struct target_options *options, bool command_to_stderr,
		struct error *err);
void target_close(struct target *target);

static inline bool target_is_tasks(const struct target *target)
{
	return target->kind == TARGET_COMMAND || target->kind == TARGET_PIDS;
}

/* Only with target->members. */
static inline bool target_has_process(const struct target *target, u32 pid)
{
	return pid < BTL_MAX_PIDS && target->members[pid / 64] >> pid % 64 & 1;
}

/* COMMAND joins late in its exec, when its name and first mappings are out already. */
static inline bool target_has_or_awaits(const struct target *target, u32 pid)
{
	return target_has_process(target, pid) ||
	       (target->kind == TARGET_COMMAND && pid == (u32)target->child.pid);
}

bool target_has_cpu(const struct target *target, u32 cpu);

/* Whether the command, or else every process of -p, has exited or the cgroup is gone. */
bool target_ended(struct target *target);

void target_describe(const struct target *target, struct out *out);

/* Whether /proc shows the ids of our pid namespace. */
bool proc_is_ours(void);

/* Appends the numbers that name entries of a folder of /proc. */
void list_numbered(const char *folder, u32_list *numbers);
