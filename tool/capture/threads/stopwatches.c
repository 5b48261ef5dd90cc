#include "capture/threads/stopwatches.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>

#include "../../../progs/stopwatch.h"
#include "base/alloc.h"
#include "base/containers/intern.h"
#include "base/embed.h"
#include "base/guard.h"
#include "capture/snapshots/maps.h"
#include "capture/threads/listing.h"
#include "kernel/privileges.h"
#include "probes/guard/skipped.h"

EMBED_PROG(stopwatch);

struct running {
	const struct stopwatch *stopwatch;
	struct btl_watch watch;
	struct out label; /* what follows the watch in its entry */
};

typedef VEC(struct running) running_list;

static struct bpf_map *map_named(const struct stopwatch *stopwatch, const char *name)
{
	return bpf_object__find_map_by_name(stopwatch->ender, name);
}

static int load_ender(const struct stopwatches *stopwatches, struct stopwatch *stopwatch,
		      struct error *err)
{
	const u8 times_frames = stopwatches->are_calls;

	stopwatch->ender =
		object_open(stopwatch_prog, EMBEDDED_SIZE(stopwatch_prog), BTL_PREFIX "watch");
	if (!stopwatch->ender ||
	    bpf_map__reuse_fd(map_named(stopwatch, BTL_STRING(STOPWATCH_MAP)),
			      bpf_map__fd(stopwatch->aggregate->map)) ||
	    bpf_map__reuse_fd(map_named(stopwatch, BTL_STRING(BTL_CONTROL_MAP)),
			      stopwatches->control_map) ||
	    bpf_map__set_initial_value(map_named(stopwatch, ".rodata.settings"), &times_frames,
				       sizeof(times_frames)))
		return fail_errno(err, "cannot set up the programs that end stopwatches");
	return object_load(stopwatch->ender, "the programs that end stopwatches", err);
}

static int attach_ender(struct stopwatch *stopwatch, struct error *err)
{
	struct bpf_link **link = stopwatch->links;
	struct bpf_program *program;

	bpf_object__for_each_program(program, stopwatch->ender)
		if (!(*link++ = bpf_program__attach(program)))
			return fail_errno(err, "cannot attach the programs that end stopwatches");
	return 0;
}

/* Loading may have moved the script's constants, so this asks the kernel. */
static u64 read_threshold(const struct script *script)
{
	u64 threshold = UINT64_MAX;
	const u32 first = 0;

	vec_for_each(global, &script->globals) {
		AUTO_FREE u8 *values = NULL;

		if (strcmp(global->name, BTL_STRING(LATENCY_THRESHOLD)) != 0)
			continue;
		values = xmalloc(bpf_map__value_size(global->section));
		if (!bpf_map_lookup_elem(bpf_map__fd(global->section), &first, values))
			memcpy(&threshold, values + global->offset, sizeof(threshold));
	}
	return threshold;
}

static void add_script(struct stopwatches *stopwatches, const struct script *script)
{
	vec_for_each(aggregate, &script->aggregates) {
		if (aggregate->storage != STORED_IN_STOPWATCH)
			continue;
		if (bpf_map__value_size(aggregate->map) >= sizeof(struct btl_watch))
			vec_push(&stopwatches->all,
				 (struct stopwatch){ script, .aggregate = aggregate });
		else
			notice("%s was built by another release: the stopwatch %s outlives its "
			       "threads, and is not counted if unfinished; build it again",
			       script->name, aggregate->name);
	}
}

int stopwatches_open(struct stopwatches *stopwatches, const script_list *scripts,
		     const struct probe_options *options, int control_map, struct error *err)
{
	stopwatches->control_map = control_map;
	stopwatches->are_calls = options->times_calls;
	stopwatches->two_probes = options->two_probes;
	stopwatches->doubts_unfinished = options->two_probes && !options->sees_abandoning;
	if (options->times_calls || options->two_probes)
		stopwatches->threshold_ns = read_threshold(scripts->items[0]);
	vec_for_each(script, scripts)
		add_script(stopwatches, *script);
	vec_for_each(stopwatch, &stopwatches->all)
		if (bpf_map__key_size(stopwatch->aggregate->map) == sizeof(struct stopwatch_key) &&
		    load_ender(stopwatches, stopwatch, err))
			return -1;
	return 0;
}

