/*
 * The time that threads wait for the kernel's locks, by kind and by stack.
 *
 *	bpftrace-lite run kernel_locks --top 5 --duration 10s
 */
#include <bpftrace-lite/toolkit.h>

/* The flags of contention_begin. A mutex may spin before it sleeps. */
enum kind {
	semaphore = 0,
	spinlock = 1,
	rwsem_read = 2,
	rwlock_read = 3,
	rwsem_write = 4,
	rwlock_write = 5,
	rt_mutex = 8,
	percpu_rwsem_read = 18,
	percpu_rwsem_write = 20,
	mutex = 32
};

struct waiter {
	u64 task, lock;
};

struct wait {
	u64 start, flags;
};

struct place {
	enum kind kind;
	callstack_t stack;
};

PARAM(u64, min_us, 1000);
HIST(wait_ns, enum kind);
SUM(lock_wait_ns, struct place);
EVENT(lock_wait, {
	enum kind kind;
	hex_t lock;
});

/* Preallocated, since the lock that is waited for may be the allocator's. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 32768);
	__type(key, struct waiter);
	__type(value, struct wait);
} waits SEC(".maps");

SEC("raw_tp/contention_begin")
int BPF_PROG(began, u64 lock, u32 flags)
{
	const struct waiter waiter = { bpf_get_current_task(), lock };
	const struct wait wait = { bpf_ktime_get_ns(), flags };

	/* Only a mutex begins again, as it goes from spinning to sleeping. */
	if (is_traced())
		bpf_map_update_elem(&waits, &waiter, &wait, flags & mutex ? BPF_NOEXIST : BPF_ANY);
	return 0;
}

SEC("raw_tp/contention_end")
int BPF_PROG(ended, u64 lock)
{
	const struct waiter waiter = { bpf_get_current_task(), lock };
	struct wait wait;
	enum kind kind;
	u64 ns;

	if (!table_take(waits, &waiter, &wait))
		return 0;
	ns = bpf_ktime_get_ns() - wait.start;
	kind = wait.flags & mutex ? mutex : wait.flags;
	hist(wait_ns, ns, kind);
	sum(lock_wait_ns, ns, kind, kernel_stack());
	if (ns >= min_us * 1000)
		emit_span(lock_wait, ns, .kind = kind, .lock = lock);
	return 0;
}
