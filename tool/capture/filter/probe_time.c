#include "capture/filter/probe_time.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/files/file.h"
#include "base/files/file_limit.h"
#include "base/guard.h"
#include "capture/target/family.h"
#include "probes/probes.h"
#include "symbols/kernel/kallsyms.h"
#include "timeline/order/order.h"

#define MAX_DESCRIPTORS 65536
#define PROGRAM_ID_FIELD "\nprog_id:"

/* The runners lie this close together, so that most of kallsyms need not be read. */
#define RUNNERS_REACH (1 << 20)

static bool is_runner(const char *symbol)
{
	static const char *const names[] = {
		"trace_call_bpf",
		"kprobe_multi_link_prog_run",
		"bpf_map_copy_value",
		"bpf_map_update_value",
	};
	const size_t length = strcspn(symbol, "."); /* without .isra.0 and the like */

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strlen(names[i]) == length && !memcmp(names[i], symbol, length))
			return true;
	return false;
}

static bool visit_symbol(const struct kallsyms_entry *entry, void *context)
{
	struct probe_time *found = context;
	const u32 count = found->runner_count;

	if (count && !found->runners[count - 1].end &&
	    entry->address > found->runners[count - 1].start)
		found->runners[count - 1].end = entry->address;
	if (entry->address && count < PROBE_RUNNERS_MAX && is_runner(entry->name))
		found->runners[found->runner_count++].start = entry->address;
	return !count || entry->address < found->runners[count - 1].start + RUNNERS_REACH;
}

static bool is_probe_type(u32 type)
{
	return type == BPF_PROG_TYPE_KPROBE || type == BPF_PROG_TYPE_TRACEPOINT;
}

static bool is_probe_program(u32 id)
{
	AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);
	struct bpf_prog_info info = {};
	u32 size = sizeof(info);

	return fd >= 0 && !bpf_obj_get_info_by_fd(fd, &info, &size) && is_probe_type(info.type);
}

static void list_own_programs(u32_list *ids)
{
	u32_list fds = {};

	list_numbered("/proc/self/fdinfo", &fds);
	vec_for_each(fd, &fds) {
		AUTO_FREE char *info = read_setting("/proc/self/fdinfo/%u", *fd);
		const char *field = info ? strstr(info, PROGRAM_ID_FIELD) : NULL;

		if (field)
			vec_push(ids, strtoul(field + strlen(PROGRAM_ID_FIELD), NULL, 10));
	}
	vec_free(&fds);
	sort_unique(ids);
}

/*
 * A uprobe's program has the type of a kprobe's, so only our own can be told apart. Without
 * CAP_SYS_ADMIN no others are known.
 */
static void find_programs(struct probe_time *probe_time, const script_list *scripts)
{
	u32_list own = {};

	vec_for_each(script, scripts)
		probe_time->has_own_programs |= probes_exclude_other_programs(*script);
	if (probe_time->has_own_programs)
		return;
	list_own_programs(&own);
	for (u32 id = 0; !bpf_prog_get_next_id(id, &id);)
		if (!sorted_has(&own, id) && is_probe_program(id))
			vec_push(&probe_time->others, id);
	vec_free(&own);
}

static bool interrupts_programs(const struct perf_event_attr *attr)
{
	return !attr->exclude_kernel &&
	       (attr->type != PERF_TYPE_SOFTWARE || perf_attr_is_clock(attr));
}

static bool has_program(const struct event_set *set, const struct source *source)
{
	if (source->role == ROLE_SAMPLER)
		return !source_is_per_thread(set, source);
	return source->role == ROLE_SAMPLES && source_is_filtered(set, source);
}

static void add_twin(struct event_set *set, const struct source *source)
{
	struct source *twin = event_set_add(set, source->role, source->name, &source->attr);
	const bool is_clock = perf_attr_is_clock(&source->attr);
	const bool keeps_stacks =
		source->role == ROLE_SAMPLES && source->attr.sample_type & PERF_SAMPLE_CALLCHAIN;

	twin->event = source->event;
	twin->follows_target = twin->only_in_probes = twin->is_dormant = true;
	twin->stays_with_threads = keeps_stacks || (source->role == ROLE_SAMPLES && !is_clock);
	/* A PMU would make up its frequency with more samples of the kernel. */
	twin->attr.exclude_user |= is_clock;
	if (keeps_stacks)
		return;
	twin->attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	twin->attr.exclude_callchain_user = 1;
}

void probe_time_plan(struct probe_time *probe_time, struct event_set *set,
		     const script_list *scripts)
{
	*probe_time = (struct probe_time){};
	for (size_t i = 0, count = set->sources.count; i < count; i++) {
		const struct source *source = set->sources.items[i];

		if (!has_program(set, source) || !interrupts_programs(&source->attr))
			continue;
		add_twin(set, source);
		probe_time->state = TWINS_DORMANT;
	}
	if (probe_time->state != TWINS_NONE)
		find_programs(probe_time, scripts);
}

