/*
 * feed FILE [THREADS]: hands numbers to a script, as the arguments of an lseek() that fails. Each
 * line is CHANNEL VALUE KEY TIMES. Every thread does the whole file, on a CPU of its own if it can.
 * The key is also the depth of the call, up to a limit.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_CHANNEL 1000000
#define DEEPEST 110
#define MOST_THREADS 64

static const char *path;

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static void descend(unsigned long depth, const unsigned long *line)
{
	if (depth)
		descend(depth - 1, line);
	else
		syscall(SYS_lseek, FIRST_CHANNEL + line[0], line[1], line[2]);
	asm volatile("");
}

static void *feed(void *unused)
{
	FILE *file = fopen(path, "r");
	char text[128];

	if (!file)
		abort();
	while (fgets(text, sizeof(text), file)) {
		unsigned long line[4];
		char *at = text;

		for (int i = 0; i < 4; i++)
			line[i] = strtoul(at, &at, 10);
		while (line[3]--)
			descend(line[2] < DEEPEST ? line[2] : 0, line);
	}
	fclose(file);
	return unused;
}

int main(int argc, char **argv)
{
	const long count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	pthread_t threads[MOST_THREADS];

	path = argv[1];
	for (long i = 0; i < count; i++) {
		cpu_set_t cpus;

		pthread_create(&threads[i], NULL, feed, NULL);
		CPU_ZERO(&cpus);
		CPU_SET(i, &cpus);
		pthread_setaffinity_np(threads[i], sizeof(cpus), &cpus);
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
