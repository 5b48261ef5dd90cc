/*
 * Calls whose lengths are known, because the program times them too. It prints to FILE, for each,
 * the least and the most nanoseconds that a tracer may find.
 *
 * timed_calls FILE reads COUNT MS: each read() waits MS milliseconds for its second byte.
 * timed_calls FILE nested DEPTH MS: nest() sleeps MS and calls itself. At the bottom, four more
 * calls are left by longjmp().
 */
/* build: -static */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_MS 1000000L
#define NS_PER_SECOND 1000000000L

static FILE *report;
static jmp_buf bottom;
static long pause_ns;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* The pause starts only when the first byte has been taken, and so within the read(). */
static void *send_slowly(void *socket)
{
	const int fd = *(int *)socket;
	int unread = (int)send(fd, "a", 1, 0);

	while (!ioctl(fd, TIOCOUTQ, &unread) && unread)
		usleep(200);
	nanosleep(&(struct timespec){ .tv_nsec = pause_ns }, NULL);
	send(fd, "b", 1, 0);
	return NULL;
}

static void read_slowly(void)
{
	char bytes[2];
	pthread_t sender;
	int ends[2];
	long start;

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){ sizeof(bytes) }, sizeof(int));
	pthread_create(&sender, NULL, send_slowly, &ends[1]);
	start = now();
	if (read(ends[0], bytes, sizeof(bytes)) != sizeof(bytes))
		abort();
	fprintf(report, "%ld %ld\n", pause_ns, now() - start);
	pthread_join(sender, NULL);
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
			read_slowly();
	}
	return fclose(report);
}
