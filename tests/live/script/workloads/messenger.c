/*
 * Passes each argument to the kernel as lseek(-1, address, index), for a probe to read. The word
 * "absent" stands for a string in a page that is not present, and "comm=NAME" renames the process.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *text = argv[i];

		if (!strcmp(text, "absent"))
			text = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(argv[0], O_RDONLY), 0);
		if (!strncmp(argv[i], "comm=", strlen("comm=")))
			prctl(PR_SET_NAME, text + strlen("comm="));
		else
			syscall(SYS_lseek, -1, text, i);
	}
	return 0;
}
