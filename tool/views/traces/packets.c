#include "views/traces/packets.h"

#include "base/containers/intern.h"
#include "base/guard.h"
#include "views/names.h"
#include "views/packing.h"

/* Perfetto asks that a compressed packet stay under 512 KiB. */
#define BATCH_SIZE (256 << 10)

#define REALTIME_CLOCK 1
#define MONOTONIC_CLOCK 3

static void out_packet(struct out *out, Perfetto__Packet *packet)
{
	Perfetto__Trace trace = PERFETTO__TRACE__INIT;

	trace.n_packets = 1;
	trace.packets = &packet;
	out_message(out, &trace.base);
}

static void address(const struct packets *packets, Perfetto__Packet *packet)
{
	if (packets->machine)
		SET(*packet, machine, packets->machine);
	if (!packet->has_sequence)
		SET(*packet, sequence, MAIN_SEQUENCE);
}

/* Times are those of the wall clock, the only one that machines share. */
static void put_clocks(const struct packets *packets)
{
	Perfetto__Reading wall = PERFETTO__READING__INIT, own = wall, *readings[] = { &wall, &own };
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;
	Perfetto__Clocks clocks = PERFETTO__CLOCKS__INIT;

	wall.clock = clocks.shown = REALTIME_CLOCK;
	wall.time = packets->catalog->reference_wall_ns;
	own.clock = MONOTONIC_CLOCK;
	own.time = packets->catalog->reference_ns;
	clocks.readings = readings;
	/* perf may have used any clock. */
	clocks.n_readings = packets->catalog->prints_like_perf ? 1 : 2;
	packet.clocks = &clocks;
	address(packets, &packet);
	out_packet(packets->out, &packet);
}

static void put_system(const struct packets *packets)
{
	const struct catalog *catalog = packets->catalog;
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;
	Perfetto__System system = PERFETTO__SYSTEM__INIT;
	Perfetto__Kernel kernel = PERFETTO__KERNEL__INIT;
	AUTO(out_free) struct out host = {};

	kernel.name = "Linux";
	kernel.release = catalog->release;
	kernel.architecture = catalog->arch;
	escape_name(&host, catalog->hostname ?: "");
	system.host = host.size ? (char *)out_text(&host) : NULL;
	system.kernel = &kernel;
	packet.system = &system;
	address(packets, &packet);
	out_packet(packets->out, &packet);
}

void packets_start(struct packets *packets, const struct catalog *catalog, struct out *out)
{
	const char *host = catalog->hostname;

	*packets = (struct packets){ .catalog = catalog, .out = out };
	/* Keeps the threads of machines apart, and the tracks of runs, when traces are merged. */
	if (host && *host && catalog->reference_wall_ns)
		packets->machine = (u32)hash_bytes(host, strlen(host)) >> 1 | 1;
	packets->run = hash_bytes(&catalog->reference_wall_ns, sizeof(u64)) << 32;
	if (catalog->reference_wall_ns)
		put_clocks(packets);
	put_system(packets);
}

void packets_put(struct packets *packets, Perfetto__Packet *packet, u64 time)
{
	const struct catalog *catalog = packets->catalog;

	if (time)
		SET(*packet, time, time);
	if (time && catalog->reference_wall_ns) {
		packet->time += catalog->reference_wall_ns - catalog->reference_ns;
		SET(*packet, clock, REALTIME_CLOCK);
	}
	address(packets, packet);
	out_packet(&packets->batch, packet);
	if (packets->batch.size >= BATCH_SIZE)
		packets_end_batch(packets);
}

u64 packets_put_track(struct packets *packets, Perfetto__Track *track)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	track->id = track->id ?: packets->run + ++packets->tracks;
	packet.track = track;
	packets_put(packets, &packet, 0);
	return track->id;
}

void packets_put_event(struct packets *packets, Perfetto__Event *event, u64 time)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	packet.event = event;
	packets_put(packets, &packet, time ?: 1);
}

void packets_end_batch(struct packets *packets)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;
	AUTO(out_free) struct out deflated = {};

	if (!packets->batch.size)
		return;
	out_deflated(&deflated, &packets->batch, WRAP_ZLIB);
	SET(packet, deflated_trace, ((ProtobufCBinaryData){ deflated.size, (u8 *)deflated.data }));
	out_packet(packets->out, &packet);
	packets->batch.size = 0;
}

void packets_free(struct packets *packets)
{
	out_free(&packets->batch);
}
