#include "capture/existing/own_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sched.h>

#include "base/guard.h"
#include "base/text/units.h"
#include "capture/sideband/program_details.h"
#include "kernel/events/perf_event.h"
#include "kernel/features.h"
#include "probes/probes.h"

/* Room for about 1,500 functions. */
#define LOAD_RING_SIZE (256 << 10)

static void note_ids(struct own_programs *own, const struct script *script)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, script->object) {
		struct bpf_prog_info info = {};
		u32 size = sizeof(info);

		if (bpf_program__fd(program) >= 0 &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			vec_push(&own->ids, info.id);
	}
	sort_unique(&own->ids);
}

/* On older kernels that would spoil the records of other perf users: see ring_trim(). */
static bool can_listen_on_cpu(void)
{
	return kernel_is_at_least("7.3") && kernel_has(FEATURE_CPU_WIDE_EVENTS);
}

/* Returns the CPU, or -1 if the thread stays free to move. */
static int stay_on_this_cpu(cpu_set_t *before)
{
	const int cpu = sched_getcpu();
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (sched_getaffinity(0, sizeof(*before), before) ||
	    sched_setaffinity(0, sizeof(one), &one))
		return -1;
	return cpu;
}

/* The records come from an event on `cpu`, or if that is -1, on this thread. */
static int load_with_records(struct own_programs *own, struct script *script,
			     const struct script_options *options, const struct script_host *host,
			     int cpu, struct error *err)
{
	struct perf_event_attr attr = perf_attr_dummy();
	AUTO(ring_unmap) struct ring ring = {};
	AUTO_CLOSE int fd = -1;
	const u32 self = gettid();

	attr.ksymbol = attr.bpf_event = 1;
	fd = perf_open(&attr, cpu < 0 ? 0 : -1, cpu, 0);
	if (fd < 0)
		return perf_open_failed(&attr, "for the script's own symbols", err);
	if (ring_map(&ring, fd, LOAD_RING_SIZE, err) || script_load(script, options, host, err))
		return -1;
	ring_begin(&ring);
	for (const struct perf_event_header *header; (header = ring_next(&ring));)
		if (trailer_of(header)->tid == self)
			out_bytes(&own->records, header, header->size);
	if (ring.head > ring.size - 1024)
		notice("%s has too many functions for all to be named", script->name);
	if (cpu >= 0 && cpu != sched_getcpu())
		notice("CPU %d was taken away during the load: functions of %s may lack names", cpu,
		       script->name);
	return 0;
}

/* The machine's first event on a thread waits for RCU, up to 20 ms. One on a CPU does not. */
int own_programs_load(struct own_programs *own, struct script *script,
		      const struct script_options *options, const struct script_host *host,
		      struct error *err)
{
	cpu_set_t cpus;
	int cpu, result;

	if (probes_prepare(script, &options->probes, host, err))
		return -1;
	cpu = can_listen_on_cpu() ? stay_on_this_cpu(&cpus) : -1;
	result = load_with_records(own, script, options, host, cpu, err);
	if (cpu >= 0)
		sched_setaffinity(0, sizeof(cpus), &cpus);
	if (result)
		return -1;
	note_ids(own, script);
	return probes_name_sites(script, err);
}

static const struct perf_event_header *record_at(const struct own_programs *own, size_t offset)
{
	return (const struct perf_event_header *)(own->records.data + offset);
}

static void add_record(const struct perf_event_header *header, bool announces,
		       const struct event *event, struct order *order)
{
	const struct trailer *trailer = trailer_of(header);
	const struct ksymbol_body *symbol = (const void *)(header + 1);
	struct perf_event_header *copy;

	if (announces && header->type == PERF_RECORD_KSYMBOL)
		order_add_private(order, PRIVATE_SCRIPT_SYMBOL, origin_at(trailer->time),
				  &symbol->address, sizeof(symbol->address));
	copy = memcpy(order_reserve(order, trailer->time, header->size), header, header->size);
	((struct trailer *)trailer_of(copy))->id = event->ids.items[0];
}

static void add_details(const script_list *scripts, struct order *order)
{
	AUTO(program_details_free) struct program_details details = {};
	AUTO(out_free) struct out records = {};
	struct bpf_program *program;

	vec_for_each(script, scripts)
		bpf_object__for_each_program(program, (*script)->object)
			if (bpf_program__fd(program) >= 0)
				program_details_add(&details, bpf_program__fd(program), 0,
						    &records);
	order_add(order, records.data, records.size);
}

void own_programs_add(const struct own_programs *own, const script_list *scripts, bool details,
		      const struct event *event, struct order *order)
{
	size_t first = 0;

	if (details)
		add_details(scripts, order);
	/* A load gives a KSYMBOL for each function, then a BPF_EVENT with the program's id. */
	for (size_t at = 0; at < own->records.size; at += record_at(own, at)->size) {
		const struct perf_event_header *header = record_at(own, at);
		const struct bpf_event_body *program = (const void *)(header + 1);

		if (header->type == PERF_RECORD_KSYMBOL)
			continue;
		if (header->type == PERF_RECORD_BPF_EVENT && sorted_has(&own->ids, program->id))
			for (; first <= at; first += record_at(own, first)->size)
				add_record(record_at(own, first), !own->are_built_in, event, order);
		first = at + header->size;
	}
}

void own_programs_free(struct own_programs *own)
{
	out_free(&own->records);
	vec_free(&own->ids);
}
