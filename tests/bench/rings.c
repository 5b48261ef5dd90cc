/*
 * `rings SCRIPT KIND RINGS FORMAT FILE` fills that many rings in memory, as the kernel would, and
 * runs the tool's drain, queue, order and view over them as fast as they go. FORMAT is a view, or
 * "record". Prints the samples, the nanoseconds that they took, and those of one idle pass.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "capture/existing/existing.h"
#include "capture/plan/stamps.h"
#include "capture/rings/drain.h"
#include "capture/run/queue.h"
#include "capture/stacks/stacks.h"
#include "perfdata/write/writer.h"
#include "real_stacks.h"
#include "records/stream/build.h"
#include "timeline/names/keeper.h"
#include "views/registry.h"

/* The records' clock ticks once a byte on average, which makes a flood of about the cap's rate. */
#define FLOOD_BYTES (64U << 20)
#define START_TIME NS_PER_SECOND
#define HELD_BACK_NS (4 * NS_PER_MS)

#define WARM_BLOCKS 64
#define WARM_BLOCK_SIZE (1 << 20)

#define IDLE_PASSES 1000
#define CHAINS 1024
#define CHAIN_DEPTH 16
#define CALL_SITES 2048

struct bench {
	const struct kind *kind;
	struct capture_options options;
	script_list scripts;
	struct catalog catalog;
	struct target target;
	struct event_set set;
	struct plan plan;
	struct stacks stacks;
	struct drain drain;
	struct source *source;
	struct record_origin origin; /* of the sample being made */

	u64 samples;
	VEC(u64) wake_times;
	VEC(u64) heads; /* of each ring, at each of those times */

	struct record_sink both; /* the recording and the timeline */
	struct record_sink *recording;
	struct timeline *timeline;
};

/* A kind of sample. `add_rest` appends what follows the one-word fields. */
struct kind {
	const char *name;
	const char *event; /* as for -e, or NULL for the script's EVENT */
	enum call_graph call_graph;
	void (*add_rest)(struct out *sample, const struct bench *bench);
	u32 bytes_a_tick; /* of the records' clock: more for large samples */
};

extern const char _start[], etext[]; /* NOLINT(bugprone-reserved-identifier): the linker's */

static struct error error;

static void insist(bool holds, const char *complaint)
{
	if (holds)
		return;
	fprintf(stderr, "rings: %s\n", complaint);
	exit(EXIT_FAILURE);
}

static void require(bool succeeded)
{
	insist(succeeded, error.message);
}

static u64 scatter(u64 number)
{
	return hash_bytes(&number, sizeof(number));
}

static void add_word(struct out *sample, u64 word)
{
	out_object(sample, word);
}

/* That of lseek.bpf.c. */
static void add_payload(struct out *sample, const struct bench *bench)
{
	const struct script_output *output = bench->source->output;
	const u64 stamp = (u64)output->stamp << BTL_STAMP_SHIFT | (u64)bench->origin.pid << 32 |
			  bench->origin.tid;
	const u64 payload[] = { stamp, bench->origin.time, 8, -1, bench->samples, 0 };
	const u32 size = sizeof(payload) + output->padding;

	out_object(sample, size);
	out_object(sample, payload);
	out_repeat(sample, 0, size - sizeof(payload));
}

static u64 call_site(u64 number)
{
	return (uintptr_t)_start + scatter(number % CALL_SITES) % (etext - _start);
}

/* Of places in this program, so that the frames have names. */
static void add_chain(struct out *sample, const struct bench *bench)
{
	const u64 chain = scatter(bench->samples) % CHAINS;

	add_word(sample, 1 + CHAIN_DEPTH);
	add_word(sample, PERF_CONTEXT_USER);
	for (u64 depth = 0; depth < CHAIN_DEPTH; depth++)
		add_word(sample, call_site(scatter(chain * CHAIN_DEPTH + depth)));
}

