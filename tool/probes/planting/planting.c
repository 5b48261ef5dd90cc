#include "probes/planting/planting.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "kernel/features.h"
#include "kernel/privileges.h"
#include "probes/planting/inherited.h"
#include "probes/planting/janitor.h"
#include "probes/planting/per_process.h"

/* The kernel's time to define uprobes grows with the square of their number: 1.5 s for these. */
#define MAX_SITES_INHERITED 10000

#define MAX_LIST_SIZE (64 << 20)

struct planting {
	struct planting_options options;

	definition_list definitions;
	struct janitor janitor;
	struct inherited *inherited;
	struct follower *inherited_follower;

	/* For the sets that cannot be defined in tracefs. */
	struct per_process *per_process;
	struct follower *per_process_follower;
};

struct planting *planting_create(const struct planting_options *options)
{
	struct planting *planting = NEW(struct planting);

	planting->options = *options;
	return planting;
}

bool planting_can_inherit(size_t sites)
{
	return sites <= MAX_SITES_INHERITED && kernel_has(FEATURE_UPROBE_DEFINITIONS);
}

size_t planting_add(struct planting *planting, const struct breakpoint_set *set)
{
	if (!set->breakpoints.count)
		return 0;
	if (!set->multi && kernel_has(FEATURE_UPROBE_DEFINITIONS))
		return definitions_add(&planting->definitions, set);
	if (!planting->per_process)
		planting->per_process = per_process_create();
	return per_process_add(planting->per_process, set) ? set->breakpoints.count : 0;
}

static struct follower *create_follower(const struct planting *planting, bool exits,
					struct error *err)
{
	const struct follower_options options = {
		.control_map = planting->options.control_map,
		.only_pid = planting->options.only_pid,
		.cgroup_moves = planting->options.cgroup >= 0,
		.exits = exits,
	};

	return follower_create(&options, err);
}

static int start_inherited(struct planting *planting, struct error *err)
{
	if (janitor_start(&planting->janitor, &planting->definitions, err))
		return -1;
	planting->inherited_follower = create_follower(planting, false, err);
	if (!planting->inherited_follower)
		return -1;
	planting->inherited = inherited_create(
		&planting->definitions, planting->inherited_follower, planting->janitor.pid,
		planting->options.only_pid || planting->options.no_inherit);
	return inherited_start(planting->inherited, planting->options.before_exec, err);
}

static int start_per_process(struct planting *planting, struct error *err)
{
	planting->per_process_follower = create_follower(planting, true, err);
	if (!planting->per_process_follower)
		return -1;
	return per_process_start(planting->per_process, planting->per_process_follower, err);
}

/* Tasks outside our pid namespace, which cgroup.threads shows as 0. */
static bool has_foreign_tasks(int cgroup)
{
	AUTO(out_free) struct out threads = {};
	struct dirent **entries = NULL;
	const int count = scandirat(cgroup, ".", &entries, NULL, NULL);
	bool found;

	out_string(&threads, "\n");
	read_file(cgroup, "cgroup.threads", MAX_LIST_SIZE, &threads);
	found = strstr(out_text(&threads), "\n0\n");
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (entries[i]->d_type == DT_DIR && strcmp(name, ".") != 0 &&
		    strcmp(name, "..") != 0) {
			AUTO_CLOSE int below = openat(cgroup, name, O_RDONLY | O_CLOEXEC);

			found = found || (below >= 0 && has_foreign_tasks(below));
		}
		free(entries[i]);
	}
	free(entries);
	return found;
}

int planting_start(struct planting *planting, struct error *err)
{
	if (!planting || !(planting->definitions.count || planting->per_process))
		return 0;
	if (planting->options.cgroup >= 0 && !in_initial_pid_namespace() &&
	    has_foreign_tasks(planting->options.cgroup)) {
		fail(err,
		     "cannot put uprobes in the cgroup: it has tasks outside our pid namespace");
		return error_hint(err,
				  "run in the host's pid namespace, as docker run --pid=host does");
	}
	if (planting->definitions.count && start_inherited(planting, err))
		return -1;
	return planting->per_process ? start_per_process(planting, err) : 0;
}

static const char *inherited_remedy(const struct planting *planting)
{
	if (planting->options.cgroup >= 0 || kernel_has(FEATURE_UNSWAPPED_INHERIT))
		return "";
	return "from Linux 6.12 children keep their probes";
}

static const char *per_process_remedy(void)
{
	if (kernel_has(FEATURE_UPROBE_DEFINITIONS))
		return "children inherit the probes of a narrower wildcard";
	return "children inherit their probes where tracefs is writable";
}

void planting_report(struct planting *planting, struct order *order, u64 time)
{
	if (planting && planting->inherited_follower)
		follower_report(planting->inherited_follower, inherited_remedy(planting), order,
				time);
	if (planting && planting->per_process_follower)
		follower_report(planting->per_process_follower, per_process_remedy(), order, time);
}

void planting_stop(struct planting *planting, struct order *order, u64 time)
{
	if (planting && planting->inherited_follower)
		follower_halt(planting->inherited_follower);
	if (planting && planting->per_process_follower)
		follower_halt(planting->per_process_follower);
	planting_report(planting, order, time);
}

void planting_close(struct planting *planting)
{
	u32_list events = {};
	size_t processes = 0;

	if (!planting)
		return;
	follower_free(planting->per_process_follower);
	per_process_free(planting->per_process);
	if (planting->inherited) {
		processes = inherited_count_processes(planting->inherited);
		inherited_free(planting->inherited, &events);
	}
	follower_free(planting->inherited_follower);
	janitor_finish(&planting->janitor, &planting->definitions, &events, processes);
	vec_free(&events);
	free(planting);
}
