#include "base/thread.h"

#include <ctype.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>

#include "base/files/file.h"
#include "base/guard.h"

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

static bool has_cpus(const char *kind)
{
	AUTO_FREE char *list = read_setting("/sys/devices/system/cpu/%s", kind);

	return list && isdigit((u8)*list);
}

/* A cpuset may include isolated CPUs. The kernel could pick one, and would leave the task there. */
static bool find_other_cpus(cpu_set_t *ours, cpu_set_t *others)
{
	if (has_cpus("isolated") || has_cpus("nohz_full") ||
	    sched_getaffinity(0, sizeof(*ours), ours))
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