int stopwatches_attach(struct stopwatches *stopwatches, struct error *err)
{
	vec_for_each(stopwatch, &stopwatches->all)
		if (stopwatch->ender && attach_ender(stopwatch, err))
			return -1;
	return 0;
}

static bool has_exited(const struct stopwatch *stopwatch, const struct stopwatch_key *key)
{
	u8 value;

	return stopwatch->ender &&
	       !bpf_map_lookup_elem(
		       bpf_map__fd(map_named(stopwatch, BTL_STRING(STOPWATCH_EXITED_MAP))),
		       &key->number, &value);
}

static int list_running(const struct stopwatch *stopwatch, running_list *list, struct error *err)
{
	const struct bpf_map *map = stopwatch->aggregate->map;
	AUTO_FREE struct btl_watch *watch = xmalloc(bpf_map__value_size(map));
	AUTO(out_free) struct out keys = {};
	AUTO(intern_free) struct intern seen = {};

	if (map_list_keys(map, &keys, err))
		return -1;
	for (size_t at = 0; at < keys.size; at += bpf_map__key_size(map)) {
		const void *key = keys.data + at;

		/*
		 * Tasks are being freed meanwhile. That can make a key come twice, and takes the
		 * stopwatch before the mark of the exit, so look in the other order.
		 */
		if (intern_bytes(&seen, key, bpf_map__key_size(map))->value++ ||
		    has_exited(stopwatch, key) ||
		    bpf_map_lookup_elem(bpf_map__fd(map), key, watch) || !watch->start)
			continue;
		vec_push(list, (struct running){ stopwatch, .watch = *watch });
		out_bytes(&vec_last(list)->label, watch + 1,
			  bpf_map__value_size(map) - sizeof(*watch));
	}
	return 0;
}

static void note_ids(const struct listed_thread *thread, void *ids)
{
	free(table_put(ids, thread->global_tid, xmemdup(&thread->tid, sizeof(thread->tid))));
}

static u32 local_id(const struct table *ids, u32 global)
{
	const u32 *local = table_get(ids, global);

	return local ? *local : global ? NO_TASK : 0;
}

static int translate_ids(int control_map, running_list *list, struct error *err)
{
	AUTO(thread_listing_close) struct thread_listing listing = {};
	struct table ids = {};
	const int result = thread_listing_open(&listing, control_map, err) ?:
				   thread_listing_read(&listing, note_ids, &ids, err);

	vec_for_each(running, list) {
		running->watch.pid = local_id(&ids, running->watch.pid);
		running->watch.tid = local_id(&ids, running->watch.tid);
	}
	table_free(&ids, free);
	return result;
}

/* A script's events follow one another in the catalog. */
static void name_events(const struct script *script, const struct catalog *catalog,
			struct unfinished *body)
{
	vec_for_each(event, &catalog->events) {
		vec_for_each(output, &script->outputs) {
			if ((*event)->schema != output->schema)
				continue;
			if (!body->event_count)
				body->first_event = (*event)->index;
			body->event_count = (*event)->index - body->first_event + 1;
		}
	}
}

static void add_unfinished(const struct stopwatches *stopwatches, const struct running *running,
			   const struct catalog *catalog, u64 time, struct order *order)
{
	const struct btl_watch *watch = &running->watch;
	const struct record_origin origin = { time, watch->pid ?: NO_TASK, watch->tid ?: NO_TASK,
					      NO_CPU };
	struct unfinished body = { .start = MIN(watch->start, time) };
	const bool is_slow = time - body.start >= stopwatches->threshold_ns;
	AUTO(out_free) struct out labelled = {};

	snprintf(body.stopwatch, sizeof(body.stopwatch), "%s",
		 stopwatches->two_probes ?: running->stopwatch->aggregate->name);
	/* Not so between two probes, where the thread may have skipped END long ago. */
	if (stopwatches->are_calls && is_slow)
		body.flags = UNFINISHED_SLOW_CALL;
	/* Nothing tells whose time a stopwatch with a key measures. */
	if (is_slow && (stopwatches->are_calls || (watch->pid && watch->pid != (u32)getpid())))
		name_events(running->stopwatch->script, catalog, &body);
	out_bytes(&labelled, &body, sizeof(body));
	if (body.event_count)
		out_bytes(&labelled, running->label.data, running->label.size);
	order_add_private(order, PRIVATE_UNFINISHED, origin, labelled.data, labelled.size);
}

