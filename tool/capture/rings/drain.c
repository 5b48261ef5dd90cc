#include "capture/rings/drain.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "base/containers/cursor.h"
#include "base/text/units.h"
#include "capture/filter/sieve.h"
#include "capture/rings/losses.h"
#include "capture/rings/scheduler.h"
#include "capture/rings/stamped.h"
#include "kernel/events/perf_event.h"
#include "script/object/outputs.h"

/*
 * The kernel reads the clock before it stores a record, so an older one may still be on its way.
 * How long to wait for it depends on the ring. After a ring's newest record, only a writer that an
 * interrupt overtook can be left. A quiet ring gives no such evidence. A busy ring that stops
 * suddenly may belong to a virtual CPU that the host paused in the middle of a write.
 */
#define IN_FLIGHT_NS (3 * NS_PER_MS)
#define QUIET_RING_NS (15 * NS_PER_MS)
#define PAUSED_CPU_NS (80 * NS_PER_MS)
#define BUSY_RING_BYTES (16 << 10) /* in one pass */

/* A header, an id, the task, the time and one more word: anything less has wrapped around. */
#define LEAST_SAMPLE_SIZE (5 * sizeof(u64))

static inline struct source *source_of(struct drain *drain, u64 id)
{
	if (id != drain->last_id) {
		drain->last_id = id;
		drain->last_source = table_get(&drain->set->sources_by_id, id);
	}
	return drain->last_source;
}

static inline bool is_dropped(struct drain *drain, const struct source *source,
			      const struct sample_start *sample)
{
	if (likely(!drain->overflow.drops_samples))
		return false;
	overflow_count(
		&drain->overflow, source,
		(struct record_origin){ sample->time, sample->pid, sample->tid, sample->cpu });
	return true;
}

/*
 * Returns where the rest goes. It copies by field: a load that spans several fields which were just
 * stored has to wait for them, and that was most of the cost of draining.
 */
static inline u8 *put_start(struct sample_start *to, const struct sample_start *from, size_t size)
{
	*to = (struct sample_start){
		.header = { PERF_RECORD_SAMPLE, from->header.misc, size },
		.id = from->id,
		.ip = from->ip,
		.pid = from->pid,
		.tid = from->tid,
		.time = from->time,
		.cpu = from->cpu,
	};
	return (u8 *)(to + 1);
}

static inline void *reserve_sample(struct drain *drain, const struct source *source, u64 time,
				   size_t size)
{
	return unlikely(source->stacks) ?
		       stack_intake_reserve(&drain->stacks, drain->order, time, size) :
		       order_reserve(drain->order, time, size);
}

static bool is_in_target(const struct drain *drain, const struct sample_start *sample)
{
	const struct target *target = drain->set->target;

	if (sample->time < drain->start_time || !target_has_cpu(target, sample->cpu) ||
	    (sample->pid == drain->self_pid && !drain->include_self))
		return false;
	return !target->members || (sample->time >= target->state->exec_time &&
				    target_has_process(target, sample->pid));
}

/* Script samples omit the CPU, and often the IP; fill them in. Returns the rest of the sample. */
static inline const u8 *read_lean_start(const struct source *source,
					const struct perf_event_header *header, u32 cpu,
					struct sample_start *start)
{
	const u64 *word = (const u64 *)(header + 1) + 1;

	start->header = *header;
	start->id = source->event->index + 1;
	start->ip = source->attr.sample_type & PERF_SAMPLE_IP ? *word++ : 0;
	start->pid = load_u32(word);
	start->tid = load_u32((const u32 *)word + 1);
	start->time = word[1];
	start->cpu = cpu;
	start->reserved = 0;
	return (const u8 *)(word + 2);
}

/* A payload overflowed its record's 16-bit size. */
static NEVER_INLINE void lose_oversized(struct drain *drain, const char *name, u64 time)
{
	struct loss loss = loss_of(LOSS_OUTPUT_FAILED, LOST_EVENTS, 1, name);

	loss.error = EMSGSIZE;
	order_add_loss(drain->order, origin_at(time), &loss);
}

/* Fills in the head of the raw data whose size is at `raw`, and clears its padding. */
static inline void finish_payload(u8 *raw, u32 raw_size, const struct source *source, u32 tid)
{
	const struct script_payload_head head = {
		.type = source->event->attr.config,
		.padding = MIN(source->output->padding, raw_size - sizeof(head)),
		.tid = tid,
	};

	memcpy(raw + sizeof(raw_size), &head, sizeof(head));
	/* The kernel leaves old bytes of the ring there. */
	for (u32 i = 1; i <= head.padding; i++)
		raw[sizeof(raw_size) + raw_size - i] = 0;
}

