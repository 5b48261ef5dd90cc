/* x86-64 code that a breakpoint in the wrong place would break. It calls shared() argv[1] times. */
/* build: -Wl,-z,shstk */
#include <stdlib.h>
#include <sys/mman.h>

#include "return_shapes.h"

#if defined(__x86_64__)
#define PAGE 4096
#define INT3 0xcc

FUNCTION(saves_flags, "pushf\npopf\nmov $1, %eax\nret");
/* getuid(), at offset 5. */
FUNCTION(calls_kernel, "mov $102, %eax\nsyscall\nret");
FUNCTION(copies, "rep movsb\nret");
/* It finds its data by a call, and that data reads as `ret`. */
FUNCTION(calls_over_data, "call 1f\n.byte 0xc3\n1: pop %rax\nmovzbl (%rax), %eax\nret");
/* The first instruction that the kernel emulates is a call. */
FUNCTION(calls_first, "sub $8, %rsp\ncall shared\nadd $8, %rsp\nret");
FUNCTION(ends_in_shared, "jmp shared");
FUNCTION(shared, "xor %eax, %eax\nret");
/* madvise(), on the page that has its return address. */
FUNCTION(unmaps_stack, "mov $28, %eax\nsyscall\nret");
FUNCTION(on_stack, "push %rbp\nmov %rsp, %rbp\nlea (%rdi,%rsi), %rsp\ncall unmaps_stack\n"
		   "leave\nret");

int saves_flags(void), calls_kernel(void), calls_over_data(void), calls_first(void);
int ends_in_shared(void), shared(void), on_stack(void *page, size_t size, int advice);
void copies(void *to, const void *from, long unused, size_t size);

int main(int argc, char **argv)
{
	void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const volatile unsigned char *entry = (void *)calls_first;

	for (int i = 0; i < ROUNDS; i++) {
		copies(page, "text", 0, sizeof("text"));
		printf("%d %d %x %d %d %d\n", saves_flags(), calls_kernel(), calls_over_data(),
		       calls_first(), ends_in_shared(), on_stack(page, PAGE, MADV_DONTNEED));
	}
	for (int i = argc > 1 ? atoi(argv[1]) : 0; i; i--)
		shared();
	fprintf(stderr, "the entry of calls_first is %s\n", *entry == INT3 ? "probed" : "clear");
	return 0;
}
#else
int main(void)
{
	return 0;
}
#endif
