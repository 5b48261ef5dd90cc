/*
 * The time that threads wait for mutexes and rwlocks, by lock and by stack.
 *
 *	bpftrace-lite run lock_waits --top 5 -p PID
 *	bpftrace-lite run lock_waits --slowest 3 -p PID      # who held the lock, and doing what
 *
 * Only a thread that goes to sleep is seen, so a free lock costs nothing. Condition variables,
 * on which idle threads wait but also Java's monitors, count as other_wait_ns. To take them for
 * locks too, add --set every_wait=true.
 */
#include <bpftrace-lite/toolkit.h>

#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_WAIT_BITSET 9
#define FUTEX_LOCK_PI2 13
#define FUTEX_COMMAND(operation) ((operation)&0x7f)
#define FUTEX_WAITERS 0x80000000
#define PID_MAX_LIMIT (1 << 22)
#define EAGAIN 11

struct place {
	comm_t comm;
	hex_t lock;
	callstack_t stack;
};

PARAM(u64, min_us, 1000);
PARAM(bool, every_wait, false);
STOPWATCH(in_lock);
STOPWATCH(in_other);
HIST(wait_ns);
SUM(lock_wait_ns, struct place);
SUM(other_wait_ns, comm_t);
EVENT(lock_wait, { hex_t lock; });

SEC("entry/syscall:futex")
int ON_ENTRY(enter, u32 *word, int operation, u32 expected)
{
	const int command = FUTEX_COMMAND(operation);
	const bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
	/* In glibc and Rust, a lock that has waiters holds 2 or 3; a robust one, its owner too. */
	const bool is_lock = every_wait || expected == 2 || expected == 3 ||
			     (expected & -PID_MAX_LIMIT) == FUTEX_WAITERS;

	if ((waits && is_lock) || command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		stopwatch_start(in_lock);
	else if (waits)
		stopwatch_start(in_other);
	return 0;
}

SEC("return/syscall:futex")
int ON_RETURN(leave, long result)
{
	u64 ns;

	if (stopwatch_stop(in_other, &ns))
		sum(other_wait_ns, ns, comm());
	/* With EAGAIN, the lock was free by the time that the kernel looked. */
	if (!stopwatch_stop(in_lock, &ns) || result == -EAGAIN)
		return 0;
	hist(wait_ns, ns);
	sum(lock_wait_ns, ns, comm(), syscall_argument(0), user_stack());
	if (ns >= min_us * 1000)
		emit_span(lock_wait, ns, .lock = syscall_argument(0));
	return 0;
}
