/* build: -fomit-frame-pointer -momit-leaf-frame-pointer -fPIE -pie -fno-stack-clash-protection */
/* build: -Wno-unused-command-line-argument */
/* Burns time in leaf(), at the end of the kind of stack that its first argument names. */
#include <link.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

void leaf(void);
void decoy(void);
void undescribed(void);
void sparse(void);

static long milliseconds;
static volatile int calls;

FRAME void leaf(void)
{
	burn(milliseconds);
	usleep(1000);
}

/* The pages of the buffer are never touched, so they cannot be read. */
FRAME void sparse(void)
{
	volatile char buffer[40000];

	__asm__ volatile("" : : "r"(buffer));
	leaf();
}

FRAME static void descend(int depth)
{
	volatile char buffer[4000];

	__asm__ volatile("" : : "r"(buffer));
	buffer[0] = 0;
	if (depth)
		descend(depth - 1);
	else
		leaf();
	calls += buffer[0];
}

FRAME static void *in_thread(void *unused)
{
	sparse();
	return unused;
}

FRAME void decoy(void)
{
	calls++;
}

/* It has no unwind rule, and its frame pointer leads to what only looks like a frame. */
#ifdef __x86_64__
__asm__(".type undescribed, @function\nundescribed: push %rbp; lea decoy+1(%rip), %rax\n"
	"push %rax; push $8; mov %rsp, %rbp; call leaf; add $16, %rsp; pop %rbp; ret\n"
	".size undescribed, . - undescribed");
#else
__asm__(".type undescribed, %function\nundescribed: stp x29, x30, [sp, -16]!\n"
	"mov x0, 8; adr x1, decoy+4; stp x0, x1, [sp, -16]!; mov x29, sp; bl leaf\n"
	"add sp, sp, 16; ldp x29, x30, [sp], 16; ret\n.size undescribed, . - undescribed");
#endif

/* The first file is the program. */
static int to_file_offset(struct dl_phdr_info *file, size_t size __attribute__((unused)),
			  void *address)
{
	__u64 *at = address;

	for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
	     part++)
		if (part->p_type == PT_LOAD && part->p_flags & PF_X)
			*at -= file->dlpi_addr + part->p_vaddr - part->p_offset;
	return 1;
}

/* Has the kernel replace the return address of sparse(), in this process only. */
static void probe_return(void)
{
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
	char type[16] = "";
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.config = 1,
		.config1 = (unsigned long)"/proc/self/exe",
		.config2 = (unsigned long)sparse,
	};

	if (!file || !fgets(type, sizeof(type), file))
		abort();
	fclose(file);
	dl_iterate_phdr(to_file_offset, &attr.config2);
	attr.type = strtol(type, NULL, 10);
	if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
		abort();
}

int main(int argc, char **argv)
{
	volatile char secret[] = "?wordfish on the stack";
	pthread_t thread;

	secret[0] = 's';
	for (int i = 2; i < argc; i++) {
		milliseconds = strtol(argv[1], NULL, 10);
		if (!strcmp(argv[i], "probed"))
			probe_return();
		if (!strcmp(argv[i], "sparse") || !strcmp(argv[i], "probed"))
			sparse();
		else if (!strcmp(argv[i], "deep"))
			descend(100);
		else if (!strcmp(argv[i], "undescribed"))
			undescribed();
		else if (!pthread_create(&thread, NULL, in_thread, NULL))
			pthread_join(thread, NULL);
	}
	return secret[0] != 's';
}
