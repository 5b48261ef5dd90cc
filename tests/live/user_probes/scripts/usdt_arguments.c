/* USDT arguments by each of libbpf's ways to them, wherever --attach aims it. */
#include <bpftrace-lite.h>
#include <bpf/usdt.bpf.h>

SEC("?usdt")
int BPF_USDT(two, long first, long second)
{
	printf("%ld %ld", first, second);
	return 0;
}

SEC("?usdt")
int last(struct pt_regs *ctx)
{
	const int count = bpf_usdt_arg_cnt(ctx);
	long value;
	const int error = bpf_usdt_arg(ctx, count - 1, &value);

	printf("%d %d %lx %ld", count, error, value, bpf_usdt_cookie(ctx));
	return 0;
}

SEC("?usdt")
int first(struct pt_regs *ctx)
{
	long value;
	const int error = bpf_usdt_arg(ctx, 0, &value);

	printf("%d %ld", error, value);
	return 0;
}
