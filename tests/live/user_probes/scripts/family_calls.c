/* Counts the calls of family.c by each kind of user probe. */
#include <bpftrace-lite.h>
#include <bpf/usdt.bpf.h>

COUNT(entries);
COUNT(returns);
COUNT(sleepable);
COUNT(guarded);

SEC("uprobe/libfamily:family_call")
int enter(void *ctx)
{
	count(entries);
	return 0;
}

SEC("uretprobe/libfamily:family_call")
int leave(void *ctx)
{
	count(returns);
	return 0;
}

SEC("?uprobe.s/libfamily:family_call")
int may_sleep(struct pt_regs *ctx)
{
	long word;

	if (!bpf_copy_from_user(&word, sizeof(word), (void *)PT_REGS_SP(ctx)))
		count(sleepable);
	return 0;
}

SEC("?usdt/libfamily:family:called")
int BPF_USDT(marked, int value)
{
	if (value == 1)
		count(guarded);
	return 0;
}
