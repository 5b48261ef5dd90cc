/* The cause of a wake-up, from kernel stacks as x86-64 and arm64 have them. */
#include "unit.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "timeline/spans/threads/wakers.h"

#define TEXT 0xffffffffc0000000
#define FUNCTION_SIZE 64
#define DEPTH_MAX 32

#define X86_CALL " do_syscall_64 entry_SYSCALL_64_after_hwframe"
#define X86_TICK " irq_exit_rcu sysvec_apic_timer_interrupt asm_sysvec_apic_timer_interrupt"
#define RECEIVED "sock_def_readable tcp_v4_rcv process_backlog __napi_poll net_rx_action"
#define SENT " handle_softirqs do_softirq __local_bh_enable_ip __dev_queue_xmit tcp_write_xmit"

static const struct {
	enum wait_kind kind;
	u32 flags;
	const char *stack; /* after try_to_wake_up; "?" has no name */
} cases[] = {
	{ WAIT_THREAD, 0, "futex_wake" X86_CALL },
	{ WAIT_THREAD, 0, "futex_wake el0_svc_common.constprop.0 el0t_64_sync" },
	{ WAIT_THREAD, 0, "complete process_one_work worker_thread kthread ret_from_fork" },
	{ WAIT_THREAD, 0,
	  "do_notify_parent do_exit get_signal irqentry_exit_to_user_mode" X86_TICK },
	{ WAIT_THREAD, 0, RECEIVED SENT " tcp_sendmsg" X86_CALL },
	{ WAIT_THREAD, 0, RECEIVED " __do_softirq call_on_irq_stack __dev_queue_xmit el0_svc" },
	{ WAIT_TIMER, 0, "hrtimer_wakeup __hrtimer_run_queues" X86_TICK " vfs_read" X86_CALL },
	{ WAIT_TIMER, 0, "timerfd_tmrproc __hrtimer_run_queues el1_interrupt el0_svc" },
	{ WAIT_TIMER, WAKEUP_FROM_IOWAIT, "call_timer_fn handle_softirqs" X86_TICK },
	{ WAIT_DISK, 0, "aio_complete bio_endio __common_interrupt asm_common_interrupt" X86_CALL },
	{ WAIT_DISK, WAKEUP_FROM_IOWAIT, "folio_unlock" X86_CALL },
	{ WAIT_DISK, 0, "jbd2_journal_commit_transaction kjournald2 kthread ret_from_fork" },
	{ WAIT_NETWORK, 0, "tcp_v4_rcv napi_complete_done handle_softirqs" X86_TICK X86_CALL },
	{ WAIT_NETWORK, 0, RECEIVED " handle_softirqs run_ksoftirqd kthread ret_from_fork" },
	{ WAIT_NETWORK, 0, RECEIVED " handle_softirqs" X86_TICK " __dev_queue_xmit" X86_CALL },
	{ WAIT_NETWORK, 0, RECEIVED SENT " tcp_write_timer handle_softirqs" X86_TICK X86_CALL },
	{ WAIT_NETWORK, 0, "tcp_v4_do_rcv __release_sock tcp_sendmsg" X86_CALL },
	{ WAIT_UNKNOWN, 0, "input_event __common_interrupt asm_common_interrupt" X86_CALL },
	{ WAIT_UNKNOWN, 0, "input_event gic_handle_irq el1h_64_irq vfs_read el0_svc" },
	{ WAIT_UNKNOWN, 0, "rcu_core __do_softirq __local_bh_enable_ip" X86_CALL },
	{ WAIT_UNKNOWN, 0, "futex_wake" },
	{ WAIT_UNKNOWN, 0, "? ? ?" },
};

/* Returns a return address in it. */
static u64 add_function(struct machine *machine, u32 index, const char *name)
{
	const struct perf_event_header header = { .type = PERF_RECORD_KSYMBOL };
	const u64 address = TEXT + (u64)index * FUNCTION_SIZE;
	union {
		struct ksymbol_body symbol;
		char room[128];
	} body = { .symbol = { address, FUNCTION_SIZE, .type = PERF_RECORD_KSYMBOL_TYPE_BPF } };

	snprintf(body.room + sizeof(body.symbol), sizeof(body) - sizeof(body.symbol), "%s", name);
	if (strcmp(name, "?") != 0)
		machine_apply(machine, &(struct record){ .header = &header, .body = &body });
	return address + 1;
}

static void a_task_is_blamed_only_outside_interrupts(void **unused)
{
	(void)unused;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct catalog catalog = { .arch = "x86_64" };
		struct machine *machine = machine_create(&catalog, &(struct machine_options){});
		AUTO_FREE struct wakeup_body *body =
			xcalloc(1, sizeof(*body) + DEPTH_MAX * sizeof(u64));
		AUTO_FREE char *names =
			xasprintf("bpf_trace_run1 try_to_wake_up %s", cases[i].stack);
		struct record record = { .private_kind = PRIVATE_WAKEUP, .body = body };
		struct wakers wakers = {};
		struct wait_cause cause;
		struct stack stack;
		u32 depth = 0;

		*body = (struct wakeup_body){ { 7, 8, "current" }, .flags = cases[i].flags };
		for (char *rest = names; rest; depth++)
			body->chain[depth] = add_function(machine, depth, strsep(&rest, " "));
		record.body_size = sizeof(*body) + depth * sizeof(u64);
		cause = wakers_explain(&wakers, &(struct moment){ &record, .machine = machine },
				       &stack);
		if (cause.kind != cases[i].kind)
			fail_msg("%s gives %u", cases[i].stack, cause.kind);
		assert_int_equal(cause.task.tid, cause.kind == WAIT_THREAD ? 8 : 0);
		assert_int_equal(stack.depth, cause.kind == WAIT_THREAD ? depth - 1 : 0);
		wakers_free(&wakers);
		machine_free(machine);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_task_is_blamed_only_outside_interrupts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
