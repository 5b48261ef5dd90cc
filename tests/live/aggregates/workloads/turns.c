/*
 * turns PLUGIN...: calls lseek() from ever new stacks, as `feed` does. Each line of its input is a
 * command, and is answered with an empty line.
 *
 *	plugins N	loads, calls and unloads each plugin in turn, N times
 *	children N	runs N brief programs, each of which does that once
 *	visit I		does that once, with plugin I alone
 *	hold I		loads plugin I for good
 *	noise N		maps other code N times
 *	keep		a child calls the first plugin on channel 1, and exits
 *	count		a call on channel 2
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_CHANNEL 1000000
#define FAR_FROM_PLUGINS 0x10000000

__attribute__((noinline)) static void visit(const char *path, int channel)
{
	void *plugin = dlopen(path, RTLD_NOW);
	void (*enter)(int) = plugin ? dlsym(plugin, "enter") : NULL;

	if (!enter)
		abort();
	enter(FIRST_CHANNEL + channel);
	dlclose(plugin);
}

__attribute__((noinline)) static void visit_all(char **paths, long rounds)
{
	while (rounds--)
		for (char **path = paths; *path; path++)
			visit(*path, 0);
}

static void make_noise(long times)
{
	while (times--)
		munmap(mmap((void *)FAR_FROM_PLUGINS, 1, PROT_READ | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       1);
}

static void run_child(char **argv, const char *role)
{
	if (!fork()) {
		setenv("TURNS_ROLE", role, 1);
		execv(argv[0], argv);
		abort();
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	const char *role = getenv("TURNS_ROLE");
	char line[64];

	if (role && argc > 1) {
		if (!strcmp(role, "keep"))
			visit(argv[1], 1);
		else
			visit_all(argv + 1, 1);
		return 0;
	}
	while (fgets(line, sizeof(line), stdin)) {
		long times = strtol(line + strcspn(line, " "), NULL, 10);

		if (!strncmp(line, "plugins", 7))
			visit_all(argv + 1, times);
		else if (!strncmp(line, "visit", 5))
			visit(argv[1 + times], 0);
		else if (!strncmp(line, "hold", 4))
			dlopen(argv[1 + times], RTLD_NOW);
		else if (!strncmp(line, "noise", 5))
			make_noise(times);
		else if (!strncmp(line, "keep", 4))
			run_child(argv, "keep");
		else if (!strncmp(line, "count", 5))
			lseek(FIRST_CHANNEL + 2, 0, 0);
		else
			while (times--)
				run_child(argv, "once");
		puts("");
		fflush(stdout);
	}
	return 0;
}
