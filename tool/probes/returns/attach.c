/* Planting the breakpoints of a plan, once the script's program is loaded. */
#include "probes/returns/calls.h"
#include "probes/returns/plan.h"
#include "probes/returns/view.h"

/*
 * At a return instruction, the caller in an event's stack has to be restored from CFI. We read none
 * for 32-bit code, and on arm64 clang before 15 wrote none for epilogues.
 */
static bool stacks_would_skip_caller(const struct probe *probe)
{
	return probe->options->shows_stacks && probe->calls->return_size != sizeof(u64);
}

/*
 * A program that looks expects the registers of a uretprobe, where the return is done: the caller's
 * address and stack. To give it those, the kernel's return probe goes on the return instruction
 * itself. That replaces the return address after the function is done with it, for one instruction.
 * Go avoids it where it can, as its signal handlers run on stacks of their own: at a second such
 * probe there, the kernel forgets the first, and kills the process when that returns.
 */
static bool needs_return_done(const struct probe *probe)
{
	if (!probe_is(probe, PROBE_RETURN) || probe->options->ignores_result)
		return false;
	if (is_sleepable(probe))
		return true;
	/* Go's older convention leaves results on the stack, and arguments/ counts from there. */
	if (probe->calls->is_go)
		return program_reads_stack_pointer(probe->program);
	return !probe->options->times_only &&
	       (stacks_would_skip_caller(probe) || program_sees_return(probe->program));
}

static int plant_file(struct probe *probe, int fd, const breakpoint_list *planned, bool return_done)
{
	const struct bpf_program *gate = probe->calls->gate.program;
	breakpoint_list uprobes = {}, uretprobes = {};
	size_t refused = 0;

	vec_for_each(breakpoint, planned) {
		union gate_cookie cookie = { .word = breakpoint->cookie };
		breakpoint_list *list;

		if (cookie.role == GATE_RETURN && return_done)
			cookie.role = GATE_RETURNED;
		else if (cookie.role == GATE_RETURN)
			cookie.popped = 0;
		list = cookie.role == GATE_RETURNED ? &uretprobes : &uprobes;
		vec_push(list, (struct breakpoint){ .offset = breakpoint->offset,
						    .cookie = cookie.word });
	}
	if (uretprobes.count)
		refused = breakpoints_plant(probe, fd, gate ?: probe->program, &uretprobes, true);
	if (uprobes.count && gate && !refused)
		refused = breakpoints_plant(probe, fd, gate, &uprobes, false);
	vec_free(&uprobes);
	vec_free(&uretprobes);
	return refused ? -1 : 0;
}

/* The probed file comes last, and its entries last of all: no call is noted before it can end. */
static int plant_gate(struct probe *probe, struct error *err)
{
	struct call_plan *plan = probe->calls;
	const bool return_done = needs_return_done(probe);

	if (!is_sleepable(probe) && gate_open(&plan->gate, probe, err))
		return -1;
	for (size_t i = plan->files.count; i--;)
		if (plant_file(probe, i ? plan->files.items[i].fd : probe->binary,
			       &plan->files.items[i].breakpoints, return_done))
			return fail_errno(err, "cannot put a uprobe on %s", probe->target);
	return 0;
}

int calls_attach(struct probe *probe, const u64 *cookies, struct error *err)
{
	struct call_plan *plan = probe->calls;
	const struct planned_function *function = plan->functions.items;
	breakpoint_list direct = {};
	size_t gated = 0, refused = 0, count;

	for (size_t i = 0; i < probe->sites.count; i++) {
		union gate_cookie cookie = { .word = cookies[i] };
		breakpoint_list *list = &direct;

		while (function->where != probe->sites.items[i].where)
			function++;
		if (function->route == ROUTE_NONE)
			continue;
		cookie.popped = (s16)-function->depth;
		if (function->route == ROUTE_GATE) {
			list = &plan->files.items[0].breakpoints;
			cookie.role = GATE_ENTRY;
			cookie.levels = 1 << function->level;
			gated++;
		} else if (probe_is(probe, PROBE_RETURN)) {
			cookie.popped = plan->return_size;
		}
		vec_push(list, (struct breakpoint){ .offset = function->entry_offset,
						    .cookie = cookie.word });
	}
	if (direct.count)
		refused = breakpoints_plant(probe, probe->binary, probe->program, &direct,
					    probe_is(probe, PROBE_RETURN));
	count = gated + direct.count - refused;
	vec_free(&direct);
	if (!count)
		return fail_errno(err, "cannot put a uprobe on %s", probe->target);
	probe_note_refusals(probe, refused);
	return gated && plant_gate(probe, err) ? -1 : (int)count;
}

const struct bpf_program *calls_gate(const struct probe *probe)
{
	return probe->calls->gate.program;
}

void calls_report(const struct probe *probe, struct order *order, u64 time)
{
	gate_report(&probe->calls->gate, probe, order, time);
}
