/*
 * requests MODE [NAME]: work inside spans, which it marks for scripts/requests.c. It takes NAME as
 * its own, and ends by printing on standard error how many microseconds it spun and slept in spans.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MARK_FD (-77)
#define FRAME __attribute__((noinline))

enum mark {
	MARK_BEGIN,
	MARK_END,
	MARK_END_FOR_THREAD,
};

static long spun_us, slept_us;
static pthread_barrier_t turn;
static long helper_tid;

/* Exported, so that the compiler keeps their names and bodies apart. */
FRAME void compress_reply(long us);
FRAME void wait_for_disk(long us);
FRAME void look_in_cache(long us);
FRAME void serve(int slow);
FRAME void oddly_named(long us) __asm__("\"<b>&amp;]]>;x\"");

/* The C library has no frame pointers, so a sample in it misses its caller: this function. */
static FRAME long microseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void mark(enum mark kind, long id)
{
	syscall(SYS_lseek, MARK_FD, id, kind);
}

/* Uses this much CPU time, and returns how long that took. */
static inline __attribute__((always_inline)) long spin(long us)
{
	const long start = microseconds(CLOCK_MONOTONIC);
	const long until = microseconds(CLOCK_THREAD_CPUTIME_ID) + us;

	do {
		for (volatile int i = 0; i < 50000; i++)
			;
	} while (microseconds(CLOCK_THREAD_CPUTIME_ID) < until);
	return microseconds(CLOCK_MONOTONIC) - start;
}

void compress_reply(long us)
{
	spun_us += spin(us);
}

void look_in_cache(long us)
{
	spin(us);
}

void oddly_named(long us)
{
	spun_us += spin(us + 1);
}

void wait_for_disk(long us)
{
	const long start = microseconds(CLOCK_MONOTONIC);

	nanosleep(&(struct timespec){ .tv_nsec = us * 1000 }, NULL);
	slept_us += microseconds(CLOCK_MONOTONIC) - start;
}

void serve(int slow)
{
	if (slow) {
		compress_reply(20000);
		wait_for_disk(40000);
	} else {
		look_in_cache(300);
	}
}

/* Only the slow ones end their spans: a busy machine could make any request take long. */
static void mixed(void)
{
	for (int id = 1; id <= 400; id++) {
		const int slow = id % 50 == 0;

		mark(MARK_BEGIN, id);
		serve(slow);
		if (slow)
			mark(MARK_END, id);
	}
}

static void overlapping(void)
{
	mark(MARK_BEGIN, 1);
	compress_reply(10000);
	mark(MARK_BEGIN, 2);
	mark(MARK_BEGIN, 3);
	serve(1);
	mark(MARK_END, 3);
	mark(MARK_END, 1);
	compress_reply(10000);
	mark(MARK_END, 2);
	look_in_cache(20000);
}

static void *help(void *unused)
{
	helper_tid = syscall(SYS_gettid);
	pthread_barrier_wait(&turn);
	pthread_barrier_wait(&turn);
	serve(1);
	pthread_barrier_wait(&turn);
	pthread_barrier_wait(&turn);
	return unused;
}

/* One stretch of time is both a request of this thread and an errand of the helper. */
static void delegated(void)
{
	pthread_t helper;

	pthread_barrier_init(&turn, NULL, 2);
	pthread_create(&helper, NULL, help, NULL);
	pthread_barrier_wait(&turn);
	mark(MARK_BEGIN, 0);
	mark(MARK_BEGIN, helper_tid);
	pthread_barrier_wait(&turn);
	look_in_cache(20000);
	pthread_barrier_wait(&turn);
	mark(MARK_END_FOR_THREAD, helper_tid);
	mark(MARK_END, 0);
	pthread_barrier_wait(&turn);
	pthread_join(helper, NULL);
}

static void odd(void)
{
	mark(MARK_BEGIN, 1);
	oddly_named(30000);
	wait_for_disk(40000);
	mark(MARK_END, 1);
}

static void *write_late(void *fd)
{
	nanosleep(&(struct timespec){ .tv_nsec = 50000000 }, NULL);
	return write(*(int *)fd, "late", 4) == 4 ? NULL : fd;
}

static void slow_read(void)
{
	pthread_t writer;
	char text[4];
	int ends[2];

	if (pipe(ends) || pthread_create(&writer, NULL, write_late, &ends[1]))
		return;
	if (read(ends[0], text, sizeof(text)) == sizeof(text))
		pthread_join(writer, NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "mixed", mixed }, { "overlapping", overlapping }, { "delegated", delegated },
		{ "odd", odd },	    { "slow_read", slow_read },
	};

	if (argc > 2)
		prctl(PR_SET_NAME, argv[2]);
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		modes[i].run();
		fprintf(stderr, "spun %ld slept %ld\n", spun_us, slept_us);
		return 0;
	}
	return 2;
}
