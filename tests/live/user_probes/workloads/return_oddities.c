/*
 * Code that a careless probe would break. It prints the results of its functions, and the address
 * to which odd_caller() returns. With "wait", it first waits for input inside odd_waiting(), and
 * with "leave" it waits after a longjmp(). With "libc" it calls some of the C library's functions.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "return_shapes.h"

#if defined(__x86_64__)
/* Return instructions that are none: among its data, and inside an immediate. */
FUNCTION(odd_data,
	 "jmp 2f\n1: .fill 8, 1, 0xc3\n2: mov $0xc3c3c3c3, %eax\nadd 1b(%rip), %eax\nret");
FUNCTION(odd_empty, "ret");
FUNCTION(odd_loop, "1: dec %edi\njg 1b\nmov %edi, %eax\nret");
FUNCTION(odd_two_loops, "1: dec %edi\ncmp $2, %edi\njg 1b\nje 1b\nmov %edi, %eax\nret");
/* A no-op of five bytes at offset 5, while the argument is in the red zone, and an xchg at 15. */
FUNCTION(odd_red_zone, "mov %rdi, -8(%rsp)\n.byte 0x0f, 0x1f, 0x44, 0, 0\nmov -8(%rsp), %r8\n"
		       "xchg %r8, %rax\nret");
FUNCTION(odd_ping, "dec %edi\njg odd_pong\nmov %edi, %eax\nret");
FUNCTION(odd_pong, "jmp odd_ping");
FUNCTION(odd_framed, ".cfi_startproc\npush %rbp\n.cfi_def_cfa_offset 16\nmov %rsp, %rbp\n"
		     "pop %rbp\n.cfi_def_cfa_offset 8\nret\n.cfi_endproc");
/* The kernel takes the opcode of vpor for that of a jump. */
FUNCTION(odd_vector, "vpor %xmm0, %xmm1, %xmm0\nnop\nvmovq %xmm0, %rax\nret");
#define HAS_VECTORS __builtin_cpu_supports("avx")
#else
#define HAS_VECTORS 1
FUNCTION(odd_data, "b 2f\n1: .word 0xd65f03c0\n2: ldr w0, 1b\nret");
FUNCTION(odd_empty, "ret");
FUNCTION(odd_loop, "1: subs w0, w0, 1\nb.gt 1b\nret");
FUNCTION(odd_two_loops, "1: sub w0, w0, 1\ncmp w0, 2\nb.gt 1b\nb.eq 1b\nret");
FUNCTION(odd_red_zone, "ret");
FUNCTION(odd_ping, "subs w0, w0, 1\nb.gt odd_pong\nret");
FUNCTION(odd_pong, "b odd_ping");
FUNCTION(odd_framed,
	 ".cfi_startproc\nstp x29, x30, [sp, -16]!\n.cfi_def_cfa_offset 16\nmov x29, sp\n"
	 "ldp x29, x30, [sp], 16\n.cfi_def_cfa_offset 0\nret\n.cfi_endproc");
FUNCTION(odd_vector, "orr v0.8b, v0.8b, v1.8b\nfmov x0, d0\nret");
#endif

int odd_data(void), odd_loop(int count), odd_ping(int count), odd_pong(int count);
void odd_empty(void), odd_framed(void);
int odd_two_loops(int count);
long odd_vector(double a, double b), odd_red_zone(long value);

static jmp_buf caught;

OPAQUE void *odd_caller(void)
{
	return __builtin_return_address(0);
}

#if defined(__x86_64__)
FUNCTION(odd_pointer, "jmp *%rdi");
#else
FUNCTION(odd_pointer, "br x0");
#endif
int odd_pointer(int (*function)(void));

OPAQUE int odd_waiting(int waits)
{
	char byte;

	return waits && write(1, "inside\n", 7) && read(0, &byte, 1);
}

OPAQUE void odd_leaving(int leaves)
{
	if (leaves)
		longjmp(caught, 1);
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void call_libc(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int (*volatile put)(int, FILE *) = putc, (*volatile get)(FILE *) = getc;
	size_t (*volatile measure)(const char *, const char *) = strspn;
	FILE *file = tmpfile();
	int numbers[] = { 3, 1, 2 };

	setvbuf(file, NULL, _IONBF, 0);
	for (int i = 0; i < ROUNDS; i++) {
		put('a', file);
		rewind(file);
		qsort(numbers, 3, sizeof(int), compare);
		if (!pthread_mutex_trylock(&lock))
			pthread_mutex_unlock(&lock);
		printf("%c %zu %d\n", get(file), measure("aab", "a"), !dlopen(NULL, RTLD_NOW));
	}
}

int main(int argc, char **argv)
{
	const char *volatile mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "libc"))
		call_libc();
	if (!strcmp(mode, "leave")) {
		odd_waiting(1);
		for (volatile int i = 0; i < ROUNDS; i++)
			if (!setjmp(caught))
				odd_leaving(1);
	}
	odd_waiting(!strcmp(mode, "wait") || !strcmp(mode, "leave"));
	for (int i = 0; i < ROUNDS; i++) {
		odd_empty();
		printf("%x %d %d %d %lx %x %d\n", odd_data(), odd_loop(5), odd_ping(3), odd_pong(3),
		       HAS_VECTORS ? odd_vector(1.0, 1.5) : 0, odd_pointer(odd_data),
		       odd_waiting(0));
		printf("%d %ld\n", odd_two_loops(5), odd_red_zone(i));
	}
	odd_framed();
	fprintf(stderr, "caller %p\n", odd_caller());
	return 7;
}
