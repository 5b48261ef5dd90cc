#include "timeline/replay/replay.h"

#include "base/alloc.h"
#include "perfdata/read/late_symbols.h"
#include "perfdata/read/translate.h"
#include "records/stream/private.h"
#include "timeline/replay/queue.h"

#define QUEUE_MEMORY (12U << 20)
#define RECORDS_PER_PROGRESS 0x4000

struct replay {
	struct reader *reader;
	const struct catalog *catalog;
	struct file_map *map;
	struct replay_options options;
	u32 records_read;

	bool is_perfs;
	bool translating; /* there are records that the reader did not give */
	struct translator translator;

	/* The names at the end of our recording, which go out as soon as any are announced. */
	bool has_looked_ahead;
	struct out late_symbols;
	size_t late_symbols_sent;

	/*
	 * Sorting. A FINISHED_ROUND promises only that no later record is older than the newest one
	 * before the previous FINISHED_ROUND.
	 */
	struct replay_queue *queue; /* NULL if the file is in order */
	u64 newest;		    /* of the times in the queue */
	u64 newest_last_round;
	size_t round_start; /* in the map */
	bool releasing;	    /* the queue gives up its records, as far as `release_until` */
	u64 release_until;
	bool queue_failed;

	/* Once reading has stopped, the queue is emptied before the caller learns why. */
	bool stopped, failed;
	struct error failure;
};

struct replay *replay_create(struct reader *reader, const struct catalog *catalog,
			     const struct replay_options *options)
{
	struct replay *replay = NEW(struct replay);

	replay->reader = reader;
	replay->catalog = replay->translator.catalog = catalog;
	replay->map = reader_map(reader);
	replay->options = *options;
	replay->is_perfs = reader_is_perfs(reader);
	replay->translating = replay->is_perfs && options->bpf_programs;
	if (replay->translating)
		translate_header(&replay->translator, &reader_recording(reader)->features);
	if (reader_needs_sorting(reader)) {
		replay->queue = replay_queue_create(catalog, replay->map, QUEUE_MEMORY);
		replay->map->wanted_from = 0;
	}
	return replay;
}

void replay_free(struct replay *replay)
{
	if (replay->queue)
		replay_queue_free(replay->queue);
	translator_free(&replay->translator);
	out_free(&replay->late_symbols);
	free(replay);
}

static ALWAYS_INLINE enum input_status
read_record(struct replay *replay, const struct perf_event_header **header, struct error *err)
{
	if (unlikely(++replay->records_read % RECORDS_PER_PROGRESS == 0) &&
	    replay->options.progress)
		replay->options.progress(reader_position(replay->reader),
					 reader_recording(replay->reader)->size,
					 replay->options.context);
	return reader_next(replay->reader, header, err);
}

static void start_round(struct replay *replay)
{
	replay->releasing = false;
	if (replay_queue_is_empty(replay->queue))
		replay->newest = 0;
	/* What is left in the queue is of the round that has just ended. */
	replay->map->wanted_from = replay->round_start;
	replay->round_start = replay->map->front;
}

static void end_round(struct replay *replay)
{
	if (replay_queue_is_empty(replay->queue))
		return;
	replay->releasing = true;
	replay->release_until = replay->newest_last_round;
	replay->newest_last_round = replay->newest;
}

/* `failure` is NULL at the end of the recording. */
static void stop_reading(struct replay *replay, const struct error *failure)
{
	replay->stopped = replay->releasing = true;
	replay->release_until = UINT64_MAX;
	replay->failed = failure;
	if (failure)
		replay->failure = *failure;
}

/*
 * Queues records until some can be released, and then returns INPUT_END. Returns earlier for a
 * record that does not wait in the queue, or for an idle pipe.
 */
static enum input_status fill_queue(struct replay *replay, const struct perf_event_header **header,
				    struct error *err)
{
	while (!replay->releasing) {
		const enum input_status status = read_record(replay, header, err);
		u64 time;

		if (unlikely(status != INPUT_RECORD)) {
			if (status == INPUT_IDLE)
				return status;
			stop_reading(replay, status == INPUT_FAILED ? err : NULL);
		} else if (unlikely((*header)->type == RECORD_FINISHED_ROUND)) {
			end_round(replay);
		} else {
			/* As in perf, a record without a time does not wait. */
			time = record_time(replay->catalog, *header);
			if (unlikely(!time || time == UINT64_MAX))
				return INPUT_RECORD;
			replay->newest = MAX(replay->newest, time);
			if (replay_queue_add(replay->queue, *header, time, err))
				stop_reading(replay, err);
		}
	}
	return INPUT_END;
}

