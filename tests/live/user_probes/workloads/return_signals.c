/*
 * Calls a function while a signal handler keeps calling it too. The handler's stack lies above the
 * main one, so the kernel's return probe would take the interrupted call for one that was left.
 */
#include <signal.h>
#include <sys/time.h>

#include "return_shapes.h"

#define CALLS 2000
#define SIGNALS 50
#define PERIOD_US 1000

#if defined(__x86_64__)
__asm__(".text\n.globl interrupting\n.type interrupting, @function\n"
	"interrupting: int3\nret\n.size interrupting, 2");
#endif

static volatile sig_atomic_t signals;

OPAQUE int interrupted(int number)
{
	return number + 1;
}

static void handle(int signal)
{
	(void)signal;
	signals = interrupted(signals);
}

int main(void)
{
	char room[1 << 16];
	const stack_t stack = { .ss_sp = room, .ss_size = sizeof(room) };
	const struct sigaction action = { .sa_handler = handle, .sa_flags = SA_ONSTACK };
	const struct itimerval often = { { 0, PERIOD_US }, { 0, PERIOD_US } };

	sigaltstack(&stack, NULL);
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	for (int calls = 0; calls < CALLS || signals < SIGNALS;)
		calls = interrupted(calls);
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
	return 7;
}
