/*
 * Makes numbered lseek() calls, as its arguments say: `seeker wait calls 100 cpu 1 calls 5`. Each
 * process or thread counts from 1.
 */
/* build: -pthread */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "seeker.h"

static __thread long made;

static void calls(long count)
{
	while (count--)
		syscall(SYS_lseek, -1, ++made, SEEKER_MARK);
}

static void cpu(long id)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(id, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		exit(99);
}

/* Moves to the next allowed CPU every 50 calls. */
static void hop(long count)
{
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int id = 0; count > 0; id = (id + 1) % CPU_SETSIZE) {
		if (!CPU_ISSET(id, &allowed))
			continue;
		cpu(id);
		calls(count < 50 ? count : 50);
		count -= 50;
	}
}

static void *call_in_thread(void *count)
{
	calls(*(const long *)count);
	return NULL;
}

/* Two threads make this many each; for ever if it is -1. */
static void threads(long count)
{
	pthread_t pair[2];

	for (int i = 0; i < 2; i++)
		pthread_create(&pair[i], NULL, call_in_thread, &count);
	for (int i = 0; i < 2; i++)
		pthread_join(pair[i], NULL);
}

static void child(long count)
{
	if (fork() == 0) {
		made = 0;
		calls(count);
		_exit(0);
	}
	wait(NULL);
}

/* For this many milliseconds of CPU time. */
__attribute__((noinline)) static void spin(long ms)
{
	struct timespec now;
	long end = 0;

	do {
		for (volatile int i = 0; i < 200000; i++)
			;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
		end = end ?: now.tv_sec * 1000 + now.tv_nsec / 1000000 + ms;
	} while (now.tv_sec * 1000 + now.tv_nsec / 1000000 < end);
}

/* This many processes in turn, each of 2 ms. */
static void brief(long count)
{
	while (count--) {
		if (fork() == 0) {
			spin(2);
			_exit(0);
		}
		wait(NULL);
	}
}

static void wait_for_line(void)
{
	char c;

	fputs("waiting\n", stderr);
	while (read(STDIN_FILENO, &c, 1) == 1 && c != '\n')
		;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long);
	} steps[] = {
		{ "calls", calls }, { "cpu", cpu },   { "hop", hop },	  { "threads", threads },
		{ "child", child }, { "spin", spin }, { "brief", brief },
	};

	for (int i = 1; i < argc; i++) {
		size_t step = 0;

		if (strcmp(argv[i], "wait") == 0) {
			wait_for_line();
			continue;
		}
		while (strcmp(argv[i], steps[step].name) != 0)
			if (++step == sizeof(steps) / sizeof(steps[0]))
				return 98;
		steps[step].run(strtol(argv[++i], NULL, 10));
	}
	return 0;
}
