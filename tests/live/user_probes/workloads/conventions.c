/* Functions whose parameters and results are not one register each. main() calls each once. */
#include <stdbool.h>

/* Weak, so that no compiler may change how they are called. */
#define OPAQUE __attribute__((noinline, weak))

struct pair {
	long first, second;
};

struct point {
	double x, y;
};

struct large {
	long words[5];
};

volatile long sink;

OPAQUE long six(long a, long b, long c, long d, long e, long f)
{
	return a + b + c + d + e + f;
}

OPAQUE int narrow(int word, signed char tiny, unsigned short small, bool flag)
{
	sink = word + tiny + small + flag;
	return -1;
}

OPAQUE long long wide(int before, long long value, int after)
{
	return value + before + after;
}

OPAQUE unsigned long all_ones(void)
{
	return -1UL;
}

OPAQUE double floating(double scale, long a, struct point point, long b)
{
	return scale * point.x * point.y + (double)(a + b);
}

OPAQUE struct pair by_value(long before, struct pair pair, long after)
{
	return (struct pair){ pair.first + before, pair.second + after };
}

OPAQUE struct large returns_large(long a, long b)
{
	return (struct large){ { a, b } };
}

/* On x86-64 the pair finds one register left, and goes on the stack. */
OPAQUE void spills(long a, long b, long c, long d, long e, struct pair pair, long last)
{
	sink = a + b + c + d + e + pair.first + pair.second + last;
}

#if defined(__x86_64__)
__attribute__((ms_abi))
#endif
OPAQUE long
microsoft(long a, double between, long b, long c, long d, long e)
{
	return a + (long)between + b + c + d + e;
}

int main(void)
{
	six(1, -2, 3, 4, 5, 6);
	narrow(-7, -8, 65000, true);
	wide(1, -(1LL << 40), 2);
	all_ones();
	floating(1.5, 11, (struct point){ 2, 3 }, 12);
	by_value(1, (struct pair){ 20, -30 }, 4);
	returns_large(41, 42);
	spills(1, 2, 3, 4, 5, (struct pair){ 6, 7 }, 8);
	microsoft(1, 0.5, 2, 3, 4, 5);
	return 0;
}
