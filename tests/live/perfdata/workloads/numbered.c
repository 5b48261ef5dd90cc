/*
 * numbered COUNT SPINS [wait]: calls lseek(4242, N) for N from 1 to COUNT, and spins after each.
 * With `wait` it then prints "done", and stays until its input ends.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MARKED_FD 4242

static volatile long spun;

__attribute__((noinline)) static void spin(long times)
{
	while (times--)
		spun++;
}

__attribute__((noinline)) static void seek_and_spin(long offset, long spins)
{
	syscall(SYS_lseek, MARKED_FD, offset, SEEK_SET);
	spin(spins);
}

int main(int argc, char **argv)
{
	const long count = strtol(argv[1], NULL, 10), spins = strtol(argv[2], NULL, 10);

	for (long offset = 1; offset <= count; offset++)
		seek_and_spin(offset, spins);
	if (argc > 3) {
		puts("done");
		fflush(stdout);
		getchar();
	}
	return 0;
}
