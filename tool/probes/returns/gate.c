#include "probes/returns/gate.h"

#include <bpf/bpf.h>
#include <signal.h>
#include <sys/uio.h>

#include "../../../progs/stopwatch.h"
#include "base/alloc.h"
#include "base/embed.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "probes/guard/skipped.h"
#include "probes/links.h"
#include "probes/sites/numbers.h"
#include "probes/user/breakpoints.h"
#include "records/stream/loss.h"
#include "timeline/order/order.h"

#define LEAST_CALLS 32768
#define FEW_STRAYS 1000

EMBED_PROG(gate);

static struct bpf_map *map_named(const struct gate *gate, const char *name)
{
	return bpf_object__find_map_by_name(gate->object, name);
}

static int share(const struct gate *gate, const char *name, const struct bpf_map *map)
{
	struct bpf_map *own = map_named(gate, name);

	if (!map || bpf_map__key_size(map) != bpf_map__key_size(own))
		return 0;
	return bpf_map__reuse_fd(own, bpf_map__fd(map));
}

/* There is room for as many calls as the script can time, so --map-size enlarges both. */
static int set_up_maps(struct gate *gate, const struct probe *probe)
{
	const struct script *script = probe->script;
	u32 calls = LEAST_CALLS;

	vec_for_each(aggregate, &script->aggregates) {
		if (aggregate->storage != STORED_IN_STOPWATCH)
			continue;
		calls = MAX(calls, bpf_map__max_entries(aggregate->map));
		if (probe->options->times_calls)
			gate->stopwatch = aggregate->map;
	}
	if (probe->numbers && probe->numbers->table >= 0) {
		gate->settings.probe_way = probe->numbers->way;
		if (bpf_map__reuse_fd(map_named(gate, "btl_probes"), probe->numbers->table))
			return -1;
	}
	return share(gate, BTL_STRING(STOPWATCH_MAP), gate->stopwatch) ||
	       bpf_map__set_max_entries(map_named(gate, "btl_calls"), calls) ||
	       bpf_map__reuse_fd(map_named(gate, BTL_STRING(BTL_CONTROL_MAP)),
				 probe->host->control_map) ||
	       bpf_map__reuse_fd(map_named(gate, BTL_STRING(BTL_FAILURES_MAP)),
				 probe->host->failures_map) ||
	       share(gate, BTL_STRING(BTL_COOKIES_MAP),
		     bpf_object__find_map_by_name(script->object, BTL_STRING(BTL_COOKIES_MAP)));
}

static int follow_processes(const struct gate *gate, struct probe *probe)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, gate->object)
		if (bpf_program__type(program) == BPF_PROG_TYPE_RAW_TRACEPOINT &&
		    probe_link_managed(probe, bpf_program__attach(program)))
			return -1;
	return 0;
}

int gate_open(struct gate *gate, struct probe *probe, const struct gate *sibling, struct error *err)
{
	const int script = bpf_program__fd(probe->program);
	const u32 first = 0;

	gate->object = object_open(gate_prog, EMBEDDED_SIZE(gate_prog), "btl_gate");
	if (!gate->object || set_up_maps(gate, probe) ||
	    (sibling && share(gate, "btl_pace", map_named(sibling, "btl_pace"))) ||
	    bpf_map__set_initial_value(map_named(gate, ".rodata.settings"), &gate->settings,
				       sizeof(gate->settings)))
		return fail_errno(err, "cannot set up the programs that follow its calls");
	gate->program = bpf_object__find_program_by_name(
		gate->object, gate->settings.runs_at_entry ? "btl_entry_gate" : "btl_return_gate");
	bpf_program__set_autoload(gate->program, true);
	breakpoints_prepare(probe, gate->program);
	if (object_load(gate->object, "the programs that follow its calls", err))
		return -1;
	if (bpf_map_update_elem(bpf_map__fd(map_named(gate, "btl_script")), &first, &script, 0) ||
	    follow_processes(gate, probe))
		return fail_errno(err, "cannot attach the programs that follow its calls");
	return 0;
}

void gate_close(struct gate *gate)
{
	bpf_object__close(TAKE(gate->object));
}

/* On x86 a running call has its return address where it was. Elsewhere we cannot tell. */
static bool is_overwritten(const struct gate_call *call)
{
#if defined(__x86_64__)
	u32 address;
	const struct iovec ours = { &address, sizeof(address) };
	const struct iovec theirs = { (void *)call->sp, sizeof(address) };

	if (process_vm_readv((pid_t)call->visible_process, &ours, 1, &theirs, 1, 0) < 0)
		return errno == EFAULT;
	return call->return_address && address != call->return_address;
#else
	(void)call;
	return false;
#endif
}

static bool has_memory(pid_t pid)
{
	AUTO_FREE char *sizes = read_setting("/proc/%d/statm", pid);

	return sizes && *sizes != '0';
}

