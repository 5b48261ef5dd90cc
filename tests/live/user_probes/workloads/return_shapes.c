/* The ways in which a C function can end. See return_shapes.h. */
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "return_shapes.h"

#define DEPTH 100 /* the kernel's return probe stops at 64 */
#define FIBER_STACK 65536

static volatile int sink, spins;
static jmp_buf caught;
static ucontext_t scheduler, fibers[2];
static void *volatile caller_seen;

OPAQUE int shared_tail(int number)
{
	sink += number;
	return number;
}

OPAQUE __attribute__((cold)) int complain(int number)
{
	sink -= number;
	return number;
}

OPAQUE int timed_leaf(int number)
{
	sink++; /* or on arm64 it would be nothing but a return instruction */
	return number;
}

/* Optimised, this is a jump table, some of whose cases lie in a cold part. */
OPAQUE int timed_switch(int number, int choice)
{
	switch (choice) {
	case 0:
		sink = 3;
		return number;
	case 1:
		sink *= 5;
		return shared_tail(number);
	case 2:
		sink ^= complain(number);
		return number;
	case 3:
		sink /= 7;
		return number;
	case 4:
		sink |= 9;
		return number;
	case 5:
		sink <<= 1;
		return number;
	case 6:
		return complain(number);
	default:
		return number;
	}
}

OPAQUE int timed_computed_goto(int number, int choice)
{
	static const void *const labels[] = { &&first, &&second, &&third };

	sink += shared_tail(choice);
	goto *labels[choice % 3];
first:
	sink = 1;
	return number;
second:
	sink *= 3;
	return number;
third:
	return shared_tail(number);
}

OPAQUE int timed_tail_call(int number)
{
	return shared_tail(number);
}

OPAQUE int timed_inner(int number)
{
	sink++;
	return number;
}

/* Both are probed, and return at once. */
OPAQUE int timed_outer(int number)
{
	return timed_inner(number);
}

/* It ends in libc, by way of the PLT and on most machines an IFUNC. */
OPAQUE size_t timed_library_tail(int number, const char *text)
{
	return strlen(text + 32 - number);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
OPAQUE int timed_recursion(int number, int depth)
{
	if (depth > 1)
		sink += timed_recursion(number, depth - 1);
	return number;
}

/* Optimised, the loop starts at the first instruction. */
OPAQUE int timed_loop(int number)
{
	while (--spins > 0)
		;
	return number;
}

OPAQUE int timed_longjmp(int number, int leaves)
{
	if (leaves)
		longjmp(caught, 1);
	return number;
}

OPAQUE int timed_own_caller(int number)
{
	caller_seen = __builtin_return_address(0);
	return number;
}

OPAQUE int timed_fork(int number, pid_t *child)
{
	*child = fork();
	return number;
}

OPAQUE int timed_fiber(int number, ucontext_t *self)
{
	swapcontext(self, &scheduler);
	return number;
}

static void run_fiber(int index)
{
	for (;;)
		sink += timed_fiber(12, &fibers[index]);
}

static void *resume_fibers(void *unused)
{
	for (int i = 0; i < 2; i++)
		swapcontext(&scheduler, &fibers[i]);
	return unused;
}

/* Each call begins on one thread and ends on the next. The last two never do. */
static void try_fibers(void)
{
	static char stacks[2][FIBER_STACK];

	for (int i = 0; i < 2; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = FIBER_STACK };
		makecontext(&fibers[i], (void (*)(void))run_fiber, 1, i);
	}
	for (int i = 0; i < ROUNDS; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, resume_fibers, NULL);
		pthread_join(thread, NULL);
	}
	expect(12, 2 * ROUNDS, 2 * ROUNDS - 2);
}

static void try_longjmp(void)
{
	for (volatile int i = 0; i < ROUNDS; i++)
		if (!setjmp(caught))
			sink += timed_longjmp(9, i % 4 == 0);
	expect(9, ROUNDS, ROUNDS - ROUNDS / 4);
}

static void try_fork(void)
{
	pid_t child;

	sink += timed_fork(11, &child);
	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
	expect(11, 1, 2);
}

int main(void)
{
	static const char text[] = "12345678901234567890123456789012";

	for (int i = 0; i < ROUNDS; i++) {
		spins = 5;
		sink += timed_leaf(1) + timed_switch(2, i % 8) + timed_computed_goto(3, i);
		sink += timed_tail_call(4) + shared_tail(99) + timed_outer(5);
		sink += (int)timed_library_tail(6, text) + timed_loop(8) + timed_own_caller(10);
		if ((unsigned long)((char *)caller_seen - (char *)main) > 4096)
			return 1;
	}
	sink += timed_recursion(7, DEPTH);
	for (int number = 1; number <= 10; number++)
		if (number != 7 && number != 9)
			expect(number, ROUNDS * (1 + (number == 5)), ROUNDS * (1 + (number == 5)));
	expect(7, DEPTH, DEPTH);
	try_longjmp();
	try_fork();
	try_fibers();
	return 7;
}
