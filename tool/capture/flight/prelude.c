#include "capture/flight/prelude.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/events/perf_event.h"
#include "records/stream/build.h"
#include "timeline/ledger.h"
#include "timeline/machine/machine.h"
#include "timeline/names/user_names.h"
#include "timeline/spans/join.h"

/* A thread that is off its CPU. */
struct sleeper {
	struct out sample; /* of where it left */
	bool is_runnable;
};

struct prelude {
	struct catalog catalog; /* shares all that it points at */
	const struct event *sideband, *switches;
	struct machine *machine;
	struct table sleepers; /* by tid */
	struct ledger uncountable;
	u64 time;
};

struct prelude *prelude_create(const struct catalog *catalog)
{
	struct prelude *prelude = NEW(struct prelude);

	/* The machine looks nothing up, and needs neither the processes nor their past. */
	prelude->catalog = *catalog;
	prelude->catalog.live = false;
	prelude->catalog.has_aggregates = prelude->catalog.has_stack_aggregates = false;
	prelude->machine = machine_create(&prelude->catalog,
					  &(struct machine_options){ .forgets_exited = true });
	machine_user_names(prelude->machine)->makes_no_frames = true;
	vec_for_each(event, &catalog->events) {
		if ((*event)->kind == EVENT_SIDEBAND)
			prelude->sideband = *event;
		else if ((*event)->kind == EVENT_SWITCH_OUT)
			prelude->switches = *event;
	}
	return prelude;
}

static void sleeper_free(void *sleeper)
{
	if (sleeper)
		out_free(&((struct sleeper *)sleeper)->sample);
	free(sleeper);
}

static void take_switch_sample(struct prelude *prelude, const struct record *sample)
{
	struct sleeper *sleeper = table_get(&prelude->sleepers, sample->tid);

	/* A thread switches out once more after its EXIT record. */
	if (!sample->tid || !machine_is_alive(prelude->machine, sample->tid))
		return;
	if (!sleeper)
		table_put(&prelude->sleepers, sample->tid, sleeper = NEW(struct sleeper));
	sleeper->sample.size = 0;
	sleeper->is_runnable = false;
	out_bytes(&sleeper->sample, sample->header, sample->header->size);
}

static void take_scheduling(struct prelude *prelude, const struct record *record)
{
	struct sleeper *sleeper = table_get(&prelude->sleepers, record->tid);
	const u16 misc = record->header->misc;

	if (!sleeper)
		return;
	if (record->private_kind)
		sleeper->is_runnable |= record->private_kind != PRIVATE_ASLEEP;
	else if (misc & PERF_RECORD_MISC_SWITCH_OUT)
		sleeper->is_runnable |= !!(misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	else
		sleeper_free(table_remove(&prelude->sleepers, record->tid));
}

/* What this kernel cannot count is told only once, and holds for the whole run. */
static void take_loss(struct prelude *prelude, const struct loss *loss)
{
	if (loss->count == LOSS_UNKNOWN && loss->cause != LOSS_CPU_UNWATCHED &&
	    loss->cause != LOSS_OUTPUT_FAILED)
		ledger_add(&prelude->uncountable, loss);
}

static void take(struct prelude *prelude, const struct record *record)
{
	const struct task_body *task = record->body;

	if (record->header->type == PERF_RECORD_SAMPLE) {
		take_switch_sample(prelude, record);
	} else if (record_is_scheduling(record)) {
		take_scheduling(prelude, record);
	} else if (loss_in(record)) {
		take_loss(prelude, loss_in(record));
	} else if (record->private_kind != PRIVATE_LATE_SYMBOLS &&
		   (record->private_kind != PRIVATE_USER_SYMBOLS || prelude->switches)) {
		machine_apply(prelude->machine, record);
	}
	if (record->header->type == PERF_RECORD_EXIT)
		sleeper_free(table_remove(&prelude->sleepers, task->tid));
}

/* Most records are samples that change nothing, and are not worth parsing. */
static inline bool may_matter(const struct prelude *prelude, const struct perf_event_header *header)
{
	return header->type != PERF_RECORD_SAMPLE ||
	       (prelude->switches &&
		((const struct sample_start *)header)->id == prelude->switches->ids.items[0]);
}

void prelude_apply(struct prelude *prelude, const void *records, size_t size, u64 end)
{
	struct error ignored; /* each has been parsed before */
	struct record record;

	for_each_record(header, records, size)
		if (may_matter(prelude, header) &&
		    !record_parse(&prelude->catalog, header, &record, &ignored))
			take(prelude, &record);
	prelude->time = end;
}

/* The names of its frames have left the buffer with it. */
static void write_names(struct prelude *prelude, const struct record *sample, struct out *records)
{
	struct user_names *names = machine_user_names(prelude->machine);
	AUTO(out_free) struct out body = {};
	u64 context = 0;

	for (u32 i = 0; i < sample->callchain_depth; i++) {
		const u64 address = sample->callchain[i];

		/* A caller is named by the byte before its return address. */
		if (address < (u64)PERF_CONTEXT_MAX && !is_kernel_address(address))
			user_names_repeat(names, sample->pid,
					  address - (context != (u64)PERF_CONTEXT_USER), &body);
		context = address;
	}
	if (body.size)
		build_private(records, PRIVATE_USER_SYMBOLS, origin_at(prelude->time), body.data,
			      body.size);
}

/* As a run tells of the threads that are asleep when it starts. */
static void write_sleeper(struct prelude *prelude, struct sleeper *sleeper, struct out *records)
{
	struct sample_start *start = (struct sample_start *)sleeper->sample.data;
	const struct record_origin origin = { prelude->time, start->pid, start->tid, start->cpu };
	struct error ignored;
	struct record sample;

	start->time = prelude->time;
	if (record_parse(&prelude->catalog, &start->header, &sample, &ignored))
		return;
	write_names(prelude, &sample, records);
	out_bytes(records, start, sleeper->sample.size);
	build_private(records, PRIVATE_ASLEEP, origin, NULL, 0);
	if (sleeper->is_runnable)
		build_private(records, PRIVATE_WAKEUP, origin, NULL, 0);
}

void prelude_write(struct prelude *prelude, struct out *records)
{
	machine_synthesize(prelude->machine, prelude->sideband, records);
	vec_for_each(loss, &prelude->uncountable.losses)
		build_private(records, PRIVATE_LOSS, origin_at(0), loss, sizeof(*loss));
	table_for_each(slot, &prelude->sleepers)
		write_sleeper(prelude, slot->value, records);
}

void prelude_free(struct prelude *prelude)
{
	if (!prelude)
		return;
	machine_free(prelude->machine);
	table_free(&prelude->sleepers, sleeper_free);
	ledger_free(&prelude->uncountable);
	free(prelude);
}
