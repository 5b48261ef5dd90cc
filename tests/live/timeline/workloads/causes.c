/*
 * causes MODE COUNT [PATH]: serves COUNT requests, which MODE makes slow, beside a busy decoy.
 * Where another thread is to blame, it is named "culprit" and works in planted_work().
 */
/* build: -pthread */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cpu_time.h"

#define NAMED __attribute__((noinline))
#define SLOW_NS 20000000L

static const char *path;
static int to_culprit[2], from_culprit[2], to_middle[2], from_middle[2];
static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static int is_filled, file, decoy;

static void check(int is_right)
{
	if (!is_right)
		abort();
}

NAMED static void planted_work(void)
{
	spin(SLOW_NS);
}

NAMED static void other_work(void)
{
	spin(SLOW_NS / 4);
}

/* Its result tells who called it. */
long serve(void (*request)(void));

NAMED long serve(void (*volatile request)(void))
{
	if (request)
		request();
	return gettid();
}

static void tell(const int channel[2])
{
	check(write(channel[1], "", 1) == 1);
}

static void hear(const int channel[2])
{
	char byte;

	if (read(channel[0], &byte, 1) != 1)
		_exit(0);
}

struct role {
	const char *name;
	void (*step)(void);
};

static void *play(void *argument)
{
	const struct role *role = argument;

	prctl(PR_SET_NAME, role->name);
	for (;;)
		role->step();
	return NULL;
}

static void start_thread(const char *name, void (*step)(void))
{
	struct role *role = malloc(sizeof(*role));
	pthread_t thread;

	*role = (struct role){ name, step };
	check(!pthread_create(&thread, NULL, play, role));
}

static void start_process(void (*step)(void))
{
	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	play(&(struct role){ "culprit", step });
}

static void work_and_tell(void)
{
	planted_work();
	tell(from_culprit);
}

static void answer(void)
{
	hear(to_culprit);
	work_and_tell();
}

static void answer_in_a_span(void)
{
	hear(to_culprit);
	check(serve(work_and_tell) > 0);
}

NAMED static void ask(void)
{
	tell(to_culprit);
	hear(from_culprit);
}

static void start_piped(void)
{
	start_process(answer);
}

static void start_nested(void)
{
	start_thread("culprit", answer_in_a_span);
}

static void start_tcp(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	const int listener = socket(AF_INET, SOCK_STREAM, 0);
	const int client = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	check(!bind(listener, (void *)&address, size) && !listen(listener, 1));
	check(!getsockname(listener, (void *)&address, &size));
	check(!connect(client, (void *)&address, size));
	to_culprit[1] = from_culprit[0] = client;
	to_culprit[0] = from_culprit[1] = accept(listener, NULL, NULL);
	start_process(answer);
}

static void hold_inner(void)
{
	hear(to_culprit);
	pthread_mutex_lock(&inner);
	tell(to_middle);
	planted_work();
	pthread_mutex_unlock(&inner);
}

NAMED static void hold_outer(void)
{
	hear(to_middle);
	pthread_mutex_lock(&outer);
	tell(from_culprit);
	pthread_mutex_lock(&inner);
	pthread_mutex_unlock(&inner);
	pthread_mutex_unlock(&outer);
}

static void start_chain(void)
{
	start_thread("culprit", hold_inner);
	start_thread("middle", hold_outer);
}

static void take_outer(void)
{
	ask();
	pthread_mutex_lock(&outer);
	pthread_mutex_unlock(&outer);
}

static void fill(void)
{
	hear(to_culprit);
	planted_work();
	pthread_mutex_lock(&inner);
	is_filled = 1;
	pthread_cond_signal(&filled);
	pthread_mutex_unlock(&inner);
}

static void start_filler(void)
{
	start_thread("culprit", fill);
}

static void await_filling(void)
{
	pthread_mutex_lock(&inner);
	tell(to_culprit);
	while (!is_filled)
		pthread_cond_wait(&filled, &inner);
	is_filled = 0;
	pthread_mutex_unlock(&inner);
}

static void hear_impatiently(const int channel[2], int ms)
{
	while (!poll(&(struct pollfd){ channel[0], .events = POLLIN }, 1, ms))
		continue;
	hear(channel);
}