static ALWAYS_INLINE enum input_status
next_sorted(struct replay *replay, const struct perf_event_header **header, struct error *err)
{
	for (;;) {
		if (unlikely(!replay->releasing)) {
			const enum input_status status = fill_queue(replay, header, err);

			if (status != INPUT_END)
				return status;
		}
		*header = replay_queue_next(replay->queue, replay->release_until,
					    &replay->queue_failed, err);
		/* Its page may have been unmapped while it waited, and is then read again. */
		if (likely(*header))
			return file_map_use(replay->map, *header, (*header)->size, err) ?
				       INPUT_FAILED :
				       INPUT_RECORD;
		if (replay->queue_failed || replay->stopped)
			return replay->queue_failed ? INPUT_FAILED : INPUT_END;
		start_round(replay);
	}
}

static ALWAYS_INLINE enum input_status
next_in_file(struct replay *replay, const struct perf_event_header **header, struct error *err)
{
	enum input_status status;

	do {
		status = read_record(replay, header, err);
	} while (status == INPUT_RECORD && unlikely((*header)->type == RECORD_FINISHED_ROUND));
	return status;
}

/* Handles any status but INPUT_RECORD. Of several errors, reports the first. */
static NEVER_INLINE enum input_status conclude(struct replay *replay, enum input_status status,
					       struct error *err)
{
	if (status == INPUT_IDLE)
		return status;
	if (replay->failed)
		*err = replay->failure;
	else if (status == INPUT_END && !file_map_check(replay->map, err))
		return INPUT_END;
	error_prefix(err, "%s", reader_name(replay->reader));
	return INPUT_FAILED;
}

static NEVER_INLINE void look_ahead(struct replay *replay)
{
	const struct recording *recording = reader_recording(replay->reader);

	if (!replay->has_looked_ahead && recording->seekable)
		read_late_symbols(recording, &replay->late_symbols);
	replay->has_looked_ahead = replay->translating = true;
}

static NEVER_INLINE bool next_late_symbols(struct replay *replay, struct record *record)
{
	struct error never; /* a private record always parses */

	if (replay->late_symbols_sent == replay->late_symbols.size)
		return false;
	record_parse(NULL, (const void *)(replay->late_symbols.data + replay->late_symbols_sent),
		     record, &never);
	replay->late_symbols_sent += record_size(record->header);
	return true;
}

static ALWAYS_INLINE enum input_status next(struct replay *replay, struct record *record,
					    struct error *err)
{
	for (;;) {
		const struct perf_event_header *header;
		enum input_status status;

		if (unlikely(replay->translating)) {
			replay->translating = replay->is_perfs ?
						      translator_next(&replay->translator, record) :
						      next_late_symbols(replay, record);
			if (replay->translating)
				return INPUT_RECORD;
		}

		status = replay->queue ? next_sorted(replay, &header, err) :
					 next_in_file(replay, &header, err);
		if (unlikely(status != INPUT_RECORD)) {
			replay->translating =
				status == INPUT_END && translate_end(&replay->translator);
			if (replay->translating)
				continue;
			return conclude(replay, status, err);
		}
		if (unlikely(record_parse(replay->catalog, header, record, err))) {
			error_prefix(err, "damaged");
			if (!replay->queue || replay->stopped)
				return conclude(replay, INPUT_FAILED, err);
			stop_reading(replay, err);
		} else if (replay->is_perfs && unlikely(needs_translation(record))) {
			translate_record(&replay->translator, record);
			replay->translating = true;
		} else {
			if (unlikely(record->private_kind == PRIVATE_LATE_SYMBOLS))
				look_ahead(replay);
			return INPUT_RECORD;
		}
	}
}

enum input_status replay_next(struct replay *replay, struct record *record, struct error *err)
{
	return next(replay, record, err);
}

int replay_into(struct record_sink *sink, struct reader *reader, const struct catalog *catalog,
		const struct replay_options *options, struct error *err)
{
	struct replay *replay = replay_create(reader, catalog, options);
	enum input_status status;
	struct record record;
	struct error ignored; /* the recording's error comes first */
	int result = 0;

	do {
		status = next(replay, &record, err);
		if (likely(status == INPUT_RECORD))
			result = sink->put(sink, &record, err);
		else if (status == INPUT_IDLE && sink->flush)
			result = sink->flush(sink, 0, err);
	} while (status > INPUT_END && !result);
	if (!result && sink->finish)
		result = sink->finish(sink, status == INPUT_FAILED ? &ignored : err);
	replay_free(replay);

	if (result || status == INPUT_FAILED)
		return -1;
	if (reader_incomplete(reader))
		notice("%s is incomplete: it was cut short, or its run did not finish; "
		       "every whole record in it was read",
		       reader_name(reader));
	return 0;
}
