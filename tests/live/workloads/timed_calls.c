/*
 * Calls whose lengths are known, because the program times them too. It prints to FILE, for each,
 * the least and the most nanoseconds that a tracer may find.
 *
 * timed_calls FILE reads COUNT MS: read() from a silent socket, with a timeout of MS milliseconds
 * timed_calls FILE nested DEPTH MS: nest(), which sleeps MS and calls itself, leaving by longjmp()
 * from a second recursion at the bottom
 */
/* build: -static */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_MS 1000000L
#define NS_PER_SECOND 1000000000L
#define LONGEST_TICK_NS (10 * NS_PER_MS)

static FILE *report;
static jmp_buf bottom;
static long pause_ns;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* The kernel counts the timeout in ticks, so it may end one early. */
static void read_in_vain(void)
{
	const struct timeval timeout = { .tv_usec = pause_ns / 1000 };
	int ends[2];
	long start;
	char byte;

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	start = now();
	if (read(ends[0], &byte, 1) >= 0)
		abort();
	fprintf(report, "%ld %ld\n", pause_ns - LONGEST_TICK_NS, now() - start);
	close(ends[0]);
	close(ends[1]);
}

long nest(long depth);

/* Returns how long it took, as seen from inside. NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) long nest(long depth)
{
	const long start = now();

	if (depth == -3)
		longjmp(bottom, 1);
	if (depth > 0)
		nanosleep(&(struct timespec){ .tv_nsec = pause_ns }, NULL);
	if (depth != 1 || !setjmp(bottom)) {
		const long before = now(), inside = nest(depth - 1);

		fprintf(report, "%ld %ld\n", inside, now() - before);
	}
	return now() - start;
}

int main(int argc, char **argv)
{
	long count;

	if (argc != 5)
		return 2;
	report = fopen(argv[1], "w");
	count = strtol(argv[3], NULL, 10);
	pause_ns = strtol(argv[4], NULL, 10) * NS_PER_MS;
	if (!strcmp(argv[2], "nested")) {
		const long before = now(), inside = nest(count);

		fprintf(report, "%ld %ld\n", inside, now() - before);
	} else {
		while (count--)
			read_in_vain();
	}
	return fclose(report);
}