/*
 * Copies a script's sample, with a tracepoint's common fields before its payload. `rest` is what
 * follows the fixed fields: any call chain, the payload, and any registers and stack.
 */
static inline void take_payload(struct drain *drain, const struct source *source,
				const struct sample_start *start, const u8 *rest, size_t rest_size)
{
	const bool has_chain = source->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
	const size_t raw_at = has_chain ? 8 + 8 * load_u64(rest) : 0;
	const size_t data_at = raw_at + sizeof(u32);
	const u32 data_size = likely(raw_at < rest_size) ? load_u32(rest + raw_at) : 0;
	const u32 raw_size = sizeof(struct script_payload_head) + data_size;
	const size_t size = sizeof(*start) + sizeof(struct script_payload_head) + rest_size;
	u8 *to;

	if (unlikely(data_at + data_size > rest_size || size > UINT16_MAX)) {
		lose_oversized(drain, source->name, start->time);
		return;
	}
	drain->has_results = true;
	to = put_start(reserve_sample(drain, source, start->time, size), start, size);
	if (has_chain)
		memcpy(to, rest, raw_at);
	memcpy(to + raw_at, &raw_size, sizeof(raw_size));
	memcpy(to + data_at + sizeof(struct script_payload_head), rest + data_at,
	       rest_size - data_at);
	finish_payload(to + raw_at, raw_size, source, start->tid);
}

/* Returns the sample's time. */
static inline u64 take_output(struct drain *drain, const struct source *source,
			      const struct perf_event_header *header, u32 cpu)
{
	struct sample_start start;
	const u8 *rest = read_lean_start(source, header, cpu, &start);
	const u8 *end = (const u8 *)header + header->size;

	if ((likely(!source->output->unfiltered) || is_in_target(drain, &start)) &&
	    !is_dropped(drain, source, &start))
		take_payload(drain, source, &start, rest, end > rest ? end - rest : 0);
	return start.time;
}

/* Returns the time of the last sample that it took. */
static inline u64 take_stamped(struct drain *drain, const struct source *source,
			       const struct stamped_sample *sample, const struct stamped_pass *pass)
{
	const struct sample_start start = {
		.pid = sample->pid,
		.tid = tid_of_stamped(sample),
		.time = time_of_stamped(sample, pass->complete),
		.cpu = pass->cpu,
	};

	if (is_dropped(drain, source, &start))
		return start.time;
	drain->has_results = true;
	return stamped_copy(pass, source, sample);
}

static inline void take_sample(struct drain *drain, const struct source *source,
			       const struct sample_start *sample)
{
	struct sample_start *copy;
	size_t size = sample->header.size;

	if (unlikely(source->only_in_probes))
		size = is_in_target(drain, sample) ?
			       probe_time_sample_size(&drain->probe_time, source, sample) :
			       0;
	if (!size || sieve_drops_sample(drain->set, source, sample))
		return;
	if (source->role == ROLE_SAMPLER && source->only_in_probes)
		drain->probe_time.unseen_by_samplers++;
	if (source->role == ROLE_SCHEDULER && !is_dropped(drain, source, sample))
		scheduler_take(drain->order, source, sample, &drain->stacks);
	if (source->role == ROLE_STACKS && !is_dropped(drain, source, sample)) {
		drain->has_results = true;
		stack_intake_add_uncounted(&drain->stacks, drain->order, sample);
	}
	if (source->role != ROLE_SAMPLES ||
	    (sample->pid == drain->self_pid && !drain->include_self) ||
	    is_dropped(drain, source, sample))
		return;
	drain->has_results |= !source->attr.context_switch;
	copy = reserve_sample(drain, source, sample->time, size);
	memcpy(copy, sample, size);
	copy->header.size = size;
	copy->id = source->event->index + 1;
}

static NEVER_INLINE void take_with_stack(struct drain *drain, const struct source *source,
					 const struct perf_event_header *header, u32 cpu)
{
	header = stack_intake_take(&drain->stacks, source, header, cpu);
	if (header && source->role == ROLE_OUTPUT)
		take_output(drain, source, header, cpu);
	else if (header)
		take_sample(drain, source, (const void *)header);
}

struct lost_record {
	struct perf_event_header header;
	struct lost_body body;
	struct trailer trailer;
};

/* The kernel writes LOST together with the record after it. */
static u64 time_of_next_stamped(const struct drain *drain, struct ring ring)
{
	const struct stamped_sample *next = (const void *)ring_next(&ring);

	return next && source_of_stamp(drain->set, next) ? time_of_stamped(next, drain->complete) :
							   monotonic_ns();
}

