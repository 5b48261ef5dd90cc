#include "base/files/write_behind.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/worker.h"

/* A wake-up costs as much as a small write, so the thread gets several buffers at a time. */
#define BATCH_BUFFERS 4

struct batch {
	struct out buffers[BATCH_BUFFERS];
	u32 count;
};

struct write_behind {
	struct worker *worker;
	struct batch filling;
	int known_error;

	/* The worker's. */
	struct batch writing;
	int fd, error;
};

static void write_batch(void *context)
{
	struct write_behind *writer = context;

	for (u32 i = 0; i < writer->writing.count; i++) {
		if (!writer->error && out_write(&writer->writing.buffers[i], writer->fd))
			writer->error = errno;
		writer->writing.buffers[i].size = 0;
	}
	writer->writing.count = 0;
}

static bool has_second_cpu(void)
{
	cpu_set_t cpus;

	/* It fails where there are more CPUs than the set holds. */
	return sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > 1;
}

struct write_behind *write_behind_create(int fd)
{
	struct write_behind *writer = NEW(struct write_behind);

	writer->fd = fd;
	writer->worker = has_second_cpu() ? worker_create(write_batch, writer) : NULL;
	if (writer->worker)
		return writer;
	free(writer);
	return NULL;
}

static void wait_for_batch(struct write_behind *writer)
{
	worker_wait(writer->worker);
	writer->known_error = writer->error;
}

static void start_batch(struct write_behind *writer)
{
	wait_for_batch(writer);
	SWAP(writer->filling, writer->writing);
	worker_start(writer->worker);
}

static int result_so_far(const struct write_behind *writer)
{
	errno = writer->known_error;
	return errno ? -1 : 0;
}

int write_behind_add(struct write_behind *writer, struct out *buffer)
{
	struct batch *batch = &writer->filling;

	SWAP(batch->buffers[batch->count], *buffer);
	if (++batch->count == BATCH_BUFFERS)
		start_batch(writer);
	return result_so_far(writer);
}

int write_behind_wait(struct write_behind *writer)
{
	start_batch(writer);
	wait_for_batch(writer);
	return result_so_far(writer);
}

void write_behind_free(struct write_behind *writer)
{
	if (!writer)
		return;
	write_behind_wait(writer);
	worker_free(writer->worker);
	for (u32 i = 0; i < BATCH_BUFFERS; i++) {
		out_free(&writer->filling.buffers[i]);
		out_free(&writer->writing.buffers[i]);
	}
	free(writer);
}
