/*
 * Stands between the breakpoints of a user function and a script's program. It notes each call at
 * the function's entry, and runs the program at a return instruction only for a call that it has
 * noted: that instruction may also serve other functions, or a call older than the run.
 */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include <bpftrace-lite/keys.h>
#include <bpftrace-lite/probe_number.h>
#include <bpftrace-lite/tasks.h>
#include "call_id.h"
#include "stopwatch.h"
#include "task_hook.h"

#if defined(__TARGET_ARCH_arm64)
#define LINK_REGISTER_WORD 30
#define IP_WORD 32
#else
#define IP_WORD 16
#endif

#define PAGE_OF(address) ((__u32)(address) >> 12)
#define MOST_RUNS 32 /* the kernel allows one hit about as many tail calls */
#define PROCESS_BUCKETS 4096
#define NS_PER_SECOND 1000000000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct signal_struct___gate {
	struct {
		int counter;
	} live;
};

struct xol_area___gate {
	unsigned long vaddr;
};

struct mm_struct___gate {
	struct {
		struct xol_area___gate *xol_area;
	} uprobes_state;
};

struct task_struct___gate {
	int pid, tgid;
	struct mm_struct___gate *mm;
	struct signal_struct___gate *signal;
};
#pragma clang attribute pop

char LICENSE[] SEC("license") = "GPL";

const volatile struct gate_settings settings SEC(".rodata.settings") = {};
struct gate_counts counts SEC(".data.counts");

/* A sum that starts from this is one state to the verifier, and not one for each value. */
volatile __u32 unknown_zero;

/* Calls in flight, by a hash of their process. At 0, a fork or exit need not search for them. */
__u32 calls_of_process[PROCESS_BUCKETS];

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, struct gate_call);
} btl_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} btl_script SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, RETURN_KINDS);
	__type(key, __u32);
	__type(value, __u64);
} btl_returns SEC(".maps");

struct pace {
	__u64 since, strays, own;
};

/* The returns of this second. All the gates of a script share it. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct pace);
} btl_pace SEC(".maps");

/* The tool puts the script's table of probes here. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u32));
} btl_probes SEC(".maps");

/* The tool puts the stopwatch of `latency` here, to be rid of the calls that never return. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct stopwatch_key);
	__type(value, struct btl_watch);
} STOPWATCH_MAP SEC(".maps");

static __always_inline __u32 *count_for(__u32 process)
{
	/* Neighbours get different cache lines. */
	return &calls_of_process[process * 17 % PROCESS_BUCKETS];
}

static __always_inline __u64 key_of(const struct gate_call *call)
{
	return btl_frame_id(call->process, call->goroutine, call->sp) +
	       ((__u64)call->level << GATE_LEVEL_SHIFT);
}

static __always_inline struct gate_call *find(const struct gate_call *call)
{
	const __u64 key = key_of(call);

	return bpf_map_lookup_elem(&btl_calls, &key);
}

static __always_inline void add(const struct gate_call *call)
{
	const __u64 key = key_of(call);

	if (!bpf_map_update_elem(&btl_calls, &key, call, BPF_NOEXIST))
		__sync_fetch_and_add(count_for(call->process), 1);
	else if (call->is_counted)
		__sync_fetch_and_add(&counts.unfollowed, 1);
}

/* Returns 0 if another CPU was first: several exiting threads may each seem to be the last. */
static __always_inline int forget(const struct gate_call *call)
{
	const __u64 key = key_of(call);
	__u32 *count = count_for(call->process);

	if ((int)bpf_map_delete_elem(&btl_calls, &key))
		return 0;
	__sync_fetch_and_add(count, -1);
	return 1;
}

static __always_inline void abandon(const struct gate_call *call)
{
	const __u32 calls = call->is_counted ? 1 + call->reentries : 0;
	struct stopwatch_key watched;

	__builtin_memset(&watched, 0, sizeof(watched));
	watched.number = btl_frame_id(call->process, call->goroutine, call->sp) +
			 FUNCTION_SALT(call->probe_number);
	bpf_map_delete_elem(&STOPWATCH_MAP, &watched);
	if (forget(call))
		__sync_fetch_and_add(&counts.left, calls);
}

/* A tail call from a function replaces only that function, so the gate goes on afterwards. */
static __noinline int run_script(void *ctx)
{
	int result = 0;

	bpf_tail_call(ctx, &btl_script, 0);
	asm volatile("" : "+r"(result));
	return result;
}

