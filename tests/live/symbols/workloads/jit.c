/* For each name on standard input: copies a loop to new memory, announces it, and runs it. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
static const unsigned char count_down[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#else
static const unsigned int count_down[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif

int main(void)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64], name[64];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "wx");
	if (code == MAP_FAILED || !map)
		return 1;
	for (; fgets(name, sizeof(name), stdin); code += 64) {
		const clock_t end = clock() + CLOCKS_PER_SEC / 20;

		memcpy(code, count_down, sizeof(count_down));
		__builtin___clear_cache(code, code + sizeof(count_down));
		fprintf(map, "%lx %zx %s", (unsigned long)code, sizeof(count_down), name);
		fflush(map);
		while (clock() < end)
			((void (*)(long))code)(1000000);
	}
	return unlink(path);
}
