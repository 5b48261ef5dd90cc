/*
 * x86-64 code that a breakpoint in the wrong place would break or slow. It calls shared() argv[1]
 * times, or without end for -1.
 */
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
FUNCTION(ends_in_loop, "1: dec %edi\njg 1b\njmp shared");
FUNCTION(shared, "xor %eax, %eax\nret");
/* Only matches jump to these two tails, but one that jumps to the second cannot be probed. */
FUNCTION(ends_alone, "nop\njmp first_tail");
FUNCTION(ends_in_match, "nop\njmp ends_alone");
FUNCTION(first_tail, "ret");
FUNCTION(ends_either_way, "test %edi, %edi\njz shared\njmp second_tail");
FUNCTION(ends_with_it, "jmp second_tail");
FUNCTION(second_tail, "ret");
/* Others call the detour, which alone jumps to its tail. */
FUNCTION(ends_by_detour, "jmp detour");
FUNCTION(detour, "jmp third_tail");
FUNCTION(third_tail, "ret");
/* Frames of varying size with a stack protector, as gcc and clang end them. */
#define GUARDED(check, epilogue)                                                \
	"push %rbp\nmov %rsp, %rbp\npush %rbx\nmov %fs:0x28, %rax\npush %rax\n" \
	"sub %rdi, %rsp\n" check "\njne 1f\n" epilogue "\nret\n1: call abort"
FUNCTION(framed_by_gcc, GUARDED("mov -16(%rbp), %rdx\nsub %fs:0x28, %rdx",
				"mov -8(%rbp), %rbx\nleave\ngcc_return:"));
FUNCTION(framed_by_clang, GUARDED("mov %fs:0x28, %rcx\ncmp -16(%rbp), %rcx",
				  "lea -8(%rbp), %rsp\npop %rbx\npop %rbp\nclang_return:"));
/* madvise(), on the page that has its return address. */
FUNCTION(unmaps_stack, "mov $28, %eax\nsyscall\nret");
FUNCTION(on_stack, "push %rbp\nmov %rsp, %rbp\nlea (%rdi,%rsi), %rsp\ncall unmaps_stack\n"
		   "leave\nret");

int saves_flags(void), calls_kernel(void), calls_over_data(void), calls_first(void);
int ends_in_shared(void), shared(void), on_stack(void *page, size_t size, int advice);
void ends_in_loop(int turns), ends_in_match(void), detour(void);
void framed_by_gcc(long size), framed_by_clang(long size);
extern const volatile unsigned char gcc_return[], clang_return[];
void copies(void *to, const void *from, long unused, size_t size);

int main(int argc, char **argv)
{
	void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const volatile unsigned char *entry = (void *)calls_first, *end = (void *)shared + 2;

	for (int i = 0; i < ROUNDS; i++) {
		copies(page, "text", 0, sizeof("text"));
		ends_in_loop(3);
		ends_in_match();
		detour();
		framed_by_gcc(16L * i);
		framed_by_clang(16L * i);
		fprintf(stderr, "%d %d %x %d %d %d\n", saves_flags(), calls_kernel(),
			calls_over_data(), calls_first(), ends_in_shared(),
			on_stack(page, PAGE, MADV_DONTNEED));
	}
	for (int i = argc > 1 ? atoi(argv[1]) : 0; i; i -= i > 0)
		shared();
	fprintf(stderr, "the entry of calls_first is %s\n", *entry == INT3 ? "probed" : "clear");
	fprintf(stderr, "%d returns of frames are probed\n",
		(gcc_return[0] == INT3) + (clang_return[0] == INT3));
	fprintf(stderr, "the return of shared is %s\n", *end == INT3 ? "probed" : "clear");
	return 0;
}
#else
int main(void)
{
	return 0;
}
#endif
