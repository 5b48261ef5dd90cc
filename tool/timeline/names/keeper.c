#include "timeline/names/keeper.h"

#include "base/alloc.h"
#include "records/payload.h"
#include "records/stream/aggregate.h"
#include "records/stream/build.h"
#include "records/stream/scheduling.h"
#include "timeline/counted_stack.h"
#include "timeline/names/user_names.h"

/* Far below what a reader accepts. */
#define BODY_SIZE_WANTED (1U << 20)

#define NO_LEAF UINT64_MAX

struct name_keeper {
	struct record_sink sink;
	struct record_sink *next;
	struct name_listener listener;
	struct machine *machine;
	const struct record *current;
	u64 leaf_address; /* of the last sample, if its name is settled; else NO_LEAF */
	u32 leaf_pid;

	struct out symbols; /* the body of the next PRIVATE_USER_SYMBOLS */
	struct out records; /* that are to go before the current one */
	u64 late_numbers;
	u64 round;
};

static void add_record(struct name_keeper *keeper, enum private_kind kind, struct out *body)
{
	const u64 time = keeper->current ? keeper->current->time : 0;

	if (body->size)
		build_private(&keeper->records, kind, origin_at(time), body->data, body->size);
	body->size = 0;
}

static void announce_late_names(struct name_keeper *keeper, struct dso *jit,
				struct user_symbol place)
{
	struct out body = {};

	jit->late_number = jit->late_number ?: ++keeper->late_numbers;
	jit->is_announced = true;
	out_object(&body, jit->late_number);
	user_symbol_write(&body, place, &(struct code_name){ .name = "" });
	add_record(keeper, PRIVATE_LATE_SYMBOLS, &body);
	out_free(&body);
}

static bool was_sent(const struct dso *dso, const struct code_name *name)
{
	struct code_name sent;

	return label_find(&dso->sent, name->start, &sent) && sent.end >= name->end &&
	       sent.origin == name->origin && !strcmp(sent.name, name->name);
}

static void hear(struct name_listener *listener, struct dso *dso, struct user_symbol place,
		 const struct code_name *name)
{
	struct name_keeper *keeper = container_of(listener, struct name_keeper, listener);

	if (unlikely(dso->sent_round != keeper->round)) {
		range_map_free(&dso->sent);
		dso->is_sent = dso->is_announced = false;
		dso->sent_round = keeper->round;
	}
	if (name && !was_sent(dso, name)) {
		label_put(&dso->sent, name);
		user_symbol_write(&keeper->symbols, place, name);
	} else if (!name && dso->jit.pid && !dso->is_announced) {
		announce_late_names(keeper, dso, place);
	} else if (!name && dso->segments.count && !dso->is_sent) {
		user_symbol_write(&keeper->symbols, place, &(struct code_name){ .name = "" });
	}
	dso->is_sent |= dso->segments.count > 0;
	if (keeper->symbols.size >= BODY_SIZE_WANTED)
		add_record(keeper, PRIVATE_USER_SYMBOLS, &keeper->symbols);
}

static void look_up(u64 address, void *context)
{
	struct name_keeper *keeper = context;

	if (!is_kernel_address(address))
		machine_frame_in(keeper->machine, keeper->current, address);
}

/* A flood of a tracepoint comes mostly from one place. */
static void look_up_leaf(struct name_keeper *keeper, const struct record *sample)
{
	if (sample->event->tracepoint && sample->ip == keeper->leaf_address &&
	    sample->pid == keeper->leaf_pid)
		return;
	keeper->leaf_address = machine_leaf(keeper->machine, sample)->serial ? sample->ip : NO_LEAF;
	keeper->leaf_pid = sample->pid;
}

static void look_up_sample(struct name_keeper *keeper, const struct record *sample)
{
	if (!is_kernel_address(sample->ip))
		look_up_leaf(keeper, sample);
	if (sample->callchain_depth || sample->user_regs)
		machine_name_stack(keeper->machine, sample);
	if (sample->addr)
		look_up(sample->addr, keeper);
	if (sample->event->schema || sample->event->tracepoint)
		payload_each_address(sample, look_up, keeper);
}

/* A waker outside the target brings its user frames along. */
static void look_up_waker(struct name_keeper *keeper, const struct record *wakeup)
{
	const struct record sample = wakeup_as_sample(wakeup, 0);

	if (sample.callchain_depth && !(wakeup_in(wakeup)->flags & WAKEUP_BY_TARGET))
		machine_name_stack(keeper->machine, &sample);
}

