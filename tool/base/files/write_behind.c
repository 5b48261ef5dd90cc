#include "base/files/write_behind.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/thread.h"

#define BUFFERS 8

struct write_behind {
	int fd;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct out buffers[BUFFERS]; /* a ring; those from `written` to `added` are the thread's */
	u64 added, written;
	int error;
	bool is_closing;
};

static void *write_buffers(void *context)
{
	struct write_behind *writer = context;

	pthread_mutex_lock(&writer->lock);
	while (writer->written < writer->added || !writer->is_closing) {
		struct out *buffer = &writer->buffers[writer->written % BUFFERS];
		int error = writer->error;

		if (writer->written == writer->added) {
			pthread_cond_wait(&writer->changed, &writer->lock);
			continue;
		}
		pthread_mutex_unlock(&writer->lock);
		if (!error && out_write(buffer, writer->fd))
			error = errno;
		buffer->size = 0;
		pthread_mutex_lock(&writer->lock);
		writer->error = error;
		writer->written++;
		/* A wake-up costs as much as a small write, so let room gather first. */
		if (writer->added - writer->written <= BUFFERS / 2)
			pthread_cond_signal(&writer->changed);
	}
	pthread_mutex_unlock(&writer->lock);
	return NULL;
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

	*writer = (struct write_behind){ .fd = fd,
					 .lock = PTHREAD_MUTEX_INITIALIZER,
					 .changed = PTHREAD_COND_INITIALIZER };
	if (has_second_cpu() && !thread_start(&writer->thread, write_buffers, writer))
		return writer;
	free(writer);
	return NULL;
}

/* Until no more than `most` buffers are unwritten. */
static int wait_for_writes(struct write_behind *writer, u64 most)
{
	int error;

	pthread_mutex_lock(&writer->lock);
	while (writer->added - writer->written > most)
		pthread_cond_wait(&writer->changed, &writer->lock);
	error = writer->error;
	pthread_mutex_unlock(&writer->lock);
	errno = error;
	return error ? -1 : 0;
}

int write_behind_add(struct write_behind *writer, struct out *buffer)
{
	struct out *slot = &writer->buffers[writer->added % BUFFERS];
	const struct out full = *buffer;

	buffer->size = 0;
	if (wait_for_writes(writer, BUFFERS - 1))
		return -1;
	*buffer = *slot;
	*slot = full;
	pthread_mutex_lock(&writer->lock);
	writer->added++;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->changed);
	return 0;
}

int write_behind_wait(struct write_behind *writer)
{
	return wait_for_writes(writer, 0);
}

void write_behind_free(struct write_behind *writer)
{
	if (!writer)
		return;
	pthread_mutex_lock(&writer->lock);
	writer->is_closing = true;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->changed);
	pthread_join(writer->thread, NULL);
	for (u32 i = 0; i < BUFFERS; i++)
		out_free(&writer->buffers[i]);
	free(writer);
}
