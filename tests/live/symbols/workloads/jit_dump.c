/*
 * jit_dump anonymous|twice dump|map|exit: a JIT compiler. For each name on standard input it runs a
 * loop at one and the same address. It logs to a jitdump that it does not flush, to a JIT map, or
 * to a JIT map at exit.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

#define PAGE 4096

/* The loop keeps words on the stack and no frame pointer, so only its CFI leads to the caller. */
#ifdef __x86_64__
static const uint8_t code[] = { 0x55, 0x31, 0xed, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#define CIE_RULES 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0
#define FDE_RULES 0x41, 0x0e, 16, 0x86, 2, 0x48, 0x0e, 8, 0xc6, 0, 0
#else
static const uint32_t code[] = { 0xa9bf7bfd, 0xaa1f03fe, 0xf1000400,
				 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#define CIE_RULES 4, 0x78, 30, 1, 0x1b, 0x0c, 31, 0, 0, 0, 0, 0
#define FDE_RULES 0x41, 0x0e, 16, 0x9d, 2, 0x9e, 1, 0x44, 0x0e, 0, 0xde
#endif

struct eh_frame {
	uint32_t cie_size, cie_id;
	uint8_t cie[16];
	int32_t fde_size, to_cie, to_code, code_size;
	uint8_t fde[12];
	uint32_t end;
};

static void log_head(FILE *dump, uint32_t kind, size_t size)
{
	const uint32_t head[] = { kind, 16 + size };
	struct timespec now;
	uint64_t time;

	clock_gettime(CLOCK_MONOTONIC, &now);
	time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	fwrite(head, sizeof(head), 1, dump);
	fwrite(&time, sizeof(time), 1, dump);
}

static void log_function(FILE *dump, void *address, const char *name)
{
	const struct eh_frame frame = {
		.cie_size = 20,
		.cie = { 1, 'z', 'R', 0, CIE_RULES },
		.fde_size = 24,
		.to_cie = 28,
		.to_code = -32 - (int)(sizeof(code) + 7) / 8 * 8,
		.code_size = sizeof(code),
		.fde = { 0, FDE_RULES },
	};
	const uint64_t unwind[] = { sizeof(frame), 0, 0 };
	const uint64_t load[] = { 0, (uintptr_t)address, (uintptr_t)address, sizeof(code), 0 };

	log_head(dump, 4, sizeof(unwind) + sizeof(frame));
	fwrite(unwind, sizeof(unwind), 1, dump);
	fwrite(&frame, sizeof(frame), 1, dump);
	log_head(dump, 0, sizeof(load) + strlen(name) + 1 + sizeof(code));
	fwrite(load, sizeof(load), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, sizeof(code), 1, dump);
}

static FILE *open_log(int is_dump)
{
	const uint32_t head[10] = { 0x4a695444, 1, sizeof(head), 0, 0, getpid() };
	char path[64];
	FILE *log;

	snprintf(path, sizeof(path), is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	unlink(path);
	log = fopen(path, "w+x");
	if (log && is_dump) {
		fwrite(head, sizeof(head), 1, log);
		if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(log), 0) ==
		    MAP_FAILED)
			return NULL;
	}
	return log;
}

FRAME static void run(void *address)
{
	const clock_t end = clock() + CLOCKS_PER_SEC / 20;

	while (clock() < end)
		((void (*)(long))address)(1000000);
}

int main(int argc, char **argv)
{
	const int fd = argc == 3 && !strcmp(argv[1], "twice") ? memfd_create("code", 0) : -1;
	const int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
	char *address = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, flags, fd, 0);
	char name[64];
	FILE *log;

	if (argc != 3 || address == MAP_FAILED || (fd >= 0 && ftruncate(fd, PAGE)))
		return 1;
	log = open_log(!strcmp(argv[2], "dump"));
	memcpy(fd < 0 ? address : mmap(NULL, PAGE, PROT_WRITE, flags, fd, 0), code, sizeof(code));
	__builtin___clear_cache(address, address + sizeof(code));
	while (log && fgets(name, sizeof(name), stdin)) {
		name[strcspn(name, "\n")] = '\0';
		if (!strcmp(argv[2], "dump"))
			log_function(log, address, name);
		else
			fprintf(log, "%lx %zx %s\n", (unsigned long)address, sizeof(code), name);
		if (!strcmp(argv[2], "map"))
			fflush(log);
		run(address);
	}
	return !log;
}