/* As the kernel copies a stack for `run -g` of the whole system: most of its room stays unused. */
static void add_copy(struct out *sample, const struct bench *bench)
{
	static const struct real_stack *stacks;
	const u64 room = bench->source->attr.sample_stack_user;
	const struct real_stack *stack;

	stacks = stacks ?: real_stacks_take();
	stack = &stacks[scatter(bench->samples) % REAL_STACKS];
	add_word(sample, 2);
	add_word(sample, PERF_CONTEXT_USER);
	add_word(sample, stack->ip);
	add_word(sample, PERF_SAMPLE_REGS_ABI_64);
	out_object(sample, stack->registers);
	add_word(sample, room);
	out_bytes(sample, stack->bytes, stack->size);
	out_repeat(sample, 0, room - stack->size);
	add_word(sample, stack->size);
}

static const struct kind kinds[] = {
	{ "events", NULL, CALL_GRAPH_NONE, add_payload, 1 },
	{ "chains", "cpu-clock:u", CALL_GRAPH_FP, add_chain, 1 },
	{ "copies", "cpu-clock/freq=999/u", CALL_GRAPH_AUTO, add_copy, 8 },
};

static void add_script_source(struct bench *bench, const char *path)
{
	const struct perf_event_attr attr = perf_attr_bpf_output();

	require(!scripts_open(&bench->scripts, &(struct script_source){ .path = path }, 1,
			      &(struct script_options){}, &error));
	stamps_assign(&bench->scripts);
	vec_for_each(output, &bench->scripts.items[0]->outputs) {
		struct source *source;

		if (output->schema->print_text)
			continue;
		source = event_set_add(&bench->set, ROLE_OUTPUT, "seek", &attr);
		source->output = output;
		bench->set.sources_by_stamp[output->stamp] = source;
		catalog_add_schema(&bench->catalog, output->schema);
	}
	/* The plan would ask the script for its probes, and it has none. */
	bench->scripts.count = 0;
}

static void plan_run(struct bench *bench, const char *script, u32 rings)
{
	bench->options.call_graph = bench->kind->call_graph;
	bench->target = (struct target){ .cpu_slots = rings,
					 .chosen_cpus = &bench->options.target.cpus,
					 .sample_filter = -1 };
	for (u32 cpu = 0; cpu < rings; cpu++)
		vec_push(&bench->target.online_cpus, cpu);
	event_set_init(&bench->set, &bench->target);
	if (bench->kind->event)
		vec_push(&bench->options.events, bench->kind->event);
	else
		add_script_source(bench, script);
	bench->plan = (struct plan){ &bench->options, &bench->scripts, &bench->catalog,
				     .set = &bench->set };
	bench->stacks = (struct stacks){ &bench->options, &bench->scripts, .set = &bench->set };
	require(!plan_events(&bench->plan, &error) && !plan_scripts(&bench->plan, NULL, &error));
	stacks_plan(&bench->stacks);
	bench->source = bench->set.sources.items[0];
	bench->set.ring_size = MAX(ring_usual_size(rings), bench->set.wanted_ring_size);
	bench->drain = (struct drain){ .set = &bench->set,
				       .order = order_create(&bench->catalog),
				       .overflow.limit = overflow_limit(&bench->set, 0, false) };
}

/* Each CPU runs one thread of this process. */
static u32 thread_on(u32 pid, u32 cpu)
{
	return pid + 1 + 64 * cpu + scatter(cpu) % 64;
}

static void describe_tasks(struct bench *bench)
{
	struct existing existing = { bench->plan.sideband, bench->drain.order,
				     .needs = &(struct needs){ .old_mappings = true } };
	struct out records = {};

	existing_process(&existing, getpid());
	vec_for_each(cpu, &bench->target.online_cpus) {
		const struct comm_body task = { getpid(), thread_on(getpid(), *cpu) };

		build_sideband(&records, existing.event,
			       (struct perf_event_header){ .type = PERF_RECORD_COMM },
			       (struct record_origin){ 0, task.pid, task.tid, *cpu }, &task,
			       sizeof(task), "worker");
	}
	order_add(existing.order, records.data, records.size);
	out_free(&records);
}

