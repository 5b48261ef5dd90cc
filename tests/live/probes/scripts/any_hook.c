/* A program of each kind, left out until an option asks for it. */
#include <bpftrace-lite.h>
#include <bpf/usdt.bpf.h>

#define HOOK(name, section)              \
	SEC(section) int name(void *ctx) \
	{                                \
		printf(#name);           \
		return 0;                \
	}

HOOK(kprobe, "?kprobe")
HOOK(kretprobe, "?kretprobe")
HOOK(ksyscall, "?ksyscall")
HOOK(fentry, "?fentry")
HOOK(fexit, "?fexit")
HOOK(tp, "?tracepoint")
HOOK(raw_tp, "?raw_tp")
HOOK(tp_btf, "?tp_btf")
HOOK(uprobe, "?uprobe")
HOOK(sample, "?perf_event")
HOOK(misspelt, "?kprobr/vfs_read")
HOOK(foreign, "?kprobe:vfs_read")
HOOK(variables, "?func=null_lseek file->f_mode offset")
HOOK(perf_function, "?func=vfs_read")

static long add_index(u32 index, u32 *total)
{
	*total += index;
	return 0;
}

SEC("?tp_btf")
int looping(void *ctx)
{
	u32 total = 0;

	bpf_loop(5, add_index, &total, 0);
	printf("%u", total);
	return 0;
}

SEC("?usdt")
int BPF_USDT(usdt, int small, u64 large)
{
	printf("%d %llu", small, large);
	return 0;
}

SEC("?syscalls:sys_enter_lseek")
int odd_offsets(u64 *ctx)
{
	return ctx[3] & 1;
}