/* One of the counts of `latency START..END`, added up over the CPUs. */
static int read_span_count(const struct stopwatches *stopwatches, u32 which, s64 *count,
			   struct error *err)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(
		stopwatches->all.items->script->object, BTL_STRING(LATENCY_SPAN_COUNTS_MAP));
	AUTO_FREE s64 *copies = xcalloc(map_value_copies(map), sizeof(*copies));

	*count = 0;
	if (bpf_map_lookup_elem(bpf_map__fd(map), &which, copies))
		return map_read_failed(map, err);
	for (u32 cpu = 0; cpu < map_value_copies(map); cpu++)
		*count += copies[cpu];
	return 0;
}

static void add_abandoned(const struct stopwatches *stopwatches, s64 count, u64 time,
			  struct order *totals)
{
	const struct loss loss =
		loss_of(LOSS_NO_END, LOST_SPANS, MAX(count, 0), stopwatches->two_probes);

	order_add_loss(totals, origin_at(time), &loss);
}

static void add_skipped_hooks(const struct stopwatches *stopwatches, u64 time, struct order *totals)
{
	vec_for_each(stopwatch, &stopwatches->all)
		skipped_report_task_hooks(stopwatch->ender, "end stopwatches", time, totals);
}

/* The unended and the running cannot be read at one instant, so their difference will not do. */
void stopwatches_report_losses(const struct stopwatches *stopwatches, u64 time,
			       struct order *totals)
{
	struct error ignored; /* the end of the run reads the same map */
	s64 abandoned, outlived = 0;

	add_skipped_hooks(stopwatches, time, totals);
	if (!stopwatches->two_probes ||
	    read_span_count(stopwatches, SPANS_ABANDONED, &abandoned, &ignored))
		return;
	bpf_map_lookup_elem(
		bpf_map__fd(map_named(stopwatches->all.items, STOPWATCH_OUTLIVED_SECTION)),
		&(u32){ 0 }, &outlived);
	add_abandoned(stopwatches, abandoned + outlived, time, totals);
}

static int by_start(const void *left, const void *right)
{
	const struct running *a = left, *b = right;

	return COMPARE(a->watch.start, b->watch.start);
}

/* Adds those that started by `last_start`. Returns how many there are, or -1. */
static ssize_t add_all_unfinished(const struct stopwatches *stopwatches,
				  const struct catalog *catalog, u64 last_start, u64 time,
				  struct order *order, struct error *err)
{
	running_list list = {};
	ssize_t count = 0;
	int result = 0;

	vec_for_each(stopwatch, &stopwatches->all)
		result = result ?: list_running(stopwatch, &list, err);
	if (!result && list.count && !in_initial_pid_namespace())
		result = translate_ids(stopwatches->control_map, &list, err);
	vec_sort(&list, by_start);
	vec_for_each(running, &list) {
		if (!result && running->watch.start <= last_start) {
			add_unfinished(stopwatches, running, catalog, time, order);
			count++;
		}
		out_free(&running->label);
	}
	vec_free(&list);
	return result ?: count;
}

int stopwatches_report(const struct stopwatches *stopwatches, const struct catalog *catalog,
		       u64 time, struct order *order, struct order *totals, struct error *err)
{
	ssize_t count;
	s64 unended;

	add_skipped_hooks(stopwatches, time, totals);
	count = add_all_unfinished(stopwatches, catalog, UINT64_MAX, time, order, err);
	if (count > 0 && stopwatches->doubts_unfinished)
		notice("an unfinished span is either still running or has skipped END: --slowest "
		       "shows where its thread is, and --abandon-on PROBE drops the second kind");
	if (count < 0)
		return -1;
	if (!stopwatches->two_probes)
		return 0;
	if (read_span_count(stopwatches, SPANS_UNENDED, &unended, err))
		return -1;
	add_abandoned(stopwatches, unended - count, time, totals);
	return 0;
}

int stopwatches_list(const struct stopwatches *stopwatches, const struct catalog *catalog, u64 time,
		     struct order *order, struct error *err)
{
	return add_all_unfinished(stopwatches, catalog, time, time, order, err) < 0 ? -1 : 0;
}

void stopwatches_close(struct stopwatches *stopwatches)
{
	vec_for_each(stopwatch, &stopwatches->all) {
		for (size_t i = ARRAY_SIZE(stopwatch->links); i--;)
			bpf_link__destroy(stopwatch->links[i]);
		bpf_object__close(stopwatch->ender);
	}
	vec_free(&stopwatches->all);
}
