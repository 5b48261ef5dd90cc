/* build: -Wl,-rpath,'$ORIGIN' -pthread */
/*
 * Does the steps that its arguments name, in turn. Some hand the remaining steps on to a new task
 * or program. Each call of family_call() is also counted in the file "calls", by one byte.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

static char **steps, *program;
static void *library;
static int (*family_call)(int value);
static pthread_t previous_thread;
static pthread_barrier_t barrier;
static int tally;

__attribute__((noreturn)) static void run_steps(void);

static void check(int good, const char *what)
{
	if (good)
		return;
	perror(what);
	_exit(1);
}

static int next_number(void)
{
	return (int)strtol(*steps++, NULL, 10);
}

static void load(const char *path)
{
	library = dlopen(path, RTLD_NOW);
	check(library != NULL, "dlopen");
	family_call = dlsym(library, "family_call");
}

static void step_load(void)
{
	load("libfamily.so");
}

static void step_library(void)
{
	load(*steps++);
}

static void step_call(void)
{
	if (!library)
		step_load();
	check(family_call(1) == 2 && write(tally, "", 1) == 1, "call");
}

static void wait_for_line(void)
{
	for (char byte = 0; byte != '\n';)
		if (read(STDIN_FILENO, &byte, 1) != 1)
			_exit(0);
}

/* Tells its pid, where the function and the semaphore are, and its tid. */
static void step_wait(void)
{
	dprintf(STDOUT_FILENO, "%d %p %p %d\n", getpid(), family_call,
		library ? dlsym(library, "family_called_semaphore") : NULL, gettid());
	wait_for_line();
}

static void reap_all(void)
{
	int status;

	while (wait(&status) > 0)
		check(status == 0, "a child");
}

static pid_t checked_fork(void)
{
	const pid_t pid = fork();

	check(pid >= 0, "fork");
	return pid;
}

/* The parent outlasts all descendants, and then calls once more if it has the library. */
static void step_fork(void)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (!checked_fork())
		return;
	reap_all();
	if (library)
		step_call();
	_exit(0);
}

static void step_orphan(void)
{
	const pid_t parent = getpid();

	if (checked_fork())
		_exit(0);
	while (getppid() == parent)
		sched_yield();
}

/* Like fork, straight into the cgroup that the next argument names. */
static void step_into(void)
{
	struct clone_args arguments = { .flags = CLONE_INTO_CGROUP,
					.exit_signal = SIGCHLD,
					.cgroup = open(*steps++, O_RDONLY) };
	const long pid = syscall(SYS_clone3, &arguments, sizeof(arguments));

	check(pid >= 0, "clone3");
	if (!pid)
		return;
	reap_all();
	_exit(0);
}

static void step_exec(void)
{
	steps[-1] = program;
	execv(program, steps - 1);
	check(0, program);
}

static void step_vfork(void)
{
	/* NOLINTBEGIN: a call before the exec is what is tested. */
	if (!vfork()) {
		step_call();
		step_exec();
	}
	/* NOLINTEND */
	reap_all();
	step_call();
	_exit(0);
}

/* Runs the program with an effective user that is not the real one, as set-uid does. */
static void step_setuid(void)
{
	check(!setresuid(NOBODY, 0, 0), "setresuid");
	step_exec();
}

static void *take_over(void *unused)
{
	(void)unused;
	pthread_join(previous_thread, NULL);
	run_steps();
}

static void step_thread(void)
{
	pthread_t thread;

	previous_thread = pthread_self();
	check(!pthread_create(&thread, NULL, take_over, NULL), "pthread_create");
	pthread_exit(NULL);
}

static void *call_when_released(void *unused)
{
	pthread_barrier_wait(&barrier);
	step_call();
	return unused;
}

/* Starts that many threads, waits, and lets each call once. */
static void step_crowd(void)
{
	const int count = next_number();
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	pthread_barrier_init(&barrier, NULL, count + 1);
	for (int i = 0; i < count; i++)
		check(!pthread_create(&threads[i], &small, call_when_released, NULL), "a thread");
	step_wait();
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

/* Relatives that take turns on one CPU and exit at once: what makes the kernel swap their events.
 */
static void grow(int generations)
{
	step_call();
	for (int child = 0; generations && child < 3; child++) {
		if (!checked_fork()) {
			grow(generations - 1);
			_exit(0);
		}
		sched_yield();
		step_call();
	}
	reap_all();
	step_call();
}

static void step_storm(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	grow(next_number());
}

static void run_steps(void)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} table[] = {
		{ "load", step_load },	     { "call", step_call },	{ "wait", step_wait },
		{ "fork", step_fork },	     { "orphan", step_orphan }, { "into", step_into },
		{ "exec", step_exec },	     { "vfork", step_vfork },	{ "setuid", step_setuid },
		{ "thread", step_thread },   { "crowd", step_crowd },	{ "storm", step_storm },
		{ "library", step_library },
	};

	while (*steps) {
		const char *name = *steps++;
		size_t i = 0;

		while (strcmp(table[i].name, name) != 0)
			check(++i < sizeof(table) / sizeof(*table), name);
		table[i].run();
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	(void)argc;
	program = argv[0];
	steps = argv + 1;
	tally = open("calls", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	check(tally >= 0, "calls");
	run_steps();
}
