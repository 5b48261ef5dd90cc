/* A plain libbpf script, whose only result is `total`. */
#include <vmlinux.h>

#include <bpf/bpf_helpers.h>
#include <bpf/usdt.bpf.h>

char LICENSE[] SEC("license") = "GPL";
long total;

SEC("usdt/:forms:element")
int BPF_USDT(add, long first, long second)
{
	total += first + second;
	return 0;
}
