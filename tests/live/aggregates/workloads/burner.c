/*
 * burner MILLIONS [PROGRAM...]: counts that far in burn_before_exec() and then runs PROGRAM;
 * without one, in burn_to_the_end(). Unlike a length of time, that is never cut short by a busy
 * host.
 */
#include <stdlib.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void burn(long millions)
{
	for (volatile long i = 0; i < millions * 1000000; i++)
		;
}

__attribute__((noinline)) static void burn_before_exec(long millions, char **program)
{
	burn(millions);
	execv(program[0], program);
}

__attribute__((noinline)) static void burn_to_the_end(long millions)
{
	burn(millions);
}

int main(int argc, char **argv)
{
	const long millions = strtol(argv[1], NULL, 10);

	if (argc > 2)
		burn_before_exec(millions, argv + 2);
	else
		burn_to_the_end(millions);
	return argc > 2;
}
