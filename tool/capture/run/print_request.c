#include "capture/run/print_request.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_bool is_requested;

static void on_signal(int number)
{
	(void)number;
	is_requested = true;
}

void print_request_arm(void)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	sigset_t wanted;

	sigaction(SIGUSR1, &action, NULL);
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
}

bool print_request_take(void)
{
	return is_requested && atomic_exchange(&is_requested, false);
}
