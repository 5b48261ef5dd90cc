/*
 * The time that threads spend freeing memory before they can have any.
 *
 *	bpftrace-lite run reclaim_stalls --set min_us=100 -g
 */
#include <bpftrace-lite.h>

enum shortage {
	machine,
	cgroup_limit
};

struct sufferer {
	comm_t comm;
	enum shortage shortage;
};

PARAM(u64, min_us, 1000);
STOPWATCH(reclaiming);
HIST(stall_ns, struct sufferer);
EVENT(stall, {
	enum shortage shortage;
	u64 freed_pages;
});

static int end(void *ctx, enum shortage shortage, u64 pages)
{
	u64 ns;

	if (!stopwatch_stop(reclaiming, &ns))
		return 0;
	hist(stall_ns, ns, comm(), shortage);
	if (ns >= min_us * 1000)
		emit_span(stall, ns, .shortage = shortage, .freed_pages = pages);
	return 0;
}

SEC("raw_tp/mm_vmscan_direct_reclaim_begin")
int machine_began(void *ctx)
{
	stopwatch_start(reclaiming);
	return 0;
}

SEC("raw_tp/mm_vmscan_direct_reclaim_end")
int BPF_PROG(machine_ended, u64 pages)
{
	return end(ctx, machine, pages);
}

SEC("raw_tp/mm_vmscan_memcg_reclaim_begin")
int cgroup_began(void *ctx)
{
	stopwatch_start(reclaiming);
	return 0;
}

SEC("raw_tp/mm_vmscan_memcg_reclaim_end")
int BPF_PROG(cgroup_ended, u64 pages)
{
	return end(ctx, cgroup_limit, pages);
}
