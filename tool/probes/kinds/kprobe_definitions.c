#include "probes/kinds/kprobe_definitions.h"

#include <linux/perf_event.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/events/dynamic_events.h"
#include "kernel/tracefs.h"
#include "probes/probe.h"

/* A kretprobe's maxactive: the kernel's limit for one function, and ours for a whole wildcard. */
#define MAX_ACTIVE 4096
#define MAX_ACTIVE_IN_ALL 262144

static size_t define_sites(int file, const site_list *sites, bool on_return, const char *definition)
{
	char kind[16] = "p";
	size_t refused = 0;

	if (on_return)
		snprintf(kind, sizeof(kind), "r%zu",
			 MIN(MAX_ACTIVE, MAX_ACTIVE_IN_ALL / sites->count));
	vec_for_each(site, sites) {
		/* To the kernel all addresses are one place, unless the arguments differ too. */
		AUTO_FREE char *place =
			site->where ? xasprintf("%#llx n=\\%td", site->where, site - sites->items) :
				      xstrdup(site->name);

		refused +=
			dprintf(file, "%s:" DYNAMIC_GROUP "/%s %s\n", kind, definition, place) < 0;
	}
	return refused;
}

int kprobe_define(const site_list *sites, bool on_return, char **definition, size_t *refused)
{
	const int file = dynamic_events_file(DYNAMIC_KPROBES);
	AUTO_FREE char *name = dynamic_event_name();
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT };
	struct error ignored;
	int event = -1;

	if (file < 0)
		return -1;
	*refused = define_sites(file, sites, on_return, name);
	if (*refused == sites->count)
		return -1;
	if (!tracefs_event_id(DYNAMIC_GROUP, name, &attr.config, &ignored))
		event = probe_event_open(&attr, -1);
	if (event < 0)
		kprobe_undefine(name);
	else
		*definition = TAKE(name);
	return event;
}

s64 kprobe_definition_misses(const char *definition)
{
	AUTO(out_free) struct out text = { 0 };
	AUTO_FREE char *word = xasprintf(" %s ", definition);
	struct error ignored;
	s64 total = 0;

	if (tracefs_read("kprobe_profile", &text, &ignored))
		return -1;
	/* A line for each site: name, hits, misses. */
	for (char *at = (char *)out_text(&text); (at = strstr(at, word));) {
		(void)strtoull(at + strlen(word), &at, 10);
		total += strtoll(at, &at, 10);
	}
	return total;
}

void kprobe_undefine(const char *definition)
{
	dynamic_event_remove(DYNAMIC_KPROBES, definition);
}