/* Calls of several functions may end on one instruction, so the script is told whose this is. */
static __always_inline void run_script_for(void *ctx, __u32 probe_number, __u32 runs)
{
	const __u64 key = BTL_PROBE_RETURNING(bpf_get_current_pid_tgid());

	if ((int)bpf_map_update_elem(&btl_probes, &key, &probe_number, BPF_ANY)) {
		__sync_fetch_and_add(&counts.unfollowed, runs);
		return;
	}
#pragma nounroll
	for (__u32 i = 0; i < MOST_RUNS && i < runs; i++)
		run_script(ctx);
	bpf_map_delete_elem(&btl_probes, &key);
}

/* Its low half, which is all of it in a 32-bit process. 0 if reading it takes a page fault. */
static __always_inline __u32 return_address(void *ctx, __u64 sp)
{
#if defined(__TARGET_ARCH_arm64)
	return BTL_CONTEXT_WORD(ctx, LINK_REGISTER_WORD);
#else
	__u32 address;

	bpf_probe_read_user(&address, sizeof(address), (void *)sp);
	return address;
#endif
}

/* Someone else's uretprobe has replaced the return address. */
static __always_inline int is_trampoline(__u32 address)
{
	const struct task_struct___gate *task = (void *)bpf_get_current_task();
	const __u64 page = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);

	return page && PAGE_OF(page) == PAGE_OF(address);
}

static __always_inline int is_another_caller(__u32 before, __u32 now)
{
	return before != now && before && now && !is_trampoline(before) && !is_trampoline(now);
}

/* A script's entry probe needs a call noted only while it jumps back, and so needs no returns. */
static __always_inline int notes_only_loops(void)
{
	return settings.runs_at_entry && !settings.merges_cycles;
}

/* This and on_return() tell how many times the script is to run. */
static __always_inline __u32 on_entry(struct gate_call *now)
{
	struct gate_call *before = find(now);

	if (notes_only_loops())
		return !before || !forget(now);
	if (before && before->jumping_back) {
		const int is_call = before->jumping_back == GATE_CYCLE && !settings.merges_cycles;

		before->jumping_back = 0;
		before->reentries += is_call;
		return 0;
	}
	if (before) {
		/* Its frame is in use again, so it is gone. Its stopwatch is about to restart. */
		if (before->is_counted)
			__sync_fetch_and_add(&counts.left, 1 + before->reentries);
		forget(now);
	}
	now->is_counted = btl_wanted();
	now->visible_process = pid();
	now->visible_thread = tid();
	if (settings.probe_way)
		now->probe_number = btl_uprobe_number(&btl_probes, settings.probe_way);
	add(now);
	return settings.runs_at_entry;
}

static __always_inline void on_loop(struct gate_call *now, __u8 role)
{
	struct gate_call *call = find(now);

	if (call && notes_only_loops()) {
		if (role != GATE_LOOP)
			forget(now);
	} else if (call) {
		call->jumping_back = role == GATE_LOOP_EXIT ? 0 : role;
	} else if (role == GATE_LOOP) {
		now->jumping_back = role;
		now->is_partial = 1;
		add(now);
	}
}

static __always_inline __u32 on_return(struct gate_call *now)
{
	const struct gate_call *call = find(now);
	__u32 calls;

	if (!call)
		return 0;
	/* That call was left, and this one came in by another function. */
	if (is_another_caller(call->return_address, now->return_address)) {
		abandon(call);
		return 0;
	}
	calls = !call->is_partial + call->reentries;
	now->probe_number = call->probe_number;
	forget(now);
	return settings.runs_at_entry ? 0 : calls;
}

/* A breakpoint cannot tell callers apart, so only the run's end spares the others its traps. */
static __always_inline void limit_strays(int is_stray)
{
	struct pace *pace = bpf_map_lookup_elem(&btl_pace, &(__u32){ 0 });
	__u64 now;

	if (!pace)
		return;
	pace->own += !is_stray;
	if (!is_stray || !settings.limits_strays)
		return;
	now = bpf_ktime_get_ns();
	if (now - pace->since > NS_PER_SECOND)
		*pace = (struct pace){ .since = now };
	if (++pace->strays > MOST_STRAYS && pace->strays > MOST_STRAYS_PER_CALL * pace->own &&
	    btl_wanted()) {
		counts.has_ended_run = 1;
		btl_exit();
	}
}