/* Each ring has room for all of its flood, so that no writer needs a CPU beside the reader. */
static void map_rings(struct bench *bench)
{
	const size_t size = 2UL * FLOOD_BYTES * bench->kind->bytes_a_tick / bench->target.cpu_slots;

	vec_for_each(cpu, &bench->target.online_cpus) {
		struct ring *ring = &bench->set.rings[*cpu].ring;

		ring->page = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		insist(ring->page != MAP_FAILED, "cannot map a ring");
		ring->data = (const u8 *)ring->page + getpagesize();
		ring->size = size;
		table_put(&bench->set.sources_by_id, 1 + *cpu, bench->source);
	}
}

static void make_sample(struct out *sample, struct bench *bench, struct record_origin origin)
{
	const u64 fields = bench->source->attr.sample_type;
	const struct perf_event_header header = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 0 };

	sample->size = 0;
	out_object(sample, header);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		add_word(sample, 1 + origin.cpu);
	if (fields & PERF_SAMPLE_IP)
		add_word(sample, call_site(0));
	if (fields & PERF_SAMPLE_TID)
		add_word(sample, origin.pid | (u64)origin.tid << 32);
	if (fields & PERF_SAMPLE_TIME)
		add_word(sample, origin.time);
	if (fields & PERF_SAMPLE_CPU)
		add_word(sample, origin.cpu);
	if (fields & PERF_SAMPLE_PERIOD)
		add_word(sample, NS_PER_MS);
	bench->origin = origin;
	bench->kind->add_rest(sample, bench);
	((struct perf_event_header *)sample->data)->size = sample->size;
}

static void note_wake_up(struct bench *bench, u64 time)
{
	vec_push(&bench->wake_times, time);
	vec_for_each(cpu, &bench->target.online_cpus)
		vec_push(&bench->heads, bench->set.rings[*cpu].ring.head);
}

/* The CPUs take turns at random. The kernel wakes the reader each time that a ring gains 1/8. */
static void fill_rings(struct bench *bench)
{
	const u64 watermark = bench->set.ring_size / 8;
	struct record_origin origin = { .time = START_TIME, .pid = getpid() };
	struct out sample = {};

	for (u64 due = START_TIME + watermark; origin.time < START_TIME + FLOOD_BYTES;) {
		struct ring *ring;

		origin.cpu = scatter(~bench->samples) % bench->target.cpu_slots;
		origin.tid = thread_on(origin.pid, origin.cpu);
		make_sample(&sample, bench, origin);
		ring = &bench->set.rings[origin.cpu].ring;
		memcpy((u8 *)ring->data + ring->head, sample.data, sample.size);
		ring->head += sample.size;
		origin.time += scatter(origin.time + bench->samples) %
			       (2 * sample.size / bench->kind->bytes_a_tick);
		bench->samples++;
		for (; origin.time >= due; due += watermark)
			note_wake_up(bench, origin.time);
	}
	out_free(&sample);
}

static int put_in_both(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct bench *bench = container_of(sink, struct bench, both);
	struct record_sink *ledger = timeline_sink(bench->timeline);

	return bench->recording->put(bench->recording, record, err) ?:
		       ledger->put(ledger, record, err);
}

static int finish_recording(struct record_sink *sink, struct error *err)
{
	struct record_sink *recording = container_of(sink, struct bench, both)->recording;

	return recording->finish(recording, err);
}

static struct record_sink *open_recording(struct bench *bench, const char *path)
{
	struct writer *writer = writer_create(&bench->catalog, running_kernel_create(KERNEL_CACHED),
					      &(struct writer_options){ .path = path }, &error);

	require(writer);
	bench->recording =
		name_keeper_sink(name_keeper_create(&bench->catalog, NULL, writer_sink(writer)));
	bench->timeline =
		timeline_create(&bench->catalog, &(struct timeline_options){}, NULL, &error);
	bench->both = (struct record_sink){ .put = put_in_both, .finish = finish_recording };
	return &bench->both;
}

