#include "capture/rings/sampling.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "kernel/events/event_names.h"
#include "kernel/events/perf_event.h"
#include "kernel/features.h"
#include "kernel/names.h"
#include "records/stream/record.h"

#define DEFAULT_FREQUENCY 4000 /* as perf's */
#define DWARF_STACK_SIZE 8192  /* likewise */
#define CLOCK_PERIOD_MIN 10000 /* nanoseconds: the kernel's timer goes no faster */

void sampling_add_stacks(struct perf_event_attr *attr, const struct capture_options *options,
			 enum stack_origin origin)
{
	const bool dwarf = options->call_graph == CALL_GRAPH_DWARF;

	if (options->call_graph == CALL_GRAPH_NONE && origin != STACK_AT_SWITCH)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	/* Recent kernels deny unprivileged users a kernel call chain, even an empty one. */
	attr->exclude_callchain_kernel = attr->exclude_kernel;
#ifdef __aarch64__
	/* At a kprobe on a function's entry, only this register knows the caller. */
	if (origin == STACK_AT_PROBE) {
		attr->sample_type |= PERF_SAMPLE_REGS_INTR;
		attr->sample_regs_intr = SAMPLE_LINK_REGISTER;
	}
#endif
	if (options->call_graph == CALL_GRAPH_AUTO || (!dwarf && origin == STACK_ANYWHERE))
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = dwarf ? ALL_REGISTERS : FRAME_REGISTERS;
	attr->sample_stack_user = dwarf ? options->user_stack_size ?: DWARF_STACK_SIZE : origin;
	attr->exclude_callchain_user = dwarf;
}

/* -F does not apply to tracepoints: with a frequency, the kernel would skip some hits. */
static int set_rate(struct perf_event_attr *attr, const char *name, struct rate rate,
		    struct error *err)
{
	const bool is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT;
	const u64 most = read_number("/proc/sys/kernel/perf_event_max_sample_rate", INT_MAX);

	if (!attr->sample_period) {
		attr->freq = !rate.period && !is_tracepoint;
		attr->sample_period = attr->freq  ? rate.frequency ?: MIN(DEFAULT_FREQUENCY, most) :
				      rate.period ?:
						    1;
	}
	if (attr->freq && attr->sample_freq > most) {
		fail(err, "%s: %llu Hz is above this kernel's limit of %llu", name,
		     attr->sample_freq, most);
		return error_hint(err, "lower -F, or raise kernel.perf_event_max_sample_rate");
	}
	if (!attr->freq && perf_attr_is_clock(attr) && attr->sample_period < CLOCK_PERIOD_MIN)
		return fail_usage(err, "%s counts nanoseconds, and its least period is %d", name,
				  CLOCK_PERIOD_MIN);
	/* With PERF_SAMPLE_PERIOD, a software event samples every hit, whatever its period. */
	if (attr->freq || (is_tracepoint && attr->sample_period == 1))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (is_tracepoint)
		attr->sample_type |= PERF_SAMPLE_RAW;
	return 0;
}

/* Without privileges, samples user code only and adds :u to the name, as perf does. */
static void fall_back_on_user_code(struct sampled_event *event)
{
	struct perf_event_attr user = event->attr;
	AUTO_FREE char *name = NULL;

	if (user.type == PERF_TYPE_TRACEPOINT || user.exclude_user || perf_can_open(&user) ||
	    errno != EACCES)
		return;
	user.exclude_kernel = user.exclude_hv = 1;
	if (!perf_can_open(&user) && errno == EACCES)
		return;
	name = event->name;
	event->name = xasprintf("%s%su", name, strpbrk(name, ":/") ? "" : ":");
	event->attr = user;
}

static int add_one(sampled_list *events, const char *name, struct rate rate, struct error *err)
{
	struct sampled_event event = {};

	if (event_name_parse(name, &event.attr, err) || set_rate(&event.attr, name, rate, err))
		return -1;
	vec_for_each(other, events)
		if (strcmp(other->name, name) == 0)
			return 0;
	perf_attr_for_stream(&event.attr);
	event.name = xstrdup(name);
	fall_back_on_user_code(&event);
	vec_push(events, event);
	return 0;
}

static int add_matching(sampled_list *events, const char *pattern, struct rate rate,
			struct error *err)
{
	const site_list *all = kernel_tracepoints(err);
	bool matched = false;

	if (!all)
		return -1;
	vec_for_each(tracepoint, all) {
		AUTO_FREE char *name = xstrdup(tracepoint->name);

		*strchr(name, '/') = ':';
		if (fnmatch(pattern, name, 0))
			continue;
		matched = true;
		if (add_one(events, name, rate, err))
			return -1;
	}
	if (matched)
		return 0;
	fail(err, "no tracepoint matches %s", pattern);
	return error_hint(err, "`bpftrace-lite list` shows the tracepoints");
}

static int add_default(sampled_list *events, struct rate rate, struct error *err)
{
	if (!kernel_require(FEATURE_HARDWARE_PMU, err))
		return add_one(events, "cycles", rate, err);
	if (err->code != EACCES && err->code != EPERM)
		notice("no hardware PMU here: sampling cpu-clock instead of cycles");
	return add_one(events, "cpu-clock", rate, err);
}

/* Commas between slashes belong to a PMU's terms. */
static size_t name_length(const char *names)
{
	bool in_terms = false;
	size_t length = 0;

	for (; names[length] && (in_terms || names[length] != ','); length++)
		in_terms ^= names[length] == '/';
	return length;
}

int sampling_add(sampled_list *events, const char *names, struct rate rate, struct error *err)
{
	if (!names)
		return add_default(events, rate, err);
	if (strchr(names, '{')) {
		fail(err, "event groups are not supported: %s", names);
		return error_hint(err, "list the events without braces");
	}
	do {
		AUTO_FREE char *name = xstrndup(names, name_length(names));

		if (is_wildcard(name) ? add_matching(events, name, rate, err) :
					add_one(events, name, rate, err))
			return -1;
		names += strlen(name);
	} while (*names++);
	return 0;
}

void sampling_free(sampled_list *events)
{
	vec_for_each(event, events)
		free(event->name);
	vec_free(events);
}
