#include "timeline/machine/state.h"

#include <sys/utsname.h>
#include <time.h>

#include "records/schema/schema.h"

static bool is_monotonic(const struct catalog *catalog)
{
	return catalog->events.count && catalog->events.items[0]->attr.use_clockid &&
	       catalog->events.items[0]->attr.clockid == CLOCK_MONOTONIC;
}

/* A key is named at the end of its interval, when its process may have gone. */
static bool names_the_past(const struct catalog *catalog)
{
	vec_for_each(schema, &catalog->schemas)
		if (catalog->has_aggregates && (*schema)->has_symbols)
			return true;
	return catalog->has_stack_aggregates;
}

void machine_start(struct machine *machine)
{
	const struct catalog *catalog = machine->catalog;
	struct file_sources *sources = &machine->files.dsos.sources;
	struct utsname running = {};

	uname(&running);
	machine->has_started = true;
	machine->arch = unwind_arch_named(catalog->arch ? catalog->arch : running.machine);
	machine->tasks.history.enabled = names_the_past(catalog);
	machine->kernel.history.enabled = catalog->has_stack_aggregates;
	sources->live = catalog->live;
	sources->check_inodes = !catalog->trusts_paths;
	sources->same_release =
		catalog->live || (catalog->release && !strcmp(catalog->release, running.release));
	sources->is_monotonic = catalog->live || is_monotonic(catalog);
	if (!machine->user_only &&
	    (catalog->live || (catalog->lacks_kernel_symbols && sources->same_release)))
		running_kernel_prefetch(machine->kernel.running, catalog);
}
