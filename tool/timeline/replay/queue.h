/*
 * timeline/order/order.h in bounded memory. perf's files say only at the end of a round what may be
 * shown, and a round may be the whole file: what does not fit waits in a temporary file.
 */
#pragma once

#include "perfdata/read/file_map.h"
#include "records/stream/catalog.h"
#include "records/stream/record.h"

struct replay_queue;

/* `memory` is how many bytes of records may wait there. */
struct replay_queue *replay_queue_create(const struct catalog *catalog, struct file_map *map,
					 size_t memory);
void replay_queue_free(struct replay_queue *queue);

/* Takes a record of the kernel's: a copy, unless the map holds it. */
int replay_queue_add(struct replay_queue *queue, const struct perf_event_header *header, u64 time,
		     struct error *err);

/* Hands on every record up to and including `time`. Equal times keep their order of arrival. */
int replay_queue_release(struct replay_queue *queue, u64 time, struct record_sink *sink,
			 struct error *err);

bool replay_queue_is_empty(const struct replay_queue *queue);
