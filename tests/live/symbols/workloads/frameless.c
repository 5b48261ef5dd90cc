/* build: -fomit-frame-pointer -momit-leaf-frame-pointer */
/* Burns time below qsort(), a signal handler and a realigned stack, all without frame pointers. */
#include <signal.h>
#include <stdlib.h>

#include "burn.h"

FRAME static void leaf(volatile char *buffer, volatile char *more)
{
	*buffer = *more = 0;
	burn(150);
}

FRAME static void realigned(int size)
{
	_Alignas(64) volatile char buffer[64];

	leaf(buffer, alloca(size));
}

FRAME static void handler(int number)
{
	realigned(number);
}

FRAME static int compare(const void *a, const void *b)
{
	return raise(SIGUSR1) + (a < b);
}

int main(void)
{
	int numbers[2] = {};

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	qsort(numbers, 2, sizeof(*numbers), compare);
	return 0;
}
