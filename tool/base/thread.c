#include "base/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdbool.h>

int thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
	sigset_t all, before;
	int result;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	result = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return result;
}

int thread_run(void *(*run)(void *context), void *context)
{
	pthread_t thread;

	return thread_start(&thread, run, context) ?: pthread_join(thread, NULL);
}

static bool find_other_cpus(cpu_set_t *ours, cpu_set_t *others)
{
	if (sched_getaffinity(0, sizeof(*ours), ours))
		return false;
	*others = *ours;
	CPU_CLR(sched_getcpu(), others);
	return CPU_COUNT(others);
}

void thread_move_aside(pthread_t thread)
{
	cpu_set_t ours, others;

	if (find_other_cpus(&ours, &others) &&
	    !pthread_setaffinity_np(thread, sizeof(others), &others))
		pthread_setaffinity_np(thread, sizeof(ours), &ours);
}

void process_move_aside(pid_t pid)
{
	cpu_set_t ours, others;

	if (find_other_cpus(&ours, &others) && !sched_setaffinity(pid, sizeof(others), &others))
		sched_setaffinity(pid, sizeof(ours), &ours);
}
