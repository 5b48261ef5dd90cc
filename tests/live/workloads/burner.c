/*
 * burner MS [PROGRAM...]: uses MS milliseconds of CPU time in burn_before_exec() and then runs
 * PROGRAM; without one, in burn_to_the_end().
 */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void burn(long ms)
{
	const clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		for (volatile int i = 0; i < 100000; i++)
			;
}

__attribute__((noinline)) static void burn_before_exec(long ms, char **program)
{
	burn(ms);
	execv(program[0], program);
}

__attribute__((noinline)) static void burn_to_the_end(long ms)
{
	burn(ms);
}

int main(int argc, char **argv)
{
	const long ms = strtol(argv[1], NULL, 10);

	if (argc > 2)
		burn_before_exec(ms, argv + 2);
	else
		burn_to_the_end(ms);
	return argc > 2;
}