static void ask_impatiently(void)
{
	tell(to_culprit);
	hear_impatiently(from_culprit, 4);
}

static void relay(void)
{
	hear(to_middle);
	tell(to_culprit);
	hear_impatiently(from_culprit, 7);
	tell(from_middle);
}

static void start_relay(void)
{
	start_thread("culprit", answer);
	start_thread("middle", relay);
}

static void ask_relay(void)
{
	tell(to_middle);
	hear_impatiently(from_middle, 3);
}

static void await_input(void)
{
	check(write(STDOUT_FILENO, "\n", 1) == 1);
	hear((int[]){ STDIN_FILENO, -1 });
}

/* As a wait for a lock in PostgreSQL, where one timer checks for a deadlock. */
NAMED static void hang_after_a_timer(void)
{
	static volatile int ms = 20;

	for (;; ms = -1) {
		poll(NULL, 0, ms);
		check(write(STDOUT_FILENO, "\n", 1) == 1);
	}
}

static int lock_file(void)
{
	const int fd = open("lock", O_CREAT | O_RDWR, 0600);

	check(!flock(fd, LOCK_EX));
	return fd;
}

static void hold_file(void)
{
	hear(to_culprit);
	file = lock_file();
	tell(from_culprit);
	planted_work();
	close(file);
}

static void start_locker(void)
{
	start_process(hold_file);
}

static void take_file(void)
{
	ask();
	close(lock_file());
}

static void run_child(void)
{
	if (fork()) {
		wait(NULL);
		return;
	}
	prctl(PR_SET_NAME, "culprit");
	planted_work();
	_exit(0);
}

static void open_disk(void)
{
	file = open(path, O_CREAT | O_WRONLY | O_DIRECT | O_DSYNC, 0600);
}

static void write_through(void)
{
	static char block[4 << 20] __attribute__((aligned(4096)));

	check(pwrite(file, block, sizeof(block), 0) == sizeof(block));
}

NAMED static void nap(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 2 * SLOW_NS }, NULL);
}

NAMED static void doze(void)
{
	for (int i = 0; i < 100; i++)
		nanosleep(&(struct timespec){ .tv_nsec = 100000 }, NULL);
}

static void start_hog(void)
{
	cpu_set_t one = {}, others;

	CPU_SET(sched_getcpu(), &one);
	check(!sched_getaffinity(0, sizeof(others), &others));
	CPU_XOR(&others, &others, &one);
	check(!CPU_COUNT(&others) || !sched_setaffinity(decoy, sizeof(others), &others));
	check(!sched_setaffinity(0, sizeof(one), &one));
	start_thread("culprit", planted_work);
	check(nice(10) != -1);
}

/* The other ends are standard input and output. */
static void start_outsider(void)
{
	to_culprit[1] = STDOUT_FILENO;
	from_culprit[0] = STDIN_FILENO;
}

static const struct mode {
	const char *name;
	void (*start)(void), (*request)(void);
} modes[] = {
	{ "mutexes", start_chain, take_outer },
	{ "condition", start_filler, await_filling },
	{ "pipe", start_piped, ask },
	{ "nested", start_nested, ask },
	{ "timeouts", start_piped, ask_impatiently },
	{ "relay", start_relay, ask_relay },
	{ "hang", await_input, hang_after_a_timer },
	{ "tcp", start_tcp, ask },
	{ "flock", start_locker, take_file },
	{ "child", NULL, run_child },
	{ "disk", open_disk, write_through },
	{ "timer", NULL, nap },
	{ "timers", NULL, doze },
	{ "hog", start_hog, other_work },
	{ "busy", NULL, planted_work },
	{ "outsider", start_outsider, ask },
};

int main(int argc, char **argv)
{
	const struct mode *mode = modes;

	check(argc > 2 && !pipe(to_culprit) && !pipe(from_culprit) && !pipe(to_middle) &&
	      !pipe(from_middle));
	while (strcmp(mode->name, argv[1]) != 0)
		mode++;
	path = argv[3];
	decoy = fork();
	if (!decoy) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		play(&(struct role){ "decoy", other_work });
	}
	if (mode->start)
		mode->start();
	for (long left = strtol(argv[2], NULL, 10); left--;) {
		check(serve(mode->request) && serve(NULL));
	}
	return 0;
}
