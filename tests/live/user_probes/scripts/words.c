/* Arguments and results by each way to them, wherever --attach aims it. */
#include <bpftrace-lite.h>

#define ENTRY(name, format, values, ...)      \
	SEC("?entry")                         \
	int ON_ENTRY(name, ##__VA_ARGS__)     \
	{                                     \
		PRINT(format, SPREAD values); \
		return 0;                     \
	}
#define SPREAD(...) __VA_ARGS__
#define PRINT(...) printf(__VA_ARGS__)

ENTRY(first, "%ld", (a), long a, long unused)
ENTRY(second, "%ld", (b), void *unused, long b)
ENTRY(two, "%ld %ld", (a, b), long a, long b)
ENTRY(three, "%ld %ld %ld", (a, b, c), long a, long b, long c)
ENTRY(four, "%ld %ld %ld %ld", (a, b, c, d), long a, long b, long c, long d)
ENTRY(five, "%ld %ld %ld %ld %ld", (a, b, c, d, e), long a, long b, long c, long d, long e)
ENTRY(six, "%ld %ld %ld %ld %ld %ld", (a, b, c, d, e, f), long a, long b, long c, long d, long e,
      long f)
ENTRY(text, "%s %ld %d", (user_str(text), size, number), const char *text, long size, int number)
ENTRY(method, "%ld %d", (size, code), void *self, const char *text, long size, int code)

SEC("?entry")
int ON_ENTRY(calls)
{
	printf("call");
	return 0;
}

SEC("?return")
int ON_RETURN(result, long value)
{
	printf("= %ld", value);
	return 0;
}

SEC("?return")
int ON_RETURN(results, long value, int other)
{
	printf("= %ld %d", value, other);
	return 0;
}

SEC("?uprobe")
int BPF_KPROBE(plain, int a, int b)
{
	printf("%d %d", a, b);
	return 0;
}

static __noinline int print_second(struct pt_regs *ctx, int first)
{
	printf("%d %d", first, (int)PT_REGS_PARM2(ctx));
	return 0;
}

/* By a helper, and in a function of its own. */
SEC("?uprobe")
int roundabout(struct pt_regs *ctx)
{
	return print_second(ctx, PT_REGS_PARM1_CORE(ctx));
}

#if defined(__TARGET_ARCH_x86)
/* As scripts that are written for Go have it. */
SEC("?uprobe")
int go_registers(struct pt_regs *ctx)
{
	printf("%ld %ld", ctx->ax, ctx->cx);
	return 0;
}

SEC("?uprobe")
int c_register(struct pt_regs *ctx)
{
	printf("%ld", ctx->di);
	return 0;
}
#endif