/* As by pthread_exit(). A process that has gone altogether did so after the run's end. */
static bool has_lost_thread(const struct gate_call *call)
{
	const pid_t pid = (pid_t)call->visible_process;

	return tgkill(pid, (pid_t)call->visible_thread, 0) && errno == ESRCH && has_memory(pid);
}

static bool was_left(const struct gate_call *call)
{
	return !call->goroutine && call->is_counted && call->visible_process &&
	       (is_overwritten(call) || has_lost_thread(call));
}

/* So that the call does not count as unfinished too. */
static void stop_stopwatch(const struct gate *gate, u64 key, const struct gate_call *call)
{
	const struct stopwatch_key watched = { .number = key -
							 ((u64)call->level << GATE_LEVEL_SHIFT) +
							 FUNCTION_SALT(call->probe_number) };

	if (gate->stopwatch)
		bpf_map_delete_elem(bpf_map__fd(gate->stopwatch), &watched);
}

/* The gate learns that a call was left when its frame is used again, which may never happen. */
static u64 count_lingering(const struct gate *gate)
{
	const struct bpf_map *map = map_named(gate, "btl_calls");
	const int fd = bpf_map__fd(map);
	u32 count = bpf_map__max_entries(map), position;
	AUTO_FREE u64 *keys = xcalloc(count, sizeof(*keys));
	AUTO_FREE struct gate_call *calls = xcalloc(count, sizeof(*calls));
	struct gate_call again;
	u64 left = 0;

	if (bpf_map_lookup_batch(fd, NULL, &position, keys, calls, &count, NULL) && errno != ENOENT)
		return 0;
	/* The target is still running, and a call that has just returned is not one of them. */
	for (u32 i = 0; i < count; i++) {
		if (!was_left(&calls[i]) || bpf_map_lookup_elem(fd, &keys[i], &again) ||
		    !again.is_counted)
			continue;
		stop_stopwatch(gate, keys[i], &calls[i]);
		left++;
	}
	return left;
}

static void report_calls(const struct probe *probe, struct order *order, u64 time,
			 enum loss_cause cause, u64 count, const char *remedy)
{
	/* A loss has room for a short subject, and the function's name comes last. */
	const char *slash = memrchr(probe->target, '/', strcspn(probe->target, ":"));
	struct loss loss = loss_of(cause, LOST_CALLS, count, slash ? slash + 1 : probe->target);

	snprintf(loss.remedy, sizeof(loss.remedy), "%s", remedy);
	order_add_loss(order, origin_at(time), &loss);
}

static u64 count_returns(const struct gate *gate, u32 kind)
{
	const int cpus = libbpf_num_possible_cpus();
	AUTO_FREE u64 *counts = xcalloc(MAX(cpus, 1), sizeof(*counts));
	u64 total = 0;

	if (cpus > 0 &&
	    !bpf_map_lookup_elem(bpf_map__fd(map_named(gate, "btl_returns")), &kind, counts))
		for (int i = 0; i < cpus; i++)
			total += counts[i];
	return total;
}

static struct gate_counts counts_of(const struct gate *gate)
{
	struct gate_counts counts = {};

	bpf_map_lookup_elem(bpf_map__fd(map_named(gate, ".data.counts")), &(u32){ 0 }, &counts);
	return counts;
}

int gate_check_end(const struct gate *gate, const struct probe *probe, struct error *err)
{
	if (!gate->object || !counts_of(gate).has_ended_run)
		return 0;
	fail(err,
	     "ended the run to spare the target: %s tail-calls code whose other callers hit its "
	     "breakpoints over %d times a second",
	     probe->target, MOST_STRAYS);
	return error_hint(err, "%s, or give --unsafe for the kernel's return probe",
			  probe->sites.count > 1 ?
				  "leave such matches out with --skip-shared-tails" :
				  "probe its caller");
}

static void tell_of_strays(struct gate *gate, const struct probe *probe)
{
	const u64 strays = count_returns(gate, RETURNS_STRAY);

	if (strays <= MAX(count_returns(gate, RETURNS_OWN), FEW_STRAYS))
		return;
	gate->has_told_of_strays = true;
	notice("%s tail-calls code that is mostly called from elsewhere: %llu other calls have hit "
	       "its breakpoints so far. Each slows the target by microseconds, which measured "
	       "times include",
	       probe->target, strays);
}

void gate_report(struct gate *gate, const struct probe *probe, struct order *order, u64 time,
		 bool checks_calls)
{
	struct gate_counts counts;

	skipped_report_task_hooks(gate->object, "follow calls", time, order);
	if (!gate->object || gate->settings.runs_at_entry)
		return;
	counts = counts_of(gate);
	report_calls(probe, order, time, LOSS_NO_RETURN,
		     counts.left + (checks_calls ? count_lingering(gate) : 0), "");
	report_calls(probe, order, time, LOSS_MAP_FULL, counts.unfollowed,
		     "too many at once: enlarge a stopwatch with --map-size, unless they were tail "
		     "calls");
	if (!gate->has_told_of_strays && !counts.has_ended_run)
		tell_of_strays(gate, probe);
}
