/* probe() in each kind of program. --attach aims them. */
#include <bpftrace-lite.h>

COUNT(hits, probe_t);
EVENT(fired, { probe_t where; });

static __noinline int note(void *ctx)
{
	count(hits, probe());
	return 0;
}

#define NOTING(section, name)                \
	SEC("?" section) int name(void *ctx) \
	{                                    \
		return note(ctx);            \
	}

NOTING("tracepoint", classic)
NOTING("raw_tp", raw)
NOTING("tp_btf", typed)
NOTING("usdt", marker)
NOTING("kprobe", probe)

SEC("?entry")
int ON_ENTRY(enter)
{
	return note(ctx);
}

SEC("?return")
int ON_RETURN(leave)
{
	return note(ctx);
}

BEGIN(first)
{
	printf("%s", probe());
}

END(last)
{
	emit(fired, .where = probe());
}
