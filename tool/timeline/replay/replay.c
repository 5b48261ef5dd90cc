#include "timeline/replay/replay.h"

#include "perfdata/read/translate.h"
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
	bool translates;
	struct translator translator;
};

static inline int hand_on(struct replay *replay, const struct record *record, struct error *err)
{
	if (likely(!replay->sink->put(replay->sink, record, err)))
		return 0;
	replay->sink_failed = true;
	return -1;
}

static int hand_on_translated(struct replay *replay, struct error *err)
{
	for (struct record record; translator_next(&replay->translator, &record);)
		if (hand_on(replay, &record, err))
			return -1;
	return 0;
}

static int put(struct record_sink *stage, const struct record *record, struct error *err)
{
	struct replay *replay = container_of(stage, struct replay, stage);

	/* A record that has waited is read a second time. */
	if (replay->queue && file_map_use(replay->map, record->header->size, err))
		return -1;
	if (!replay->translates || likely(!needs_translation(record)))
		return hand_on(replay, record, err);
	translate_record(&replay->translator, record);
	return hand_on_translated(replay, err);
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
		.stage.put = put,
		.sink = sink,
		.catalog = catalog,
		.map = reader_map(reader),
		.translates = reader_is_perfs(reader),
		.translator.catalog = catalog,
	};
	struct error later; /* than the first, which is the one to report */
	int result = 0;

	if (reader_needs_sorting(reader))
		replay.queue = replay_queue_create(catalog, replay.map, QUEUE_MEMORY);
	if (replay.translates && options->bpf_programs) {
		translate_header(&replay.translator, &recording->features);
		result = hand_on_translated(&replay, err);
	}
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
	translator_free(&replay.translator);
	return result;
}
