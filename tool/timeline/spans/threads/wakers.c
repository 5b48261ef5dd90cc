#include "timeline/spans/threads/wakers.h"

#include <fnmatch.h>

enum meaning {
	MEANS_NOTHING,
	MEANS_WAKING, /* the frames before it are those of tracing */
	MEANS_TIMER,
	MEANS_DISK,
	MEANS_NETWORK,
	MEANS_BACKLOG, /* packets of loopback and veth devices */
	MEANS_SENDING,
	MEANS_SOFTIRQ,
	MEANS_INTERRUPT,
	MEANS_TASK,
};

/* Read from the leaf: the first that settles the matter counts. */
static const struct clue {
	const char *pattern;
	enum meaning meaning;
} clues[] = {
	{ "try_to_wake_up*", MEANS_WAKING },

	{ "hrtimer_wakeup", MEANS_TIMER },
	{ "__hrtimer_run_queues*", MEANS_TIMER },
	{ "process_timeout", MEANS_TIMER },
	{ "call_timer_fn*", MEANS_TIMER },

	{ "bio_endio*", MEANS_DISK },
	{ "blk_*", MEANS_DISK },
	{ "iomap_dio_*", MEANS_DISK },
	{ "jbd2_journal_commit_transaction*", MEANS_DISK },
	{ "xlog_*", MEANS_DISK },

	{ "process_backlog*", MEANS_BACKLOG },
	{ "__dev_queue_xmit*", MEANS_SENDING },
	{ "ip_finish_output*", MEANS_SENDING },
	{ "ip6_finish_output*", MEANS_SENDING },
	{ "net_rx_action*", MEANS_NETWORK },
	{ "net_tx_action*", MEANS_NETWORK },
	{ "napi_*", MEANS_NETWORK },
	{ "__release_sock*", MEANS_NETWORK }, /* packets that came while the task held the socket */

	{ "handle_softirqs*", MEANS_SOFTIRQ },
	{ "__do_softirq*", MEANS_SOFTIRQ },
	{ "*sysvec_*", MEANS_INTERRUPT },
	{ "*common_interrupt", MEANS_INTERRUPT },
	{ "*fred_entry*_kernel", MEANS_INTERRUPT },
	{ "*evtchn_do_upcall*", MEANS_INTERRUPT },
	{ "el[01]_interrupt*", MEANS_INTERRUPT },
	{ "el[01][ht]_64_[if][ri]q*", MEANS_INTERRUPT },
	{ "irq_work_*", MEANS_INTERRUPT },
	{ "flush_smp_call_function_queue*", MEANS_INTERRUPT },

	{ "entry_SYS*", MEANS_TASK },
	{ "do_*syscall_[36][24]*", MEANS_TASK },
	{ "do_int80_*", MEANS_TASK },
	{ "el0_svc*", MEANS_TASK },
	{ "el0_da", MEANS_TASK },
	{ "exc_page_fault", MEANS_TASK },
	{ "*exit_to_user_mode*", MEANS_TASK },
	{ "do_notify_resume", MEANS_TASK },
	{ "do_exit", MEANS_TASK },
	{ "ret_from_fork*", MEANS_TASK },
	{ "*", MEANS_NOTHING },
};

static enum meaning meaning_at(struct wakers *wakers, struct machine *machine, u64 address)
{
	const struct clue *clue = table_get(&wakers->clues, address);
	const char *name;

	if (clue)
		return clue->meaning;
	name = machine_frame(machine, NO_TASK, 0, address - 1)->symbol;
	if (!name)
		return MEANS_NOTHING;
	for (clue = clues; fnmatch(clue->pattern, name, 0);)
		clue++;
	table_put(&wakers->clues, address, (void *)clue);
	return clue->meaning;
}

/*
 * A local packet is received in a softirq on its sender's stack. The sender is the cause if it is
 * a task, and not itself in an interrupt.
 */
static enum wait_kind kind_of_packet(struct wakers *wakers, struct machine *machine, const u64 *at,
				     const u64 *end)
{
	bool is_sending = false;

	for (; at < end && *at != PERF_CONTEXT_USER; at++) {
		const enum meaning meaning = meaning_at(wakers, machine, *at);

		if (meaning == MEANS_TASK && is_sending)
			return WAIT_THREAD;
		if (meaning == MEANS_INTERRUPT || (meaning == MEANS_SOFTIRQ && is_sending))
			break;
		is_sending |= meaning == MEANS_SENDING;
	}
	return WAIT_NETWORK;
}

/* Moves *start past the frames of tracing. */
static enum wait_kind kind_of(struct wakers *wakers, struct machine *machine, const u64 **start,
			      const u64 *end)
{
	for (const u64 *at = *start; at < end && *at != PERF_CONTEXT_USER; at++) {
		switch (meaning_at(wakers, machine, *at)) {
		case MEANS_WAKING:
			*start = at;
			break;
		case MEANS_TIMER:
			return WAIT_TIMER;
		case MEANS_DISK:
			return WAIT_DISK;
		case MEANS_NETWORK:
			return WAIT_NETWORK;
		case MEANS_BACKLOG:
			return kind_of_packet(wakers, machine, at, end);
		case MEANS_SOFTIRQ:
		case MEANS_INTERRUPT:
			return WAIT_UNKNOWN;
		case MEANS_TASK:
			return WAIT_THREAD;
		default:
			break;
		}
	}
	return WAIT_UNKNOWN;
}

static struct named_task terminated(struct named_task task)
{
	const size_t size = strnlen(task.comm, sizeof(task.comm) - 1);

	memset(task.comm + size, 0, sizeof(task.comm) - size);
	return task;
}

bool wakers_blame_current(struct wakers *wakers, struct machine *machine, const u64 *kernel_stack,
			  u32 depth)
{
	return kind_of(wakers, machine, &kernel_stack, kernel_stack + depth) == WAIT_THREAD;
}

struct wait_cause wakers_explain(struct wakers *wakers, const struct moment *moment,
				 struct stack *stack)
{
	const struct wakeup_body *wakeup = wakeup_in(moment->record);
	struct wait_cause cause = {};
	const u64 *start, *end;

	*stack = (struct stack){};
	if (!wakeup)
		return cause;
	start = wakeup->chain;
	end = start + wakeup_depth(moment->record);
	cause.kind = wakeup->flags & WAKEUP_BY_CURRENT ?
			     WAIT_THREAD :
			     kind_of(wakers, moment->machine, &start, end);
	/* Whoever unlocks a page only passes on the disk's news. io_uring calls any wait I/O. */
	if (wakeup->flags & WAKEUP_FROM_IOWAIT && cause.kind != WAIT_NETWORK &&
	    cause.kind != WAIT_TIMER)
		cause.kind = WAIT_DISK;
	if (cause.kind == WAIT_THREAD) {
		cause.task = terminated(wakeup->current);
		cause.in_target = wakeup->flags & WAKEUP_BY_TARGET && cause.task.tid;
	}
	if (cause.kind == WAIT_THREAD && !cause.in_target && start < end) {
		const struct record sample =
			wakeup_as_sample(moment->record, start - wakeup->chain);

		*stack = machine_stack(moment->machine, &sample);
	}
	return cause;
}

struct wait_cause wakers_explain_delay(const struct run_delay_body *delay)
{
	if (delay->throttled)
		return (struct wait_cause){ .kind = WAIT_THROTTLED };
	if (delay->holder.comm[0])
		return (struct wait_cause){ WAIT_BEHIND, .task = terminated(delay->holder) };
	return (struct wait_cause){};
}

void wakers_free(struct wakers *wakers)
{
	table_free(&wakers->clues, NULL);
}
