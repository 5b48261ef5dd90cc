/*
 * Functions to time, with the common kinds of prologue and epilogue. For each line of input, one of
 * their names, it calls that one and prints the nanoseconds per call of the fastest batch.
 */
/* build: -fomit-frame-pointer -fstack-protector-strong -fcf-protection=none */
#include <stdio.h>
#include <string.h>
#include <time.h>

#define BATCHES 200
#define BATCH 500

#define OPAQUE __attribute__((noinline, weak))

OPAQUE long other(const long *value)
{
	return *value;
}

static const long one = 1;

/* It saves a register first, and the kernel emulates that push. */
OPAQUE long pushes(long value)
{
	return other(&one) + value;
}

/* It starts by moving the stack pointer, which the kernel single-steps. */
OPAQUE long adjusts(long value)
{
	(void)value;
	return other(&one) + 1;
}

/* It starts with a push, and ends with the stack protector's check. */
OPAQUE long guarded(long value)
{
	const long copy = value;

	return other(&copy) + value;
}

static double best_of(long (*function)(long))
{
	double best = 1e18;

	for (int batch = 0; batch < BATCHES; batch++) {
		struct timespec start, end;
		double ns;

		clock_gettime(CLOCK_MONOTONIC, &start);
		for (long i = 0; i < BATCH; i++)
			function(i);
		clock_gettime(CLOCK_MONOTONIC, &end);
		ns = (double)(end.tv_sec - start.tv_sec) * 1e9 +
		     (double)(end.tv_nsec - start.tv_nsec);
		best = ns < best ? ns : best;
	}
	return best / BATCH;
}

int main(void)
{
	char name[16];

	while (scanf("%15s", name) == 1) {
		printf("%f\n", best_of(!strcmp(name, "pushes")	? pushes :
				       !strcmp(name, "adjusts") ? adjusts :
								  guarded));
		fflush(stdout);
	}
	return 0;
}
