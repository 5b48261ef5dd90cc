/* An event wherever --attach aims it, or from within a subprogram. */
#include <bpftrace-lite.h>

EVENT(hit, { u8 unused; });

SEC("?entry")
int enter(void *ctx)
{
	emit(hit);
	return 0;
}

static __noinline int send(void *ctx)
{
	emit(hit);
	return 0;
}

SEC("?raw_tp/sys_enter")
int inside(void *ctx)
{
	return send(ctx) + 1; /* its caller */
}
