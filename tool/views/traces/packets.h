/* A Perfetto trace as a series of packets, which are compressed a batch at a time. */
#pragma once

#include "base/containers/out.h"
#include "records/stream/catalog.h"
#include "views/traces/perfetto.pb-c.h"

/* Gives an optional number of a message its value. */
#define SET(message, field, value) ((message).has_##field = true, (message).field = (value))

/* Every packet belongs to a sequence. Events are on this one. */
#define MAIN_SEQUENCE 1

struct packets {
	const struct catalog *catalog;
	struct out *out;
	struct out batch;
	u32 machine;
	u64 run; /* is added to the numbers of tracks and arrows, to make their ids */
	u32 tracks;
};

/* Appends what opens the trace to `out`, which then takes each batch. */
void packets_start(struct packets *packets, const struct catalog *catalog, struct out *out);

/* The packet is on the main sequence unless it names another. `time` is a record's, or 0. */
void packets_put(struct packets *packets, Perfetto__Packet *packet, u64 time);

/* Gives the track an id unless it has one, and returns that. */
u64 packets_put_track(struct packets *packets, Perfetto__Track *track);
void packets_put_event(struct packets *packets, Perfetto__Event *event, u64 time);

void packets_end_batch(struct packets *packets);
void packets_free(struct packets *packets);

static inline Perfetto__Event event_on(u64 track, Perfetto__Event__Type type)
{
	Perfetto__Event event = PERFETTO__EVENT__INIT;

	event.track = track;
	event.type = type;
	return event;
}
