#include "probes/misses.h"

#include <bpf/bpf.h>
#include <stdio.h>

#include "probes/guard/skipped.h"
#include "probes/kinds/kprobe_definitions.h"
#include "probes/returns/calls.h"
#include "timeline/order/order.h"

/* struct bpf_link_info as of Linux 6.7, the first to count missed kprobes and tracepoints. */
struct link_info {
	u32 type, id, program_id, padding;
	union {
		struct {
			u64 addresses;
			u32 count, flags;
			u64 missed;
		} multi;
		struct {
			u32 type, padding;
			u64 name;
			u32 name_size, offset;
			u64 address, missed;
		} kprobe;
	};
};

/* Fails on older kernels, whose struct is shorter. */
static int read_link_info(int link, struct link_info *info)
{
	u32 size = sizeof(*info);

	memset(info, 0, size);
	return bpf_obj_get_info_by_fd(link, info, &size) || size < sizeof(*info) ? -1 : 0;
}

void probe_report_loss(struct order *order, u64 time, enum loss_cause cause, u64 count,
		       const char *subject, const char *remedy)
{
	struct loss loss = loss_of(cause, LOST_HITS, count, subject);

	snprintf(loss.remedy, sizeof(loss.remedy), "%s", remedy);
	order_add_loss(order, origin_at(time), &loss);
}

static u64 kprobe_misses(const struct probe *probe)
{
	u64 total = 0;

	vec_for_each(link, &probe->links) {
		const s64 defined =
			link->definition ? kprobe_definition_misses(link->definition) : -1;
		struct link_info info;

		if (defined >= 0)
			total += defined;
		else if (!read_link_info(link->fd, &info))
			total += probe->multi ? info.multi.missed : info.kprobe.missed;
		else if (probe_is(probe, PROBE_RETURN))
			return LOSS_UNKNOWN;
	}
	return total;
}

/*
 * The kernel skips a kprobe or classic tracepoint that fires while another such program is running
 * on the CPU. No system call is made from inside a program.
 */
static bool yields_to_other_programs(const struct probe *probe)
{
	static const char *const syscalls[] = { "syscalls/", "raw_syscalls/", SYSCALL_PREFIX };

	if (probe->kind->family != &kprobe_family && probe->kind->family != &tracepoint_family)
		return false;
	vec_for_each(site, &probe->sites) {
		bool is_syscall = false;

		for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++)
			is_syscall |= starts_with(site->name, syscalls[i]);
		if (!is_syscall)
			return true;
	}
	return false;
}

static u64 recursion_misses(const struct probe *probe)
{
	u64 total = skipped_hits(bpf_program__fd(probe->program));
	bool counted = !yields_to_other_programs(probe);
	struct link_info info;

	vec_for_each(link, &probe->links) {
		total += skipped_hits(link->copy);
		counted = counted || !read_link_info(link->fd, &info);
	}
	return counted || total ? total : LOSS_UNKNOWN;
}

/* Where a program can be preempted, it is skipped on that CPU until it has finished. */
static const char *recursion_remedy(const struct probe *probe)
{
	if (yields_to_other_programs(probe))
		return "";
	return "it may have been preempted: kprobes, and tracepoint/ outside syscalls/, cannot be";
}

void probe_report_misses(const struct probe *probe, struct order *order, u64 time,
			 bool checks_calls)
{
	const char *remedy =
		probe_is(probe, PROBE_RETURN) ? "fexit follows any number of calls at once" : "";

	if (probe->calls)
		calls_report(probe, order, time, checks_calls);
	if (probe->kind->family == &kprobe_family)
		probe_report_loss(order, time, LOSS_PROBE_MISSED, kprobe_misses(probe),
				  probe_name(probe), remedy);
	probe_report_loss(order, time, LOSS_RECURSION, recursion_misses(probe), probe_name(probe),
			  recursion_remedy(probe));
}