static struct record_sink *open_view(struct bench *bench, const char *format, const char *path)
{
	static struct timeline_options timeline;
	static struct view_options options;
	struct view *view;

	options = (struct view_options){ .name = format, .path = path };
	view = view_create(&bench->catalog, &options, &timeline.spans, &error);
	require(view);
	bench->timeline = timeline_create(&bench->catalog, &timeline, view, &error);
	require(bench->timeline);
	return timeline_sink(bench->timeline);
}

/* As capture/run/loop.c does, except that the flood waits where a real one would pile up. */
static void read_rings(struct bench *bench, struct queue *queue)
{
	const u64 *head = bench->heads.items;
	u64 released = START_TIME - HELD_BACK_NS;

	vec_for_each(now, &bench->wake_times) {
		const u64 complete = *now - HELD_BACK_NS;

		vec_for_each(cpu, &bench->target.online_cpus)
			bench->set.rings[*cpu].ring.page->data_head = *head++;
		queue_refill(queue, bench->drain.order);
		bench->drain.queued = queue_size(queue);
		/* The drain goes by the real clock, and these records have their own. */
		bench->drain.complete = released;
		drain_rings(&bench->drain);
		if (complete - released < HELD_BACK_NS)
			continue;
		while (!queue_is_ready(queue))
			usleep(20);
		require(!queue_push(queue, bench->drain.order, complete, false, &error));
		released = complete;
	}
	require(!queue_finish(queue, bench->drain.order, &error));
}

/* A run with copies of stacks faults its queue in once and keeps it, which is no part of a rate. */
static void warm_heap(void)
{
	u8 *blocks[WARM_BLOCKS];

	heap_keep_large_blocks(true);
	for (int i = 0; i < WARM_BLOCKS; i++)
		explicit_bzero(blocks[i] = xmalloc(WARM_BLOCK_SIZE), WARM_BLOCK_SIZE);
	for (int i = 0; i < WARM_BLOCKS; i++)
		free(blocks[i]);
	heap_keep_large_blocks(false);
}

static u64 time_flood(struct bench *bench, struct record_sink *sink)
{
	struct queue *queue = queue_create(
		&bench->catalog, stacks_start(&bench->stacks, &bench->plan, sink), &error);
	u64 start;

	require(queue);
	if (bench->stacks.stage)
		warm_heap();
	start = monotonic_ns();
	read_rings(bench, queue);
	require(!sink->finish(sink, &error));
	return monotonic_ns() - start;
}

static u64 time_idle_pass(struct bench *bench)
{
	const u64 start = monotonic_ns();

	for (int pass = 0; pass < IDLE_PASSES; pass++)
		drain_rings(&bench->drain);
	return (monotonic_ns() - start) / IDLE_PASSES;
}

int main(int argc, char **argv)
{
	static struct bench bench;
	const struct ledger *ledger;
	u64 ns;

	for (size_t i = 0; i < ARRAY_SIZE(kinds) && argc == 6; i++)
		if (!strcmp(argv[2], kinds[i].name))
			bench.kind = &kinds[i];
	insist(bench.kind, "usage: rings SCRIPT KIND RINGS FORMAT FILE");
	bench.options.wishes.recording = !strcmp(argv[4], "record");
	plan_run(&bench, argv[1], strtoul(argv[3], NULL, 10));
	describe_tasks(&bench);
	map_rings(&bench);
	fill_rings(&bench);
	ns = time_flood(&bench, bench.options.wishes.recording ?
					open_recording(&bench, argv[5]) :
					open_view(&bench, argv[4], argv[5]));
	ledger = timeline_ledger(bench.timeline);
	insist(ledger->events + ledger->samples == bench.samples && !ledger->losses.count,
	       "samples are lost or late");
	printf("%llu %llu %llu\n", bench.samples, ns, time_idle_pass(&bench));
	return 0;
}
