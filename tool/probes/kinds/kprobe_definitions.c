#include "probes/kinds/kprobe_definitions.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "kernel/tracefs.h"
#include "probes/probe.h"

#define GROUP "bpftrace_lite"

/* Calls in flight: the kernel's most for one function, and our most for all those of a wildcard. */
#define MAX_ACTIVE 4096
#define MAX_ACTIVE_IN_ALL 262144

static int open_definitions(void)
{
	struct error ignored;
	const int root = tracefs_root(&ignored);

	/* O_TRUNC would remove everyone's. */
	return root < 0 ? -1 : openat(root, "kprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
}

/* The kernel refuses while a definition is in use. */
static void undefine(int file, const char *definition)
{
	dprintf(file, "-:" GROUP "/%s\n", definition);
}

/* A run that was killed leaves its definitions behind, switched off. */
static void remove_unused(int file)
{
	AUTO(out_free) struct out text = { 0 };
	struct error ignored;
	const char *last = "";
	char *rest;

	if (tracefs_read("kprobe_events", &text, &ignored))
		return;
	rest = (char *)out_text(&text);
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *name = strstr(strsep(&line, " "), ":" GROUP "/");

		if (name && strcmp(name, last) != 0) {
			undefine(file, name + strlen(":" GROUP "/"));
			last = name;
		}
	}
}

static size_t define_sites(int file, const site_list *sites, bool on_return, const char *definition)
{
	char kind[16] = "p";
	size_t refused = 0;

	if (on_return)
		snprintf(kind, sizeof(kind), "r%zu",
			 MIN(MAX_ACTIVE, MAX_ACTIVE_IN_ALL / sites->count));
	vec_for_each(site, sites) {
		AUTO_FREE char *place =
			site->where ? xasprintf("%#llx", site->where) : xstrdup(site->name);

		refused += dprintf(file, "%s:" GROUP "/%s %s\n", kind, definition, place) < 0;
	}
	return refused;
}

int kprobe_define(const site_list *sites, bool on_return, char **definition, size_t *refused)
{
	AUTO_CLOSE int file = open_definitions();
	AUTO_FREE char *name = xasprintf("btl_%d_%llx", getpid(), monotonic_ns());
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT };
	struct error ignored;
	int event = -1;

	/* Until its event is open, another run would take a definition for a leftover. */
	if (file < 0 || flock(file, LOCK_EX))
		return -1;
	remove_unused(file);
	*refused = define_sites(file, sites, on_return, name);
	if (*refused == sites->count)
		return -1;
	if (!tracefs_event_id(GROUP, name, &attr.config, &ignored))
		event = probe_event_open(&attr, -1);
	if (event < 0)
		undefine(file, name);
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
	AUTO_CLOSE int file = open_definitions();

	if (file >= 0)
		undefine(file, definition);
}
