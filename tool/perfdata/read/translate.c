#include "perfdata/read/translate.h"

#include "perfdata/header/bpf_features.h"
#include "records/stream/build.h"
#include "records/stream/loss.h"

void translate_header(struct translator *translator, const struct features *features)
{
	translator->btfs = features_get(features, HEADER_BPF_BTF);
	translator->programs = features_get(features, HEADER_BPF_PROG_INFO);
	/* Skip the counts: the entries run to the end of each section. */
	wire_u32(&translator->btfs);
	wire_u32(&translator->programs);
}

/* The words between a read_format's first word and its first id or group member. */
static size_t time_words(u64 read_format)
{
	return !!(read_format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
	       !!(read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
}

/* When it exits, perf repeats each event's share of the LOST records as a LOST_SAMPLES. */
static bool repeats_lost_records(const struct record *record)
{
	return record->header->type == PERF_RECORD_LOST_SAMPLES &&
	       record->event->attr.read_format & PERF_FORMAT_LOST && !record->time;
}

static void start_counters(struct translator *translator, const struct record *sample)
{
	const u64 read_format = sample->event->attr.read_format;

	translator->original = *sample;
	if (read_format & PERF_FORMAT_GROUP) {
		translator->counter = sample->read_values + 1 + time_words(read_format);
		translator->counters_left = sample->read_values[0];
	} else {
		translator->counter = sample->read_values;
		translator->counters_left = 1;
	}
}

void translate_record(struct translator *translator, const struct record *record)
{
	const u32 type = record->header->type;

	if (type != PERF_RECORD_SAMPLE && type != RECORD_CALLCHAIN_DEFERRED) {
		translator->original = *record;
		translator->loss_due = !repeats_lost_records(record);
		translator->original_due = true;
	} else if (type != PERF_RECORD_SAMPLE || chain_is_deferred(record) ||
		   chain_is_in_branches(record)) {
		callchains_take(&translator->chains, record);
	} else {
		start_counters(translator, record);
	}
}

bool translate_end(struct translator *translator)
{
	return callchains_release(&translator->chains);
}

static bool make_private(struct translator *translator, enum private_kind kind,
			 struct record_origin origin, struct cursor body, struct record *record)
{
	struct error never; /* a private record always parses */

	translator->private_record.size = 0;
	build_private(&translator->private_record, kind, origin, body.at, cursor_left(&body));
	return !record_parse(NULL, (const void *)translator->private_record.data, record, &never);
}

static struct loss loss_reported_by(const struct record *record)
{
	const struct lost_samples_body *dropped = record->body;
	const struct lost_body *lost = record->body;

	switch (record->header->type) {
	case PERF_RECORD_LOST:
		return loss_of(LOSS_RING_FULL, LOST_RECORDS, lost->count, NULL);
	case PERF_RECORD_LOST_SAMPLES:
		return loss_of(LOSS_HARDWARE, LOST_SAMPLES, dropped->count, record->event->name);
	default:
		return loss_of(LOSS_THROTTLED, LOST_TIMES, 1, record->event->name);
	}
}

static bool make_loss(struct translator *translator, struct record *record)
{
	const struct record *from = &translator->original;
	const struct record_origin origin = { from->time, from->pid, from->tid, from->cpu };
	const struct loss loss = loss_reported_by(from);

	translator->loss_due = false;
	return make_private(translator, PRIVATE_LOSS, origin, cursor_over(&loss, sizeof(loss)),
			    record);
}

/* The period is the counter's change since its last sample. False if there was none. */
static bool make_counter_sample(struct translator *translator, struct record *sample)
{
	const struct perf_event_attr *leader = &translator->original.event->attr;
	const u64 read_format = leader->read_format, *counter = translator->counter;
	const u64 id = counter[read_format & PERF_FORMAT_GROUP ? 1 : 1 + time_words(read_format)];
	const u64 key[] = { id, leader->inherit ? translator->original.tid : 0 };
	struct interned *last;

	translator->counters_left--;
	translator->counter += read_format & PERF_FORMAT_LOST ? 3 : 2;
	*sample = translator->original;
	sample->event = table_get(&translator->catalog->events_by_id, id);
	if (!sample->event)
		return false;
	last = intern_bytes(&translator->last_values, key, sizeof(key));
	sample->period = counter[0] - last->value;
	last->value = counter[0];
	return sample->period;
}

static bool next_sample(struct translator *translator, struct record *sample)
{
	for (;;) {
		const struct perf_event_header *header;
		struct error never; /* it parsed before, and only its chain has changed */

		while (translator->counters_left)
			if (make_counter_sample(translator, sample))
				return true;
		header = callchains_next(&translator->chains);
		if (!header)
			return false;
		if (record_parse(translator->catalog, header, sample, &never))
			continue;
		if (!has_counters(sample))
			return true;
		start_counters(translator, sample);
	}
}

bool translator_next(struct translator *translator, struct record *record)
{
	struct cursor entry;

	if (next_sample(translator, record))
		return true;
	if (translator->loss_due)
		return make_loss(translator, record);
	if (translator->original_due) {
		translator->original_due = false;
		*record = translator->original;
		return true;
	}
	if (bpf_features_next(&translator->btfs, HEADER_BPF_BTF, &entry))
		return make_private(translator, PRIVATE_BPF_BTF, origin_at(0), entry, record);
	if (bpf_features_next(&translator->programs, HEADER_BPF_PROG_INFO, &entry))
		return make_private(translator, PRIVATE_BPF_PROGRAM, origin_at(0), entry, record);
	return false;
}

void translator_free(struct translator *translator)
{
	callchains_free(&translator->chains);
	intern_free(&translator->last_values);
	out_free(&translator->private_record);
}
