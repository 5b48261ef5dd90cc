/*
 * Each TCP packet that the kernel drops, where and why, on the whole machine.
 *
 *	bpftrace-lite run tcp_drops -g
 */
#include <bpftrace-lite/toolkit.h>

#define ETH_P_IP 0x0800
#define ETH_P_IPV6 0x86dd

/* Kernels number the reasons differently, so an object that was built for another has no names. */
#define KNOWS_REASONS \
	(bpf_core_enum_value(enum skb_drop_reason, SKB_DROP_REASON_MAX) == SKB_DROP_REASON_MAX)

UNFILTERED();
EVENT(drop, {
	ipv6_t source;
	port_t source_port;
	ipv6_t destination;
	port_t destination_port;
	u16 family;
	enum skb_drop_reason reason;
	symbol_t where;
});

SEC("raw_tp/kfree_skb")
int BPF_PROG(dropped, struct sk_buff *packet, u64 where, enum skb_drop_reason reason)
{
	const u8 *start = BPF_CORE_READ(packet, head) + BPF_CORE_READ(packet, network_header);
	const u16 type = bpf_ntohs(BPF_CORE_READ(packet, protocol));
	const bool is_v4 = type == ETH_P_IP;
	const u32 size = is_v4 ? 4 : 16;
	const u8 *addresses = start + (is_v4 ? 12 : 8), *ports;
	u8 ip[10];

	if ((!is_v4 && type != ETH_P_IPV6) || bpf_probe_read_kernel(ip, sizeof(ip), start) ||
	    (is_v4 ? ip[9] : ip[6]) != IPPROTO_TCP)
		return 0;
	ports = start + (is_v4 ? (ip[0] & 15) * 4 : 40);
	emit_with(drop, event, .family = is_v4 ? AF_INET : AF_INET6, .where = where,
		  .reason = KNOWS_REASONS ? reason : SKB_DROP_REASON_NOT_SPECIFIED) {
		bpf_probe_read_kernel(&event->source, size, addresses);
		bpf_probe_read_kernel(&event->destination, size, addresses + size);
		bpf_probe_read_kernel(&event->source_port, 2, ports);
		bpf_probe_read_kernel(&event->destination_port, 2, ports + 2);
	}
	return 0;
}