static __always_inline void count_return(int is_stray)
{
	__u64 *count = bpf_map_lookup_elem(&btl_returns,
					   &(__u32){ is_stray ? RETURNS_STRAY : RETURNS_OWN });

	if (count)
		__sync_fetch_and_add(count, 1);
	limit_strays(is_stray);
}

static __always_inline int gate(void *ctx, union gate_cookie cookie)
{
	__u64 sp = entry_stack_pointer(ctx, cookie);
	const __u32 returns_to = cookie.role == GATE_RETURNED ? BTL_CONTEXT_WORD(ctx, IP_WORD) :
								return_address(ctx, sp);
	const __u64 ids = bpf_get_current_pid_tgid();
	const __u64 goroutine = settings.is_go ? btl_find_goroutine(ctx, &sp) : 0;
	__u32 runs = unknown_zero + cookie.is_whole_call, done = unknown_zero;

#pragma nounroll
	for (__u32 level = 0; level < settings.levels && cookie.levels >> level; level++) {
		struct gate_call now = {
			.sp = sp,
			.goroutine = goroutine,
			.return_address = returns_to,
			.process = ids >> 32,
			.thread = ids,
			.level = level,
		};

		if (!(cookie.levels >> level & 1))
			continue;
		if (cookie.role == GATE_ENTRY) {
			runs += on_entry(&now);
		} else if (cookie.role <= GATE_EPILOGUE) {
			const __u32 calls = on_return(&now);

			runs += calls;
			if (settings.probe_way && calls && done < MOST_RUNS) {
				run_script_for(ctx, now.probe_number,
					       btl_lesser(calls, MOST_RUNS - done));
				done += calls;
			}
		} else {
			on_loop(&now, cookie.role);
		}
	}
	if (runs > MOST_RUNS && btl_wanted())
		__sync_fetch_and_add(&counts.unfollowed, runs - MOST_RUNS);
#pragma nounroll
	for (__u32 i = 0; i < MOST_RUNS && i + done < btl_lesser(runs, MOST_RUNS); i++)
		run_script(ctx);
	if (!settings.runs_at_entry && cookie.role >= GATE_RETURN && cookie.role <= GATE_EPILOGUE)
		count_return(!runs);
	return 0;
}

SEC("?kprobe")
int btl_return_gate(void *ctx)
{
	return gate(ctx, (union gate_cookie){ .word = bpf_get_attach_cookie(ctx) });
}

/* An entry program may read its part of the cookie, and does so without the map of cookies.h. */
#undef bpf_get_attach_cookie

SEC("?kprobe")
int btl_entry_gate(void *ctx)
{
	return gate(ctx, (union gate_cookie){ .word = bpf_get_attach_cookie(ctx) });
}

struct birth {
	__u32 parent_thread, process, thread;
};

static long copy_call(void *map, const __u64 *key, const struct gate_call *call,
		      const struct birth *birth)
{
	struct gate_call copy = *call;

	if (call->thread != birth->parent_thread)
		return 0;
	copy.process = birth->process;
	copy.thread = birth->thread;
	copy.is_counted = 0;
	add(&copy);
	return 0;
}

/* A child returns from the calls that its parent was in, as it does under a uretprobe. */
TASK_HOOK(sched_process_fork, btl_gate_fork)
{
	const struct task_struct___gate *child = (const void *)ctx->args[1];
	const __u64 ids = bpf_get_current_pid_tgid();
	struct birth birth = { ids, BPF_CORE_READ(child, tgid), BPF_CORE_READ(child, pid) };

	if (birth.process != ids >> 32 && *count_for(ids >> 32))
		bpf_for_each_map_elem(&btl_calls, copy_call, &birth, 0);
	return 0;
}

static long abandon_call(void *map, const __u64 *key, const struct gate_call *call,
			 const __u32 *process)
{
	if (call->process == *process)
		abandon(call);
	return 0;
}

static __always_inline void abandon_process(void)
{
	__u32 process = bpf_get_current_pid_tgid() >> 32;

	/* What still ran as the run ended is unfinished, whatever happens to it then. */
	if (*count_for(process) && !has_run_ended())
		bpf_for_each_map_elem(&btl_calls, abandon_call, &process, 0);
}

TASK_HOOK(sched_process_exec, btl_gate_exec)
{
	abandon_process();
	return 0;
}

/* Not before the last thread: a fiber may outlive the one that it began on. */
TASK_HOOK(sched_process_exit, btl_gate_exit)
{
	const struct task_struct___gate *task = (void *)bpf_get_current_task();

	if (!BPF_CORE_READ(task, signal, live.counter))
		abandon_process();
	return 0;
}
