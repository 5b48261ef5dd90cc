#include "timeline/replay/queue.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/containers/heap.h"
#include "base/guard.h"
#include "perfdata/read/input.h"
#include "perfdata/read/recording.h"
#include "timeline/order/order.h"

/* Sorted records in the temporary file. */
struct run {
	u64 start; /* its offset in the file */
	struct perf_event_header *front;
	struct input input;
};

struct replay_queue {
	const struct catalog *catalog;
	struct order *order;
	struct file_map *map;
	size_t memory;

	int fd;
	u64 file_size;
	struct out unwritten;
	min_heap runs;	  /* by the time of their front records, and then by age */
	bool front_taken; /* from the first run, which must advance */
};

static int write_spilled(struct replay_queue *queue, struct error *err)
{
	queue->file_size += queue->unwritten.size;
	if (!out_write(&queue->unwritten, queue->fd))
		return 0;
	fail_errno(err, "cannot sort it in a temporary file");
	return error_hint(err, "set TMPDIR to a folder with room for a copy of the recording");
}

struct replay_queue *replay_queue_create(const struct catalog *catalog, struct file_map *map,
					 size_t memory)
{
	struct replay_queue *queue = NEW(struct replay_queue);

	queue->catalog = catalog;
	queue->order = order_create(catalog);
	queue->map = map;
	queue->memory = memory;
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
		run_free(run->item);
	vec_free(&queue->runs);
	out_free(&queue->unwritten);
	guard_close(&queue->fd);
	order_free(queue->order);
	free(queue);
}

static struct heap_entry entry_of(const struct replay_queue *queue, struct run *run)
{
	return (struct heap_entry){ record_time(queue->catalog, run->front), run->start, run };
}

static int write_sorted(struct replay_queue *queue, struct error *err)
{
	const struct perf_event_header *header;

	while ((header = order_next(queue->order, UINT64_MAX))) {
		out_bytes(&queue->unwritten, header, header->size);
		if (file_map_use(queue->map, header, header->size, err) ||
		    (queue->unwritten.size >= READ_BUFFER_SIZE && write_spilled(queue, err)))
			return -1;
	}
	return write_spilled(queue, err);
}

/* Moves the records in memory to a new run. */
static int spill(struct replay_queue *queue, struct error *err)
{
	const u64 start = queue->file_size;
	struct run *run;

	if (queue->fd < 0)
		queue->fd = open_scratch_file(err);
	if (queue->fd < 0 || write_sorted(queue, err))
		return -1;

	run = NEW(struct run);
	run->start = start;
	run->input = (struct input){ .fd = queue->fd, .seekable = true };
	input_start(&run->input, start, queue->file_size, READ_BUFFER_MIN);
	if (input_next(&run->input, &run->front, err) != INPUT_RECORD) {
		run_free(run);
		return fail(err, "cannot read its sorted copy back from a temporary file");
	}
	heap_push(&queue->runs, entry_of(queue, run));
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

static int advance_first_run(struct replay_queue *queue, struct error *err)
{
	struct run *run = queue->runs.items[0].item;
	const enum input_status status = input_next(&run->input, &run->front, err);

	queue->front_taken = false;
	if (status == INPUT_RECORD) {
		heap_replace_least(&queue->runs, entry_of(queue, run));
		return 0;
	}
	fallocate(queue->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)run->start,
		  (off_t)(run->input.limit - run->start));
	run_free(heap_pop(&queue->runs));
	return status == INPUT_FAILED ? -1 : 0;
}

static NEVER_INLINE const struct perf_event_header *
next_of_runs(struct replay_queue *queue, u64 time, bool *failed, struct error *err)
{
	*failed = queue->front_taken ? advance_first_run(queue, err) :
				       order_size(queue->order) && spill(queue, err);
	if (*failed || !queue->runs.count || queue->runs.items[0].key > time)
		return NULL;
	queue->front_taken = true;
	return ((struct run *)queue->runs.items[0].item)->front;
}

const struct perf_event_header *replay_queue_next(struct replay_queue *queue, u64 time,
						  bool *failed, struct error *err)
{
	if (unlikely(queue->runs.count))
		return next_of_runs(queue, time, failed, err);
	return order_next(queue->order, time);
}

bool replay_queue_is_empty(const struct replay_queue *queue)
{
	return !queue->runs.count && !order_size(queue->order);
}
