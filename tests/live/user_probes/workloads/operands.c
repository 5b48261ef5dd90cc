/* USDT probes whose operands take every form that the compiler can be led to. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

/* With external linkage and no inlining, the operands stay where the source has them. */
#define OPAQUE __attribute__((noinline, weak))

struct pair {
	int first, second;
};

long total;
struct pair limits;
int table[8];
static volatile short hidden;
__thread int per_thread;
__thread int per_thread_table[4];

OPAQUE void globals(long i)
{
	DTRACE_PROBE2(forms, global, total, 0);
	DTRACE_PROBE2(forms, member, limits.second, limits.first);
	DTRACE_PROBE2(forms, global_element, table[i], hidden);
	DTRACE_PROBE2(forms, thread_local, per_thread, per_thread_table[i]);
}

OPAQUE void pointers(const int *items, long i, int negative, const struct pair *pair)
{
	DTRACE_PROBE2(forms, element, items[i], items[i + 1]);
	DTRACE_PROBE2(forms, negative_index, (items + 4)[negative], pair->second);
}

OPAQUE void scalars(signed char tiny, unsigned short small, double real, int word)
{
	DTRACE_PROBE2(forms, narrow, tiny, small);
	DTRACE_PROBE2(forms, constant, -9, 200U);
	DTRACE_PROBE3(forms, beside_double, word, tiny, real);
	DTRACE_PROBE2(forms, second_byte, (unsigned char)(word >> 8), word);
}

OPAQUE void page_end(const char *last)
{
	DTRACE_PROBE2(forms, page_end, *(const signed char *)last, 0);
}

/* A compiler picks a vector register only if sdt.h allows it, as its later versions do. */
OPAQUE void by_hand(void)
{
	/* clang-format off */
#if defined(__aarch64__)
	__asm__ volatile(STAP_PROBE_ASM(forms, vector, 8f@d0 -4@7));
#else
	__asm__ volatile(STAP_PROBE_ASM(forms, vector, 8f@%xmm0 -4@$7));
#endif
	/* clang-format on */
}

int main(void)
{
	const long page = sysconf(_SC_PAGESIZE);
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	total = 4242;
	limits = (struct pair){ 5, -6 };
	hidden = -77;
	per_thread = -31;
	per_thread_table[3] = 33;
	for (int i = 0; i < 8; i++)
		table[i] = 10 + i;
	munmap(pages + page, page);
	pages[page - 1] = -3;

	globals(3);
	pointers(table, 3, -2, &limits);
	scalars(-5, 65000, 1.5, 0x1234);
	page_end(pages + page - 1);
	by_hand();
	return 0;
}
