#include "timeline/replay/queue.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "perfdata/read/input.h"
#include "perfdata/read/recording.h"
#include "timeline/order/order.h"

/* Sorted records in the temporary file. */
struct run {
	u64 time;  /* of `front` */
	u64 start; /* in the file: older runs come first */
	struct perf_event_header *front;
	struct input input;
};

struct replay_queue {
	const struct catalog *catalog;
	struct order *order;
	struct file_map *map;
	size_t memory;

	struct record_sink spiller;
	int fd;
	u64 file_size;
	struct out unwritten;
	VEC(struct run *) runs; /* a heap, with the earliest first */
};

static int write_spilled(struct replay_queue *queue, struct error *err)
{
	queue->file_size += queue->unwritten.size;
	if (!out_write(&queue->unwritten, queue->fd))
		return 0;
	fail_errno(err, "cannot sort it in a temporary file");
	return error_hint(err, "set TMPDIR to a folder with room for a copy of the recording");
}

static int spill_record(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct replay_queue *queue = container_of(sink, struct replay_queue, spiller);

	out_bytes(&queue->unwritten, record->header, record->header->size);
	if (file_map_use(queue->map, record->header->size, err))
		return -1;
	return queue->unwritten.size < READ_BUFFER_SIZE ? 0 : write_spilled(queue, err);
}

struct replay_queue *replay_queue_create(const struct catalog *catalog, struct file_map *map,
					 size_t memory)
{
	struct replay_queue *queue = NEW(struct replay_queue);

	queue->catalog = catalog;
	queue->order = order_create(catalog);
	queue->map = map;
	queue->memory = memory;
	queue->spiller.put = spill_record;
	queue->fd = -1;
	return queue;
}

static void run_free(struct run *run)
{
	input_free(&run->input);
	free(run);
}

void replay_queue_free(struct replay_queue *queue)
{
	vec_for_each(run, &queue->runs)
		run_free(*run);
	vec_free(&queue->runs);
	out_free(&queue->unwritten);
	guard_close(&queue->fd);
	order_free(queue->order);
	free(queue);
}

static bool comes_before(const struct run *a, const struct run *b)
{
	return a->time != b->time ? a->time < b->time : a->start < b->start;
}

static void heap_add(struct replay_queue *queue, struct run *run)
{
	size_t at = queue->runs.count;

	vec_push(&queue->runs, run);
	for (; at && comes_before(run, queue->runs.items[(at - 1) / 2]); at = (at - 1) / 2)
		queue->runs.items[at] = queue->runs.items[(at - 1) / 2];
	queue->runs.items[at] = run;
}

static void heap_replace_first(struct replay_queue *queue, struct run *run)
{
	struct run **runs = queue->runs.items;
	size_t at = 0;

	for (size_t child = 1; child < queue->runs.count; at = child, child = 2 * at + 1) {
		if (child + 1 < queue->runs.count && comes_before(runs[child + 1], runs[child]))
			child++;
		if (!comes_before(runs[child], run))
			break;
		runs[at] = runs[child];
	}
	runs[at] = run;
}

static enum input_status advance(const struct replay_queue *queue, struct run *run,
				 struct error *err)
{
	const enum input_status status = input_next(&run->input, &run->front, err);

	if (status == INPUT_RECORD)
		run->time = record_time(queue->catalog, run->front);
	return status;
}

/* Makes a run of all that is in memory. */
static int spill(struct replay_queue *queue, struct error *err)
{
	const u64 start = queue->file_size;
	struct run *run;

	if (queue->fd < 0)
		queue->fd = open_scratch_file(err);
	if (queue->fd < 0 || order_release(queue->order, UINT64_MAX, &queue->spiller, err) ||
	    write_spilled(queue, err))
		return -1;

	run = NEW(struct run);
	run->start = start;
	run->input = (struct input){ .fd = queue->fd, .seekable = true };
	input_start(&run->input, start, queue->file_size, READ_BUFFER_MIN);
	if (advance(queue, run, err) != INPUT_RECORD) {
		run_free(run);
		return fail(err, "cannot read its sorted copy back from a temporary file");
	}
	heap_add(queue, run);
	return 0;
}

int replay_queue_add(struct replay_queue *queue, const struct perf_event_header *header, u64 time,
		     struct error *err)
{
	if (file_map_holds(queue->map, header))
		order_borrow(queue->order, time, header);
	else
		memcpy(order_reserve(queue->order, time, header->size), header, header->size);
	return likely(order_size(queue->order) < queue->memory) ? 0 : spill(queue, err);
}

static void drop_first_run(struct replay_queue *queue)
{
	struct run *run = queue->runs.items[0];

	fallocate(queue->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)run->start,
		  (off_t)(run->input.limit - run->start));
	run_free(run);
	if (--queue->runs.count)
		heap_replace_first(queue, queue->runs.items[queue->runs.count]);
}

int replay_queue_release(struct replay_queue *queue, u64 time, struct record_sink *sink,
			 struct error *err)
{
	if (!queue->runs.count)
		return order_release(queue->order, time, sink, err);
	if (order_size(queue->order) && spill(queue, err))
		return -1;

	while (queue->runs.count && queue->runs.items[0]->time <= time) {
		struct run *run = queue->runs.items[0];
		enum input_status status;
		struct record record;

		if (record_parse(queue->catalog, run->front, &record, err) ||
		    sink->put(sink, &record, err))
			return -1;
		status = advance(queue, run, err);
		if (status == INPUT_FAILED)
			return -1;
		if (status == INPUT_RECORD)
			heap_replace_first(queue, run);
		else
			drop_first_run(queue);
	}
	return 0;
}

bool replay_queue_is_empty(const struct replay_queue *queue)
{
	return !queue->runs.count && !order_size(queue->order);
}
