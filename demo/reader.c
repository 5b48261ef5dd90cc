/* The demo's workload: many small reads, now and then a large one, and some arithmetic between. */
#include <err.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 4
#define SMALL_READS 250
#define THINKING_NS 25000000LL

static char buffer[8 << 20];

static long long cpu_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static __attribute__((noinline)) void think(void)
{
	const long long end = cpu_time_ns() + THINKING_NS;
	volatile unsigned int hash = 1;

	while (cpu_time_ns() < end)
		for (int i = 0; i < 100000; i++)
			hash = hash * 31 + i;
}

static void fetch(int fd, size_t size)
{
	if (read(fd, buffer, size) < 0)
		err(1, "read");
}

int main(void)
{
	const int fd = open("/dev/urandom", O_RDONLY);

	if (fd < 0)
		err(1, "/dev/urandom");
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < SMALL_READS; i++)
			fetch(fd, 1024 << __builtin_ctz(i + 1));
		think();
		fetch(fd, sizeof(buffer));
	}
	return 0;
}
