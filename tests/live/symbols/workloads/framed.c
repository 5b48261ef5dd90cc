/* Keeps frame pointers. For each line of input, spins that many milliseconds and prints a line. */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

static volatile int calls;

/* Few instructions, so that a short run samples them all. */
FRAME static void spin(void)
{
	for (volatile int i = 0; i < 2000000; i++)
		;
}

FRAME static void work(long milliseconds)
{
	const clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		spin();
	calls++;
}

int main(void)
{
	char line[28 << 10] = ""; /* so that a copy is far larger than a chain */

	while (fgets(line, sizeof(line), stdin)) {
		work(strtol(line, NULL, 10));
		puts("done");
		fflush(stdout);
	}
	return 0;
}
