/*
 * Sorts perf's records by time in bounded memory. None can be shown until its round ends, and a
 * round may be the whole file, so what does not fit is merge-sorted through a temporary file.
 */
#pragma once

#include "perfdata/read/file_map.h"
#include "records/stream/catalog.h"
#include "records/stream/record.h"

struct replay_queue;

/* `memory` is how many bytes of records may wait in memory. */
struct replay_queue *replay_queue_create(const struct catalog *catalog, struct file_map *map,
					 size_t memory);
void replay_queue_free(struct replay_queue *queue);

/* Adds a kernel record. It is copied, unless it lies in the mapped file. */
int replay_queue_add(struct replay_queue *queue, const struct perf_event_header *header, u64 time,
		     struct error *err);

/*
 * Takes out the earliest record, which is valid until the next call. Equal times keep their order
 * of arrival. Returns NULL if none is due by `time`, and only then may records be added. An error
 * is NULL too, and sets *failed.
 */
const struct perf_event_header *replay_queue_next(struct replay_queue *queue, u64 time,
						  bool *failed, struct error *err);

bool replay_queue_is_empty(const struct replay_queue *queue);