/* Cutting a stack takes its binaries, so the record is replaced by one whose stacks are cut. */
static bool settle_aggregate(struct name_keeper *keeper, const struct record *record)
{
	struct aggregate aggregate;
	struct out body = {};

	if (!aggregate_decode(record, &aggregate) || !aggregate.head.stack_count)
		return false;
	counted_stacks_settle(keeper->machine, &aggregate, &body);
	add_record(keeper, PRIVATE_USER_SYMBOLS, &keeper->symbols);
	add_record(keeper, PRIVATE_AGGREGATE, &body);
	out_free(&body);
	return true;
}

static NEVER_INLINE int pass_records_on(struct name_keeper *keeper, struct error *err)
{
	int result = 0;

	add_record(keeper, PRIVATE_USER_SYMBOLS, &keeper->symbols);
	for_each_record(header, keeper->records.data, keeper->records.size) {
		struct record record;

		record_parse(NULL, header, &record, err); /* a private record always parses */
		result |= keeper->next->put(keeper->next, &record, err);
	}
	keeper->records.size = 0;
	return result;
}

static int put(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct name_keeper *keeper = container_of(sink, struct name_keeper, sink);
	int result = 0;

	keeper->current = record;
	if (likely(record->header->type == PERF_RECORD_SAMPLE)) {
		look_up_sample(keeper, record);
	} else if (wakeup_in(record)) {
		look_up_waker(keeper, record);
	} else {
		keeper->leaf_address = NO_LEAF;
		machine_apply(keeper->machine, record);
		if (record->private_kind == PRIVATE_AGGREGATE && settle_aggregate(keeper, record))
			return pass_records_on(keeper, err);
	}
	if (unlikely(keeper->symbols.size || keeper->records.size))
		result = pass_records_on(keeper, err);
	/* Even after a failure: the writer counts what it could not write. */
	return result | keeper->next->put(keeper->next, record, err);
}

static int flush(struct record_sink *sink, u64 now, struct error *err)
{
	struct record_sink *next = container_of(sink, struct name_keeper, sink)->next;

	return next->flush(next, now, err);
}

static void add_late_names(struct name_keeper *keeper)
{
	struct user_names *names = machine_user_names(keeper->machine);
	struct out body = {};
	u64 current = 0;

	for (u32 number = 1; number <= names->unnamed.entries.count; number++) {
		struct dso *jit = user_names_unnamed(names, number)->jit;
		struct code_name name;

		if (!user_names_find_late(names, number, &name))
			continue;
		if (jit->late_number != current || body.size >= BODY_SIZE_WANTED) {
			add_record(keeper, PRIVATE_LATE_SYMBOLS, &body);
			current = jit->late_number;
			out_object(&body, current);
		}
		user_symbol_write(&body, (struct user_symbol){}, &name);
	}
	add_record(keeper, PRIVATE_LATE_SYMBOLS, &body);
	out_free(&body);
}

static int finish(struct record_sink *sink, struct error *err)
{
	struct name_keeper *keeper = container_of(sink, struct name_keeper, sink);
	int result;

	keeper->current = NULL;
	machine_finish(keeper->machine);
	add_late_names(keeper);
	result = pass_records_on(keeper, err);
	return result | keeper->next->finish(keeper->next, err);
}

struct name_keeper *name_keeper_create(const struct catalog *catalog, const char *symfs,
				       struct record_sink *next)
{
	const struct machine_options options = { .symfs = symfs,
						 .user_only = true,
						 .forgets_exited = true };
	struct name_keeper *keeper = NEW(struct name_keeper);

	keeper->sink = (struct record_sink){ put, flush, finish };
	keeper->next = next;
	keeper->leaf_address = NO_LEAF;
	keeper->listener.hear = hear;
	keeper->machine = machine_create(catalog, &options);
	machine_user_names(keeper->machine)->listener = &keeper->listener;
	return keeper;
}

struct record_sink *name_keeper_sink(struct name_keeper *keeper)
{
	return &keeper->sink;
}

u64 name_keeper_start_over(struct name_keeper *keeper)
{
	keeper->leaf_address = NO_LEAF;
	machine_forget_frames(keeper->machine);
	return ++keeper->round;
}

void name_keeper_forget_before(struct name_keeper *keeper, u64 round)
{
	user_names_forget_unnamed(machine_user_names(keeper->machine), round);
}

int name_keeper_send_late_names(struct name_keeper *keeper, struct error *err)
{
	keeper->current = NULL;
	user_names_finish(machine_user_names(keeper->machine));
	add_late_names(keeper);
	return pass_records_on(keeper, err);
}

void name_keeper_free(struct name_keeper *keeper)
{
	if (!keeper)
		return;
	machine_free(keeper->machine);
	out_free(&keeper->symbols);
	out_free(&keeper->records);
	free(keeper);
}