/* LOST gets the next event's trailer. That of a script lacks the CPU, or is empty. */
static const struct perf_event_header *with_usual_trailer(const struct drain *drain,
							  const struct perf_event_header *header,
							  u32 cpu, struct lost_record *spare)
{
	const size_t before_trailer = offsetof(struct lost_record, trailer);
	const size_t before_cpu = offsetof(struct lost_record, trailer.cpu);

	if (header->size == before_cpu + sizeof(u64)) {
		memcpy(spare, header, before_cpu);
		spare->trailer.id = load_u64((const u8 *)header + before_cpu);
	} else if (header->size == before_trailer) {
		const u64 time = time_of_next_stamped(drain, drain->set->rings[cpu].ring);

		memcpy(spare, header, before_trailer);
		spare->trailer = (struct trailer){ NO_TASK, NO_TASK, time, .id = spare->body.id };
	} else {
		return header;
	}
	spare->header.size = sizeof(*spare);
	spare->trailer.cpu = cpu;
	spare->trailer.reserved = 0;
	return &spare->header;
}

/* Drop the KSYMBOL and BPF_EVENT records of feature probes, ours and libbpf's. */
static bool is_feature_probe(const struct drain *drain, const struct perf_event_header *header)
{
	const struct ksymbol_body *symbol = (const void *)(header + 1);

	return trailer_of(header)->pid == drain->self_pid &&
	       (header->type == PERF_RECORD_BPF_EVENT ||
		(header->type == PERF_RECORD_KSYMBOL &&
		 strncmp(symbol->name, "bpf_prog_", 9) == 0));
}

/* The tool's own samples are dropped, so drop its context switches too. */
static bool is_own_switch(const struct drain *drain, const struct perf_event_header *header)
{
	return header->type == PERF_RECORD_SWITCH_CPU_WIDE &&
	       trailer_of(header)->pid == drain->self_pid && !drain->include_self;
}

/* Some records carry the event's id in their body as well as in the trailer. */
static void rewrite_ids(struct perf_event_header *header, u64 id)
{
	struct throttle_body *throttle = (void *)(header + 1);

	((struct trailer *)trailer_of(header))->id = id;
	if (header->type == PERF_RECORD_LOST)
		((struct lost_body *)(header + 1))->id = id;
	if (header->type == PERF_RECORD_THROTTLE || header->type == PERF_RECORD_UNTHROTTLE)
		throttle->id = throttle->stream_id = id;
}

static void take_sideband(struct drain *drain, const struct perf_event_header *header)
{
	const struct trailer *trailer = trailer_of(header);
	const struct bpf_event_body *program = (const void *)(header + 1);
	struct source *source = source_of(drain, trailer->id);
	struct perf_event_header *copy;
	union sieved_record spare;

	if (!source || is_feature_probe(drain, header) || is_own_switch(drain, header))
		return;
	header = sieve_record(drain->set, source, header, &spare);
	if (!header)
		return;
	if (header->type == PERF_RECORD_BPF_EVENT)
		probe_time_note_program(&drain->probe_time, program);
	if (header->type == PERF_RECORD_THROTTLE)
		source->throttles++;
	if (header->type == PERF_RECORD_BPF_EVENT && drain->loaded_programs)
		vec_push(drain->loaded_programs, program->id);
	if (header->type == PERF_RECORD_LOST_SAMPLES) {
		const struct loss loss =
			loss_of(LOSS_HARDWARE, LOST_SAMPLES, load_u64(header + 1), source->name);

		order_add_loss(drain->order, origin_at(trailer->time), &loss);
	}
	if (!source->event)
		return;
	if (drain->overflow.drops_sideband) {
		overflow_count(&drain->overflow, NULL, origin_at(trailer->time));
		if (tells_of_tasks(header))
			drain->dropped_tasks_at =
				MIN(drain->dropped_tasks_at ?: UINT64_MAX, trailer->time);
		return;
	}
	copy = order_reserve(drain->order, trailer->time, header->size);
	memcpy(copy, header, header->size);
	rewrite_ids(copy, source->event->index + 1);
}

static void note_gap(struct drain *drain, u32 cpu, u64 start, u64 end)
{
	struct cpu_ring *ring = &drain->set->rings[cpu];

	start = MAX(start, ring->gaps_until);
	if (start < end)
		vec_push(&drain->gaps, (struct ring_gap){ start, end, cpu });
	ring->gaps_until = MAX(start, end);
}

