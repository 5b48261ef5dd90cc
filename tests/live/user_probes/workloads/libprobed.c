/* build: -Wl,--version-script=tests/live/user_probes/workloads/libprobed.map */
/* A function in two versions, and one that a resolver picks. */

__asm__(".symver versioned_old, versioned@PROBED_1");
long versioned_old(long value)
{
	return value + 100;
}

__asm__(".symver versioned_new, versioned@@PROBED_2");
long versioned_new(long value)
{
	return value + 200;
}

static long picked_plainly(long value)
{
	return value + 300;
}

__attribute__((used)) static long (*pick(void))(long)
{
	return picked_plainly;
}

long picked(long value) __attribute__((ifunc("pick")));
