#include "kernel/events/event_names.h"

#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "kernel/events/perf_event.h"
#include "kernel/events/pmu.h"
#include "kernel/tracefs.h"
#include "records/generic_events.h"

static const struct {
	const char *name, *alias;
} aliases[] = {
	{ "cycles", "cpu-cycles" },
	{ "branches", "branch-instructions" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend" },
	{ "stalled-cycles-backend", "idle-cycles-backend" },
	{ "page-faults", "faults" },
	{ "context-switches", "cs" },
	{ "cpu-migrations", "migrations" },
};

/* Visits every named event but tracepoints, whether or not this machine can open it. */
struct walk {
	void (*visit)(const char *name, const char *group, const struct perf_event_attr *attr,
		      void *context);
	void *context;
	bool aliases; /* also visit aliases, and name a PMU's events without the PMU */
};

static void walk_pmu_event(const char *pmu, const char *event, void *context)
{
	AUTO_FREE char *name = xasprintf("%s/%s/", pmu, event);
	const struct walk *walk = context;
	struct perf_event_attr attr = {};
	struct error ignored;

	if (pmu_apply_terms(pmu, event, &attr, &ignored) == 0)
		walk->visit(walk->aliases ? event : name, "PMU", &attr, walk->context);
}

static void walk_generic_events(const struct walk *walk, u32 type, const char *group)
{
	struct perf_event_attr attr = { .type = type };

	for (const char *name; (name = generic_event_name(type, attr.config)); attr.config++) {
		/* These two count nothing. */
		if (!strcmp(name, "dummy") || !strcmp(name, "bpf-output"))
			continue;
		walk->visit(name, group, &attr, walk->context);
		for (size_t i = 0; walk->aliases && i < ARRAY_SIZE(aliases); i++)
			if (!strcmp(name, aliases[i].name))
				walk->visit(aliases[i].alias, group, &attr, walk->context);
	}
}

static void walk_events(struct walk walk)
{
	walk_generic_events(&walk, PERF_TYPE_HARDWARE, "hardware");
	walk_generic_events(&walk, PERF_TYPE_SOFTWARE, "software");
	for (u32 cache = 0; cache < PERF_COUNT_HW_CACHE_MAX; cache++) {
		for (u32 access = 0; access < PERF_COUNT_HW_CACHE_OP_MAX * 2; access++) {
			const struct perf_event_attr attr = {
				.type = PERF_TYPE_HW_CACHE,
				.config = cache | access / 2 << 8 | access % 2 << 16,
			};
			AUTO(out_free) struct out name = {};

			if (cache_event_name(&name, attr.config))
				walk.visit(out_text(&name), "cache", &attr, walk.context);
		}
	}
	pmu_each_event(walk_pmu_event, &walk);
}

struct search {
	struct suggestions near;
	struct perf_event_attr *attr;
	bool found;
};

static void match_name(const char *name, const char *group, const struct perf_event_attr *attr,
		       void *context)
{
	struct search *search = context;

	(void)group;
	suggest_offer(&search->near, name);
	if (!search->found && strcasecmp(name, search->near.typed) == 0) {
		*search->attr = *attr;
		search->found = true;
	}
}

static bool parse_raw(const char *name, struct perf_event_attr *attr)
{
	const char *digits = name + (strncmp(name, "r0x", 3) == 0 ? 3 : 1);
	const size_t count = name[0] == 'r' ? strspn(digits, "0123456789abcdefABCDEF") : 0;

	if (!count || count > 16 || digits[count])
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = strtoull(digits, NULL, 16);
	return true;
}

static int parse_plain(const char *name, struct perf_event_attr *attr, struct error *err)
{
	struct search search = { .near.typed = name, .attr = attr };

	walk_events((struct walk){ match_name, &search, true });
	if (search.found || parse_raw(name, attr))
		return 0;
	fail(err, "unknown event '%s'", name);
	suggest_hint(&search.near, err);
	return error_hint(err,
			  "`bpftrace-lite list` shows the events; a tracepoint is SYSTEM:NAME");
}

static bool are_modifiers(const char *text)
{
	return !text[strspn(text, "ukhpPGHID")];
}

static int apply_modifiers(const char *letters, struct perf_event_attr *attr, struct error *err)
{
	u32 precision = 0;

	if (!are_modifiers(letters)) {
		fail(err, "unknown event modifier in '%s'", letters);
		return error_hint(err,
				  "u is user code, k kernel code, and p, pp, ppp or P precise");
	}
	if (strpbrk(letters, "ukh")) {
		attr->exclude_user = !strchr(letters, 'u');
		attr->exclude_kernel = !strchr(letters, 'k');
		attr->exclude_hv = !strchr(letters, 'h');
	}
	if (strpbrk(letters, "GH")) {
		attr->exclude_guest = !strchr(letters, 'G');
		attr->exclude_host = !strchr(letters, 'H');
	}
	attr->exclude_idle = !!strchr(letters, 'I');
	attr->pinned = !!strchr(letters, 'D');
	for (const char *letter = letters; *letter; letter++)
		precision += *letter == 'p';
	if (precision > 3)
		return fail(err, "the highest precision is ppp");
	attr->precise_ip = precision;
	if (strchr(letters, 'P')) {
		struct perf_event_attr trial = *attr;

		trial.sample_period = 1000000;
		for (trial.precise_ip = 3; trial.precise_ip && !perf_can_open(&trial);)
			trial.precise_ip--;
		attr->precise_ip = trial.precise_ip;
	}
	return 0;
}

/* NAME, SYSTEM:NAME, and either with :MODIFIERS. */
static int parse_head(char *head, struct perf_event_attr *attr, struct error *err)
{
	const char *first = strsep(&head, ":");
	const char *second = strsep(&head, ":");

	if (parse_plain(first, attr, err) == 0 && !head) {
		/* A:B is a tracepoint unless B looks like modifiers, even if A names an event. */
		if (!second || strlen(second) < 4 || are_modifiers(second))
			return second ? apply_modifiers(second, attr, err) : 0;
	} else if (!second || (!head && are_modifiers(second))) {
		return -1;
	}
	*attr = (struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT };
	if (tracefs_event_id(first, second ?: "", &attr->config, err))
		return -1;
	return head ? apply_modifiers(head, attr, err) : 0;
}

static bool is_generic_hardware(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/*
 * PMU/TERMS/. With a core PMU the first term may be a generic event, as in cpu_core/cycles/. That
 * stays a generic event: it is opened only on the PMU's CPUs, and there the kernel picks that PMU.
 */
static int parse_pmu_terms(const char *pmu, const char *terms, struct perf_event_attr *attr,
			   struct error *err)
{
	AUTO_FREE char *first = xstrndup(terms, strcspn(terms, ","));
	struct perf_event_attr generic = {};

	if (!pmu_is_core(pmu) || strchr(first, '=') || pmu_has_event(pmu, first) ||
	    parse_plain(first, &generic, err) || !is_generic_hardware(&generic))
		return pmu_apply_terms(pmu, terms, attr, err);
	*attr = generic;
	return pmu_apply_terms(NULL, terms + strlen(first), attr, err);
}

int event_name_parse(const char *name, struct perf_event_attr *attr, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(name);
	char *rest = copy;
	char *head = strsep(&rest, "/");
	const char *terms = strsep(&rest, "/");
	const bool is_pmu = terms && pmu_type(head) >= 0;

	*attr = (struct perf_event_attr){};
	if (terms && !rest)
		return fail(err, "the terms of '%s' need a closing /", name);
	if (!is_pmu && parse_head(head, attr, err))
		return -1;
	if (!terms)
		return 0;
	if (is_pmu ? parse_pmu_terms(head, terms, attr, err) :
		     pmu_apply_terms(NULL, terms, attr, err))
		return -1;
	return *rest ? apply_modifiers(rest + (*rest == ':'), attr, err) : 0;
}

/* An event that is named without its PMU, and what the PMU of one CPU makes of it. */
struct adaptation {
	const char *event, *terms;
	u32 cpu;
	bool is_core_event, found;
	struct perf_event_attr attr;
};

static void adapt_to_pmu(const char *pmu, void *context)
{
	struct adaptation *to = context;
	const bool named = pmu_has_event(pmu, to->event);
	struct perf_event_attr attr = {};
	struct error ignored;

	if (!named && !parse_raw(to->event, &attr))
		return;
	to->is_core_event = true;
	if (!pmu_covers_cpu(pmu, to->cpu) ||
	    pmu_apply_terms(pmu, named ? to->event : "", &attr, &ignored) ||
	    pmu_apply_terms(NULL, to->terms, &attr, &ignored))
		return;
	to->found = true;
	to->attr = attr;
}

bool event_adapt_to_cpu(const char *name, u32 cpu, struct perf_event_attr *attr)
{
	AUTO_FREE char *copy = xstrdup(name);
	char *rest = copy, *head = strsep(&rest, "/");
	struct adaptation to = { .terms = strsep(&rest, "/") ?: "", .cpu = cpu };

	if (rest && pmu_type(head) >= 0)
		return pmu_covers_cpu(head, cpu);
	/* For a generic event on one CPU, the kernel tries each PMU until one has that CPU. */
	if (is_generic_hardware(attr) || attr->type == PERF_TYPE_TRACEPOINT)
		return true;
	to.event = strsep(&head, ":");
	pmu_each_with_cpus(adapt_to_pmu, &to);
	if (to.found) {
		attr->type = to.attr.type;
		attr->config = to.attr.config;
		attr->config1 = to.attr.config1;
		attr->config2 = to.attr.config2;
	}
	return to.found || !to.is_core_event;
}

struct listing {
	void (*visit)(const char *name, const char *group, void *context);
	void *context;
};

static void list_if_usable(const char *name, const char *group, const struct perf_event_attr *attr,
			   void *context)
{
	const struct listing *listing = context;
	struct perf_event_attr trial = *attr;

	trial.sample_period = 1000000;
	if (!perf_can_open(&trial)) {
		trial.exclude_kernel = trial.exclude_hv = 1;
		if (!perf_can_open(&trial))
			return;
	}
	listing->visit(name, group, listing->context);
}

void event_names_each(void (*visit)(const char *name, const char *group, void *context),
		      void *context)
{
	walk_events((struct walk){ list_if_usable, &(struct listing){ visit, context }, false });
}
