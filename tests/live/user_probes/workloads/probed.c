/* build: -Wl,-rpath,'$ORIGIN' -Wl,--build-id */
/* Does the steps that its arguments name, in turn: calls that probes can count exactly. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT: the name is sdt.h's */

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CALLS 10
#define SLEEPERS 200
#define MARKED_SIZE 4242
#define PROBED __attribute__((noinline, used))

volatile unsigned short probed_guarded_semaphore __attribute__((section(".probes")));
static int sleepers_pipe[2];

PROBED long probed_sum(long a, long b, long c, long d, long e, long f)
{
	__asm__ volatile("" ::: "memory");
	return a + b + c + d + e + f;
}

static PROBED long probed_local(long value)
{
	__asm__ volatile("" ::: "memory");
	return -value;
}

static long thread_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Works for 20 ms in all, and between its turns sleeps for 200 ms and changes CPU. */
static PROBED void probed_wander(void)
{
	cpu_set_t allowed, one;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int turn = 0, cpu = 0; turn < 4; turn++) {
		const long until = thread_ns() + 5000000;

		while (thread_ns() < until)
			;
		do
			cpu = (cpu + 1) % CPU_SETSIZE;
		while (!CPU_ISSET(cpu, &allowed));
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		sched_setaffinity(0, sizeof(one), &one);
		usleep(50000);
	}
}

static void step_wander(void)
{
	void (*volatile wander)(void) = probed_wander;

	wander();
}

static void step_calls(void)
{
	long (*volatile sum)(long, long, long, long, long, long) = probed_sum;
	long (*volatile local)(long) = probed_local;

	for (long i = 0; i < CALLS; i++)
		local(sum(i, -2, 3, 4, 5, 1L << 40));
}

static void step_library(void)
{
	void *library = dlopen("libprobed.so", RTLD_NOW);
	long (*old)(long) = dlvsym(library, "versioned", "PROBED_1");
	long (*new)(long) = dlsym(library, "versioned");

	old(1);
	new (2);
}

static void step_strings(void)
{
	size_t (*volatile span)(const char *, size_t) = strnlen;

	for (int i = 0; i < CALLS; i++)
		span("text", MARKED_SIZE);
}

static void step_usdt(void)
{
	for (int i = 0; i < CALLS; i++)
		if (probed_guarded_semaphore)
			STAP_PROBE2(probed, guarded, -i, 1UL << 40);
}

static void step_reads(void)
{
	static char buffer[MARKED_SIZE];
	const int fd = open("/dev/zero", O_RDONLY);

	for (int i = 0; i < CALLS; i++)
		if (read(fd, buffer, sizeof(buffer)) < 0)
			exit(1);
}

static void step_seeks(void)
{
	for (long i = 0; i < CALLS; i++)
		syscall(SYS_lseek, -100L, i, 1L);
}

static void *sleep_in_read(void *tid)
{
	char byte;

	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	return read(sleepers_pipe[0], &byte, 1) == 1 ? NULL : tid;
}

static int is_in_read(pid_t tid)
{
	char text[64] = "";
	int fd;

	snprintf(text, sizeof(text), "/proc/self/task/%d/syscall", tid);
	fd = open(text, O_RDONLY);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return 0;
	close(fd);
	return text[0] != 'r' && strtol(text, NULL, 10) == SYS_read;
}

/* All the threads are inside read() at once. */
static void step_sleepers(void)
{
	static const char bytes[SLEEPERS];
	static pthread_t threads[SLEEPERS];
	static pid_t tids[SLEEPERS];

	if (pipe(sleepers_pipe))
		exit(1);
	for (int i = 0; i < SLEEPERS; i++)
		pthread_create(&threads[i], NULL, sleep_in_read, &tids[i]);
	for (int i = 0; i < SLEEPERS; i++)
		while (!is_in_read(__atomic_load_n(&tids[i], __ATOMIC_ACQUIRE)))
			usleep(1000);
	if (write(sleepers_pipe[1], bytes, sizeof(bytes)) < 0)
		exit(1);
	for (int i = 0; i < SLEEPERS; i++)
		pthread_join(threads[i], NULL);
}

/* A child does the remaining steps, and then its parent does. */
static void step_fork(void)
{
	if (fork())
		wait(NULL);
}

static void step_wait(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} steps[] = {
		{ "calls", step_calls },       { "library", step_library },
		{ "strings", step_strings },   { "usdt", step_usdt },
		{ "reads", step_reads },       { "seeks", step_seeks },
		{ "sleepers", step_sleepers }, { "wander", step_wander },
		{ "fork", step_fork },	       { "wait", step_wait },
	};

	for (int i = 1; i < argc; i++)
		for (size_t j = 0; j < sizeof(steps) / sizeof(steps[0]); j++)
			if (!strcmp(argv[i], steps[j].name))
				steps[j].run();
	return 0;
}
