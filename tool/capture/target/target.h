/* Whom and where a run traces. */
#pragma once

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
	u32_list pids;
	u32_list tids; /* their threads, as of the last target_list_threads() */
	VEC(int) pidfds;
	const char *cgroup_path;
	int cgroup_fd;

	u32_list online_cpus;
	const u32_list *chosen_cpus; /* -C; empty for all */
	u32 cpu_slots;		     /* the highest possible CPU id, plus one */
};

/* Forks the command, if there is one. target_close() copes with a failure. */
int target_open(struct target *target, const struct target_options *options, bool command_to_stderr,
		struct error *err);
void target_close(struct target *target);

/* Returns whether a thread has appeared since the last call. */
bool target_list_threads(struct target *target);

static inline bool target_is_tasks(const struct target *target)
{
	return target->kind == TARGET_COMMAND || target->kind == TARGET_PIDS;
}

bool target_has_cpu(const struct target *target, u32 cpu);

/* Whether the command, or else every process of -p, has exited. */
bool target_ended(struct target *target);

void target_describe(const struct target *target, struct out *out);

/* Appends the numbers that name entries of a folder of /proc. */
void list_numbered(const char *folder, u32_list *numbers);
