/*
 * Each request is parsed by the main thread, and finished by a worker that does a chore first.
 * Calls of lseek() that fail mark its steps, for scripts/handoffs.c.
 */
/* build: -pthread */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "cpu_time.h"

#define REQUESTS 4
#define CHORE 1000
#define MARK_FD (-77)

enum mark {
	MARK_BEGIN,
	MARK_END,
	MARK_TURN,
};

static int queue[2], done[2];

static void pass(const int channel[2], long id)
{
	if (write(channel[1], &id, sizeof(id)) != sizeof(id))
		abort();
}

static long take(const int channel[2])
{
	long id;

	return read(channel[0], &id, sizeof(id)) == sizeof(id) ? id : 0;
}

__attribute__((noinline)) static void parse(void)
{
	spin(8000000);
}

__attribute__((noinline)) static void chore(void)
{
	spin(10000000);
}

__attribute__((noinline)) static void finish(void)
{
	spin(12000000);
	nanosleep(&(struct timespec){ .tv_nsec = 5000000 }, NULL);
}

static void *work(void *unused)
{
	for (long id; (id = take(queue)); pass(done, id)) {
		lseek(MARK_FD, CHORE, MARK_TURN);
		chore();
		lseek(MARK_FD, id, MARK_TURN);
		finish();
		lseek(MARK_FD, id, MARK_END);
	}
	return unused;
}

int main(void)
{
	pthread_t worker;

	if (pipe(queue) || pipe(done) || pthread_create(&worker, NULL, work, NULL))
		abort();
	for (long id = 1; id <= REQUESTS; id++) {
		lseek(MARK_FD, id, MARK_BEGIN);
		parse();
		lseek(MARK_FD, 0, MARK_TURN);
		pass(queue, id);
		take(done);
	}
	return 0;
}
