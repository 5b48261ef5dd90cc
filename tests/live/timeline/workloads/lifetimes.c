/* lifetimes MODE [COUNT]: threads that are brief, that call exec, that hang or that only sleep. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

/* Exported, so that the compiler keeps their names and bodies apart. */
FRAME void brief_work(void);
FRAME void lasting_work(void);
FRAME void wait_for_reply(int fd);
FRAME void sleep_throughout(void);
FRAME void serve(void (*work)(void));

static int silent[2];
static volatile int served;

static FRAME long microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void spin(long us)
{
	for (const long until = microseconds() + us; microseconds() < until;)
		for (volatile int i = 0; i < 5000; i++)
			;
}

void brief_work(void)
{
	spin(500);
}

void lasting_work(void)
{
	spin(1000);
}

void wait_for_reply(int fd)
{
	char byte;

	served += read(fd, &byte, 1) == 1;
}

void sleep_throughout(void)
{
	pause();
	served++;
}

void serve(void (*work)(void))
{
	work();
	served++;
}

static void nothing(void)
{
}

static void hang(void)
{
	wait_for_reply(silent[0]);
	served++;
}

static void quit_thread(void)
{
	pthread_exit(NULL);
}

static void become_sleep(void)
{
	spin(2000);
	execlp("sleep", "sleep", "0.05", NULL);
}

static void *run(void *work)
{
	serve((void (*)(void))work);
	served++;
	return NULL;
}

static pthread_t start(void (*work)(void))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, (void *)work))
		exit(1);
	return thread;
}

static void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}

static int is_asleep(pid_t pid)
{
	char path[32], line[64] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file = fopen(path, "r");
	if (!file || !fgets(line, sizeof(line), file))
		exit(1);
	fclose(file);
	return strstr(line, ") S ") != NULL;
}

/* Returns once a child of its own is asleep for good. */
static void leave_sleeper(void)
{
	const pid_t child = fork();

	if (!child)
		sleep_throughout();
	while (!is_asleep(child))
		usleep(1000);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	const long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	if (pipe(silent))
		return 1;
	if (!strcmp(mode, "brief")) {
		for (long i = 1; i <= count; i++) {
			pthread_join(start(brief_work), NULL);
			if (i % 8 == 0)
				serve(lasting_work);
		}
	} else if (!strcmp(mode, "churn")) {
		for (long i = 0; i < count; i++)
			pthread_join(start(nothing), NULL);
	} else if (!strcmp(mode, "exec")) {
		start(become_sleep);
		sleep_throughout();
	} else if (!strcmp(mode, "hang")) {
		say_ready();
		wait_for_reply(STDIN_FILENO);
		serve(nothing);
		start(hang);
		start(hang);
		pthread_join(start(quit_thread), NULL);
		say_ready();
		sleep_throughout();
	} else if (!strcmp(mode, "orphan")) {
		leave_sleeper();
	} else if (!strcmp(mode, "sleep")) {
		start(hang);
		say_ready();
		sleep_throughout();
	}
	return 0;
}
