/* Keys that hold a user address. --attach aims it. */
#include <bpftrace-lite.h>

COUNT(places, symbol_t);
HIST(
	mixed, struct {
		int number;
		symbol_t place;
	});

SEC("?uprobe")
int hit(struct pt_regs *ctx)
{
	count(places, PT_REGS_IP(ctx));
	hist(mixed, 1, 5, PT_REGS_IP(ctx));
	count(places, 16);
	return 0;
}