static void drain_ring(struct drain *drain, u32 cpu)
{
	struct cpu_ring *ring = &drain->set->rings[cpu];
	const struct stamped_pass pass = { &ring->ring, drain->order, drain->complete, cpu };
	const u64 start = ring->ring.tail;
	u64 time = ring->last_time, lost_at = 0, lost = 0;
	bool was_full;

	ring_begin(&ring->ring);
	if (ring->ring.head == start)
		return;
	for (const struct perf_event_header *header; (header = ring_next(&ring->ring));) {
		struct lost_record spare;

		if (likely(header->type == PERF_RECORD_SAMPLE)) {
			const struct sample_start *sample = (const void *)header;
			const struct stamped_sample *stamped = (const void *)header;
			const struct source *source = source_of_stamp(drain->set, stamped);

			if (source) {
				time = take_stamped(drain, source, stamped, &pass);
				continue;
			}
			source = source_of(drain, sample->id);
			if (unlikely(header->size < LEAST_SAMPLE_SIZE)) {
				lose_oversized(drain, NULL, time);
			} else if (unlikely(source && source->stacks)) {
				time = sample->time;
				take_with_stack(drain, source, header, cpu);
			} else if (likely(source && source->role == ROLE_OUTPUT)) {
				time = take_output(drain, source, header, cpu);
			} else if (source) {
				time = sample->time;
				take_sample(drain, source, sample);
			}
			continue;
		}
		if (header->type == PERF_RECORD_LOST) {
			header = with_usual_trailer(drain, header, cpu, &spare);
			lost += ((const struct lost_body *)(header + 1))->count;
			lost_at = lost_at ?: time;
			note_gap(drain, cpu, time, trailer_of(header)->time);
			stack_intake_forget(&drain->stacks, cpu);
		}
		time = trailer_of(header)->time;
		take_sideband(drain, header);
	}
	stack_intake_leave_ring(&drain->stacks, cpu);
	was_full = ring_is_full(&ring->ring);
	ring_end(&ring->ring);
	if (unlikely(was_full || ring->ring.was_overrun))
		note_gap(drain, cpu, time, monotonic_ns());
	if (unlikely(ring->ring.was_overrun)) {
		const struct loss rest =
			loss_of(LOSS_OUTPUT_FAILED, LOST_RECORDS, LOSS_UNKNOWN, NULL);

		lose_oversized(drain, NULL, time);
		order_add_loss(drain->order, origin_at(time), &rest);
		ring->ring.was_overrun = false;
	}
	ring->last_time = time;
	if (ring->ring.tail - start >= MIN(BUSY_RING_BYTES, ring->ring.size / 8))
		ring->busy_time = time;
	/*
	 * The kernel writes LOST only with the next record that fits, which may never come. Asking
	 * can take a system call for each thread, so ask only if some record would not have fitted.
	 */
	if (lost || was_full ||
	    ring->ring.tail - start + MIN(ring->ring.size / 2, UINT16_MAX) > ring->ring.size)
		losses_of_ring(drain->set,
			       (struct record_origin){ lost_at ?: time, NO_TASK, NO_TASK, cpu },
			       lost, drain->order);
}

/* Just after it was drained. The CPU that runs us is not paused, however suddenly it fell quiet. */
static u64 complete_until(const struct cpu_ring *ring, u64 now, bool is_our_cpu)
{
	if (ring->busy_time + PAUSED_CPU_NS < now)
		return now - QUIET_RING_NS;
	return MAX(ring->last_time - IN_FLIGHT_NS,
		   now - (is_our_cpu ? QUIET_RING_NS : PAUSED_CPU_NS));
}

/* The kernel reads an event that is enabled for a whole CPU on that CPU, and waits for it. */
static bool cpu_answers(const struct event_set *set, u32 cpu)
{
	u64 reading[4];

	vec_for_each(source, &set->sources)
		if ((*source)->role == ROLE_OUTPUT && (*source)->instances[cpu].count)
			return read((*source)->instances[cpu].items->fd, reading, sizeof(reading)) >
			       0;
	return false;
}

u64 drain_call_roll(struct drain *drain)
{
	const u64 now = monotonic_ns();

	for (u32 cpu = 0; cpu < drain->set->target->cpu_slots; cpu++)
		if (drain->set->rings[cpu].ring.page && !cpu_answers(drain->set, cpu))
			return UINT64_MAX;
	drain->roll_called = now;
	drain->roll_settles = monotonic_ns() + IN_FLIGHT_NS;
	return drain->roll_settles;
}

u64 drain_rings(struct drain *drain)
{
	const u64 now = monotonic_ns();
	const u32 our_cpu = sched_getcpu();
	u64 complete = now - IN_FLIGHT_NS;

	for (u32 cpu = 0; cpu < drain->set->target->cpu_slots; cpu++) {
		const struct cpu_ring *ring = &drain->set->rings[cpu];

		if (!ring->ring.page)
			continue;
		overflow_update(&drain->overflow, drain->queued + order_size(drain->order),
				drain->order);
		drain_ring(drain, cpu);
		complete = MIN(complete, complete_until(ring, now, cpu == our_cpu));
	}
	if (now >= drain->roll_settles)
		complete = MAX(complete, drain->roll_called);
	drain->complete = MAX(drain->complete, complete);
	return complete;
}
