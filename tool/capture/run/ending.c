#include "capture/run/ending.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/time.h>

#include "base/text/units.h"
#include "capture/target/control.h"

/* A second signal kills us only after this long: `timeout` and sudo may deliver one twice. */
#define IMPATIENCE_NS (2 * NS_PER_SECOND)

static struct btl_control *_Atomic armed_control;
static _Atomic u64 end_time; /* 0 until it has come */
static _Atomic u64 first_signal_time;
static int wake_fd = -1;

void ending_now(void)
{
	struct btl_control *control = armed_control;
	u64 not_yet = 0;

	atomic_compare_exchange_strong(&end_time, &not_yet, monotonic_ns());
	if (control)
		__atomic_fetch_or(&control->filter, BTL_STOPPED, __ATOMIC_SEQ_CST);
	eventfd_write(wake_fd, 1);
}

static void on_signal(int number)
{
	const int saved = errno;

	ending_now();
	if (number != SIGALRM && !first_signal_time) {
		first_signal_time = monotonic_ns();
	} else if (number != SIGALRM && monotonic_ns() > first_signal_time + IMPATIENCE_NS) {
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved;
}

void ending_arm(struct btl_control *control)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGALRM };
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	sigset_t wanted;

	armed_control = control;
	wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	sigemptyset(&wanted);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct sigaction old;

		sigaction(numbers[i], &action, &old);
		/* Under nohup, SIGHUP stays ignored. */
		if (numbers[i] == SIGHUP && old.sa_handler == SIG_IGN)
			sigaction(SIGHUP, &old, NULL);
		sigaddset(&wanted, numbers[i]);
	}
	pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
}

int ending_descriptor(void)
{
	return wake_fd;
}

void ending_after(u64 duration_ns)
{
	const u64 us = MAX(duration_ns / NS_PER_US, 1);
	const struct itimerval timer = { .it_value = { us / 1000000, us % 1000000 } };

	setitimer(ITIMER_REAL, &timer, NULL);
}

bool ending_has_come(void)
{
	return end_time;
}

u64 ending_time(void)
{
	return end_time;
}

bool ending_was_interrupt(void)
{
	return first_signal_time;
}

void ending_disarm(void)
{
	armed_control = NULL;
}
