/* bpf_printk() in a plain libbpf script, from each kind of function that has no context. */
#define BPF_NO_GLOBAL_DATA
#include <vmlinux.h>

#include <bpf/bpf_core_read.h> /* which brings the helpers */

#include "message.h"

#define APART __attribute__((noinline))

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u32);
} pair SEC(".maps");

static APART void bare(void)
{
	bpf_printk("\nbare\n");
}

static APART void five(long a, long b, long c, long d, long e)
{
	bare();
	bpf_printk("five %ld %ld %ld %ld %ld", a, b, c, d, e);
}

APART int global(int number)
{
	bpf_printk("global %d", number);
	return 0;
}

static long step(__u64 index, const long *base)
{
	global((int)(*base + index));
	return 0;
}

static long visit(void *map, const __u32 *key, __u32 *value, const long *base)
{
	bpf_printk("element %ld", *base + *key);
	return 0;
}

ON_MESSAGE(prints)
{
	const __u8 address[16] = { 10, 0, 0, 1, [15] = 1 };
	char comm[16], text[24] = {};
	long index = (long)ctx->index;

	bpf_get_current_comm(comm, sizeof(comm));
	bpf_probe_read_user_str(text, sizeof(text), ctx->text);
	if (!__builtin_memcmp(text, "all the functions here!", sizeof(text))) {
		five(index, index + 1, index + 2, index + 3, index + 4);
		bpf_loop(2, step, &index, 0);
		bpf_for_each_map_elem(&pair, visit, &index, 0);
		return;
	}
	bpf_printk("%-10s|%s|%pks|%d %u %llx %c 100%%\n", comm, (__u64)ctx->text, "literal", -1L,
		   -1L, -1L, 'x');
	bpf_printk("%pI4 %pI6 %q %d", address, address);
}

char LICENSE[] SEC("license") = "GPL";
