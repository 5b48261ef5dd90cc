/* For x86-64: inlined calls that begin with an instruction on which no uprobe can go. */
#define CALLS 10

static volatile long sink;

static inline __attribute__((always_inline)) void locked(void)
{
	__asm__ volatile("lock incq sink(%rip)");
}

/* A no-op with a prefix, past which a probe has to move. */
static inline __attribute__((always_inline)) void padded(void)
{
	__asm__ volatile(".byte 0x2e, 0x0f, 0x1f, 0x00");
}

/* The padding of the second call ends where the path without it comes in. */
__attribute__((noinline)) static void rarely(long i)
{
	padded();
	sink++;
	if (__builtin_expect(i == 3, 1))
		padded();
	sink++;
}

/* Only the first copy begins with the lock. */
static inline __attribute__((always_inline)) void either(int locks)
{
	if (locks)
		locked();
	else
		sink++;
}

int main(void)
{
	for (volatile long i = 0; i < CALLS; i++) {
		rarely(i);
		either(1);
		either(0);
	}
	return 0;
}
