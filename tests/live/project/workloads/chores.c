/* Does one chore a known number of times, for the examples to find: `chores NAME COUNT`. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define NAP_MS 20
#define CHORE __attribute__((noinline)) static void

static void check(int ok)
{
	if (!ok) {
		perror("chores");
		exit(1);
	}
}

/* A read of 8 bytes that blocks for about NAP_MS. */
CHORE nap(void)
{
	const struct itimerspec soon = { .it_value.tv_nsec = NAP_MS * 1000000L };
	const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
	long expirations;

	check(timerfd_settime(timer, 0, &soon, NULL) == 0);
	check(syscall(SYS_read, timer, &expirations, sizeof(expirations)) == sizeof(expirations));
	close(timer);
}

/* One page fault, and no other call in between to hide this frame. */
CHORE touch(void)
{
	volatile char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(page != MAP_FAILED);
	*page = 1;
}

CHORE allocate(void)
{
	void *volatile block = malloc(3000);

	free(block);
}

CHORE ask_parent(void)
{
	syscall(SYS_getppid);
}

CHORE read_disk(void)
{
	static char block[4096] __attribute__((aligned(4096)));
	static int disk;

	disk = disk ?: open("/dev/vda", O_RDONLY | O_DIRECT);
	check(pread(disk, block, sizeof(block), 0) == sizeof(block));
}

/* Connects to a listener of its own, and prints the port. */
CHORE dial(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	check(!bind(listener, (void *)&address, size) && !listen(listener, 1) &&
	      !getsockname(listener, (void *)&address, &size));
	check(!connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, size));
	fprintf(stderr, "port %u\n", ntohs(address.sin_port));
}

/* Its work grows with `rounds`. */
__attribute__((noinline)) void labour(long rounds);
void labour(long rounds)
{
	for (volatile long i = 0; i < rounds; i++)
		;
}

CHORE light_and_heavy(void)
{
	labour(1000000);
	labour(30000000);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} chores[] = {
		{ "nap", nap },
		{ "touch", touch },
		{ "allocate", allocate },
		{ "ask", ask_parent },
		{ "disk", read_disk },
		{ "dial", dial },
		{ "labour", light_and_heavy },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(chores) / sizeof(chores[0]); i++) {
		if (strcmp(argv[1], chores[i].name) != 0)
			continue;
		for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
			chores[i].run();
		return 0;
	}
	return 2;
}
