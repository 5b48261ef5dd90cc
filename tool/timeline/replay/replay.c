#include "timeline/replay/replay.h"

#include "base/containers/intern.h"
#include "perfdata/header/bpf_features.h"
#include "timeline/replay/queue.h"

#define QUEUE_MEMORY (12U << 20)
#define RECORDS_PER_PROGRESS 0x4000

struct replay {
	struct record_sink stage; /* gets records in their final order */
	struct record_sink *sink;
	bool sink_failed;
	const struct catalog *catalog;
	struct file_map *map;

	struct replay_queue *queue; /* NULL if the file's order stands */
	u64 latest;		    /* of the records in the queue */
	u64 settled;		    /* the same at the end of the round before */
	struct intern counters;	    /* the last value read of each */
};

static inline int hand_on(struct replay *replay, const struct record *record, struct error *err)
{
	if (likely(!replay->sink->put(replay->sink, record, err)))
		return 0;
	replay->sink_failed = true;
	return -1;
}

/* A counter that has moved since it was last read makes a sample, with the change as its period. */
static int hand_on_counter(struct replay *replay, struct record sample, u64 id, u64 value,
			   struct error *err)
{
	const u64 key[] = { id, sample.event->attr.inherit ? sample.tid : 0 };
	struct interned *last;

	sample.event = table_get(&replay->catalog->events_by_id, id);
	if (!sample.event)
		return 0;
	last = intern_bytes(&replay->counters, key, sizeof(key));
	sample.period = value - last->value;
	last->value = value;
	return sample.period ? hand_on(replay, &sample, err) : 0;
}

static int hand_on_counters(struct replay *replay, const struct record *sample, struct error *err)
{
	const u64 format = sample->event->attr.read_format;
	const size_t times = !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
			     !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	const u64 *words = sample->read_values, *member = words + 1 + times;

	if (!(format & PERF_FORMAT_GROUP))
		return hand_on_counter(replay, *sample, words[1 + times], words[0], err);
	for (u64 i = 0; i < words[0]; i++, member += format & PERF_FORMAT_LOST ? 3 : 2)
		if (hand_on_counter(replay, *sample, member[1], member[0], err))
			return -1;
	return 0;
}

static int put(struct record_sink *stage, const struct record *record, struct error *err)
{
	struct replay *replay = container_of(stage, struct replay, stage);

	/* A record that has waited is read a second time. */
	if (replay->queue && file_map_use(replay->map, record->header->size, err))
		return -1;
	if (unlikely(record->read_values) && !replay->catalog->ours &&
	    record->event->attr.read_format & PERF_FORMAT_ID)
		return hand_on_counters(replay, record, err);
	return hand_on(replay, record, err);
}

/* All that a round promises: nothing after it is older than the newest of the round before. */
static int end_round(struct replay *replay, struct error *err)
{
	const u64 limit = replay->settled;

	if (!replay->queue || replay_queue_is_empty(replay->queue))
		return 0;
	replay->settled = replay->latest;
	if (replay_queue_release(replay->queue, limit, &replay->stage, err))
		return -1;
	if (replay_queue_is_empty(replay->queue))
		replay->latest = 0;
	return 0;
}

static inline int take(struct replay *replay, const struct perf_event_header *header,
		       struct error *err)
{
	struct record record;

	if (unlikely(header->type == RECORD_FINISHED_ROUND))
		return end_round(replay, err);
	if (replay->queue) {
		const u64 time = record_time(replay->catalog, header);

		if (likely(time && time != UINT64_MAX)) {
			replay->latest = MAX(replay->latest, time);
			return replay_queue_add(replay->queue, header, time, err);
		}
	}
	if (record_parse(replay->catalog, header, &record, err))
		return error_prefix(err, "damaged");
	return put(&replay->stage, &record, err);
}

static int take_all(struct replay *replay, struct reader *reader,
		    const struct replay_options *options, struct error *err)
{
	struct record_sink *sink = replay->sink;

	for (u32 count = 1;; count++) {
		const struct perf_event_header *header;
		const enum input_status status = reader_next(reader, &header, err);

		if (likely(status == INPUT_RECORD)) {
			if (take(replay, header, err))
				return -1;
		} else if (status == INPUT_IDLE) {
			replay->sink_failed = sink->flush && sink->flush(sink, 0, err);
			if (replay->sink_failed)
				return -1;
		} else {
			return status;
		}
		if (unlikely(count % RECORDS_PER_PROGRESS == 0) && options->progress)
			options->progress(reader_position(reader), reader_recording(reader)->size,
					  options->context);
	}
}

int replay(struct reader *reader, const struct catalog *catalog,
	   const struct replay_options *options, struct record_sink *sink, struct error *err)
{
	const struct recording *recording = reader_recording(reader);
	struct replay replay = {
		.stage.put = put, .sink = sink, .catalog = catalog, .map = reader_map(reader)
	};
	struct error later; /* than the first, which is the one to report */
	int result = 0;

	/* Without times on its side-band records, perf sorts only a pipe. */
	if (!catalog->ours && (recording->is_pipe || catalog->events.items[0]->attr.sample_id_all))
		replay.queue = replay_queue_create(catalog, replay.map, QUEUE_MEMORY);
	if (!catalog->ours && options->bpf_programs)
		result = bpf_features_send(&recording->features, &replay.stage, err);
	if (!result)
		result = take_all(&replay, reader, options, err);
	if (replay.queue && !replay.sink_failed)
		result |= replay_queue_release(replay.queue, UINT64_MAX, &replay.stage,
					       result ? &later : err);
	if (!result)
		result = file_map_check(replay.map, err);
	if (result && !replay.sink_failed)
		error_prefix(err, "%s", reader_name(reader));
	if (!replay.sink_failed && sink->finish)
		result |= sink->finish(sink, result ? &later : err);
	if (!result && reader_incomplete(reader))
		notice("%s is incomplete: it was cut short, or its run did not finish; "
		       "every whole record in it was read",
		       reader_name(reader));

	if (replay.queue)
		replay_queue_free(replay.queue);
	intern_free(&replay.counters);
	return result;
}