/* A descriptor could turn out to be the last, and the unload would pass for one of our own. */
static bool is_loaded(u32 id)
{
	u32 next;

	return !bpf_prog_get_next_id(id - 1, &next) && next == id;
}

static void forget_program(u32_list *ids, u32 gone)
{
	size_t kept = 0;

	vec_for_each(id, ids)
		if (*id != gone)
			ids->items[kept++] = *id;
	/* Others may have gone without a record, as before the rings were open. */
	while (kept && !is_loaded(ids->items[kept - 1]))
		kept--;
	ids->count = kept;
}

void probe_time_note_program(struct probe_time *probe_time, const struct bpf_event_body *program)
{
	if (probe_time->state == TWINS_NONE || probe_time->has_own_programs)
		return;
	if (program->type == PERF_BPF_EVENT_PROG_UNLOAD)
		forget_program(&probe_time->others, program->id);
	else if (is_probe_program(program->id))
		vec_push(&probe_time->others, program->id);
}

static int open_twin(struct event_set *set, struct source *twin, struct error *err)
{
	const struct target *target = set->target;
	const u64 per_cpu = source_is_per_thread(set, twin) ? target->tids.count : 1;
	const u64 wanted = per_cpu * target->online_cpus.count;
	u32_list open = {};
	int result;

	list_numbered("/proc/self/fd", &open);
	result = wanted > MAX_DESCRIPTORS ? -1 : file_limit_require(2 * open.count + wanted, err);
	vec_free(&open);
	return result ?: event_set_wake(set, twin, err);
}

/* Until it starts, COMMAND is the one thread. */
static bool must_list_threads(const struct event_set *set)
{
	vec_for_each(source, &set->sources)
		if ((*source)->only_in_probes && source_is_per_thread(set, *source))
			return set->target->kind == TARGET_PIDS || set->started;
	return false;
}

static void open_twins(struct probe_time *probe_time, struct event_set *set, struct target *target)
{
	const bool must_list = must_list_threads(set);
	struct error ignored;

	kallsyms_each(visit_symbol, probe_time);
	probe_time->has_failed = !probe_time->runner_count || (must_list && !proc_is_ours());
	if (must_list)
		family_list_threads(target);
	vec_for_each(source, &set->sources)
		if ((*source)->only_in_probes && !probe_time->has_failed)
			probe_time->has_failed = open_twin(set, *source, &ignored);
}

bool probe_time_update(struct probe_time *probe_time, struct event_set *set, struct target *target)
{
	const bool is_needed = probe_time->has_own_programs || probe_time->others.count;
	const bool were_dormant = probe_time->state == TWINS_DORMANT;

	if (is_needed == (probe_time->state == TWINS_RUNNING))
		return false;
	probe_time->state = is_needed ? TWINS_RUNNING : TWINS_PAUSED;
	if (were_dormant) {
		open_twins(probe_time, set, target);
		return true;
	}
	vec_for_each(source, &set->sources)
		if ((*source)->only_in_probes)
			event_set_pause(set, *source, !is_needed);
	return false;
}

static bool is_in_runner(const struct probe_time *probe_time, u64 address)
{
	for (u32 i = 0; i < probe_time->runner_count; i++)
		if (address >= probe_time->runners[i].start && address < probe_time->runners[i].end)
			return true;
	return false;
}

size_t probe_time_sample_size(const struct probe_time *probe_time, const struct source *twin,
			      const struct sample_start *sample)
{
	const u64 *chain =
		(const u64 *)(sample + 1) + !!(twin->attr.sample_type & PERF_SAMPLE_PERIOD);
	const bool keeps_chain =
		twin->event && twin->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;

	for (u64 i = 1; i <= chain[0] && chain[i] != (u64)PERF_CONTEXT_USER; i++)
		if (is_in_runner(probe_time, chain[i]))
			return keeps_chain ? sample->header.size :
					     (size_t)((const u8 *)chain - (const u8 *)sample);
	return 0;
}

void probe_time_report(const struct probe_time *probe_time, u64 time, struct order *order)
{
	struct loss loss = loss_of(LOSS_RECURSION, LOST_SAMPLES,
				   probe_time->has_failed ? LOSS_UNKNOWN : 0, NULL);

	order_add_loss(order, origin_at(time), &loss);
	loss.count = probe_time->unseen_by_samplers;
	strcpy(loss.remedy, "`run -F 99 -g` has those too");
	order_add_loss(order, origin_at(time), &loss);
}

void probe_time_free(struct probe_time *probe_time)
{
	vec_free(&probe_time->others);
}
