/* Functions that an optimising compiler clones, splits, folds or inlines. */
#include <stdio.h>

#define CALLS 10

struct box {
	long unused[4], value;
};

volatile long sink;

/* gcc -O3 makes a .constprop clone for 2. */
__attribute__((noinline)) long scaled(long a, long rounds)
{
	long total = 0;

	for (long i = 0; i < rounds; i++) {
		total += a * sink++;
		if (rounds > 9)
			putchar('x');
	}
	return total;
}

/* The .isra clone gets box->value in place of the pointer. */
static __attribute__((noinline)) long unboxed(const struct box *box, long added)
{
	sink += added;
	return box->value + sink;
}

/* Callers get the test, and the rest becomes a .part. */
long split(long a)
{
	if (__builtin_expect(a % 2, 1))
		return 0;
	for (int i = 0; i < 3; i++) {
		fprintf(stderr, "%.0ld", a * sink * 0);
		fprintf(stderr, "%.0ld", a * sink * 0);
		fprintf(stderr, "%.0ld", a * sink * 0);
		fflush(stderr);
	}
	return sink;
}

static inline __attribute__((always_inline)) void only_inlined(long a)
{
	sink = a;
}

__attribute__((noinline)) long width(long a)
{
	return a * 3 + sink;
}

__attribute__((noinline)) long height(long a)
{
	return a * 3 + sink;
}

#if defined(__x86_64__)
__attribute__((target_clones("avx2", "default")))
#endif
long by_cpu(long a)
{
	return a + sink;
}

/* Some languages have dots in their names. This is no clone of width(). */
__attribute__((noinline)) long dotted(long a) __asm__("width.of_screen");
long dotted(long a)
{
	return a - sink;
}

int main(int argc, char **argv)
{
	long (*volatile by_pointer)(long) = split;
	const struct box box = { .value = sink };
	volatile long calls = CALLS;

	(void)argv;
	for (long i = 0; i < calls; i++) {
		sink += scaled(i, 2);
		sink += unboxed(&box, i);
		sink += split(i);
		only_inlined(i);
	}
	sink += scaled(100, argc) + by_pointer(100) + width(1) + height(2);
	sink += by_cpu(5) + dotted(9);
	return 0;
}
