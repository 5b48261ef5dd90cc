/* Planting the breakpoints of a plan, once the script's program is loaded. */
#include <sys/stat.h>

#include "probes/returns/calls.h"
#include "probes/returns/plan.h"
#include "probes/sites/numbers.h"

/*
 * With --unsafe, the kernel's return probe goes on the return instruction, and replaces the return
 * address for that one instruction. If a signal arrives just then, and its handler passes another
 * such probe on a higher stack, the kernel forgets the first and kills the process.
 */
#define UNSAFE_HINT                                                                               \
	"--unsafe uses the kernel's return probe, which can kill a program that handles signals " \
	"on a stack of their own"

/* Why the program cannot run on a return instruction, or NULL. */
static const char *find_obstacle(const struct probe *probe)
{
	if (!probe_is(probe, PROBE_RETURN) || probe->options->ignores_result)
		return NULL;
	if (probe->options->shows_stacks && probe->calls->hides_callers &&
	    program_sends_events(probe->program))
		return "the stacks of its events (-g) would lack the function's caller, as the "
		       "code is 32-bit or has no unwind table for its epilogue";
	return view_find_fault(&probe->calls->view, probe->program);
}

static bool is_same_file(int one, int other)
{
	struct stat a, b;

	return !fstat(one, &a) && !fstat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Programs on one breakpoint run in no set order, so the return could come before the entry. */
static bool races_with_entry(const struct probe *probe, const struct planned_function *function)
{
	if (!function->is_empty)
		return false;
	vec_for_each(other, &probe->script->probes->all) {
		if (!other->calls || probe_is(other, PROBE_RETURN) ||
		    !is_same_file(other->binary, probe->binary))
			continue;
		vec_for_each(entered, &other->calls->functions)
			if (entered->route != ROUTE_NONE &&
			    entered->entry_offset == function->entry_offset)
				return true;
	}
	return false;
}

/* Such a function has one breakpoint, at which the gate has no call to look up. */
static void plan_empty(struct call_plan *plan, const struct planned_function *function)
{
	const union gate_cookie flag = { .is_whole_call = true };

	vec_for_each(breakpoint, &plan->files.items[0].breakpoints)
		if (breakpoint->offset == function->entry_offset)
			breakpoint->cookie |= flag.word;
}

/* Takes away the breakpoint too, where no gate would hold the program back. */
static void leave_out(const struct probe *probe, struct planned_function *function)
{
	breakpoint_list *planned = &probe->calls->files.items[0].breakpoints;
	size_t kept = 0;

	function->route = ROUTE_NONE;
	vec_for_each(breakpoint, planned)
		if (!is_sleepable(probe) || breakpoint->offset != function->entry_offset)
			planned->items[kept++] = *breakpoint;
	planned->count = kept;
}

/* A uretprobe runs after all other programs of its breakpoint, so --unsafe settles the race. */
static int settle_races(const struct probe *probe, struct error *err)
{
	size_t left_out = 0, kept = 0;

	vec_for_each(function, &probe->calls->functions) {
		if (races_with_entry(probe, function)) {
			leave_out(probe, function);
			if (probe->options->unsafe)
				function->route = ROUTE_DIRECT;
			else
				left_out++;
		}
		kept += function->route != ROUTE_NONE;
	}
	if (left_out && !kept) {
		fail(err,
		     "%s is nothing but a return instruction, so its entry and its return cannot "
		     "both be probed",
		     probe->target);
		return error_hint(err, UNSAFE_HINT);
	}
	if (left_out)
		notice("%s: program %s: leaving out %zu of the functions that match %s (see "
		       "--unsafe): they are nothing but a return instruction, which has an entry "
		       "probe",
		       probe->script->name, probe_name(probe), left_out, probe->target);
	return 0;
}

static int file_of(const struct probe *probe, const struct gated_file *file)
{
	return file == probe->calls->files.items ? probe->binary : file->fd;
}

static bool has_breakpoint(const struct probe *probe, int fd, u64 offset)
{
	vec_for_each(file, &probe->calls->files)
		vec_for_each(breakpoint, &file->breakpoints)
			if (breakpoint->offset == offset && is_same_file(file_of(probe, file), fd))
				return true;
	return false;
}

/* An entry's gate needs no breakpoint that the gate of the returns does without. */
static void drop_breakpoints(const struct probe *probe, const struct probe *returns)
{
	vec_for_each(file, &probe->calls->files) {
		size_t kept = 0;

		vec_for_each(breakpoint, &file->breakpoints)
			if (has_breakpoint(returns, file_of(probe, file), breakpoint->offset))
				file->breakpoints.items[kept++] = *breakpoint;
		file->breakpoints.count = kept;
	}
}

/* `latency` must start no stopwatch in a function that it cannot follow to its return. */
static int drop_unreturned(const struct probe *probe, struct error *err)
{
	struct table followed = {};

	vec_for_each(other, &probe->script->probes->all) {
		if (!other->calls || !probe_is(other, PROBE_RETURN))
			continue;
		if (settle_races(other, err)) {
			table_free(&followed, NULL);
			return -1;
		}
		vec_for_each(function, &other->calls->functions)
			if (function->route != ROUTE_NONE)
				table_put(&followed, function->where, function);
		if (!probe->options->unsafe)
			drop_breakpoints(probe, other);
	}
	vec_for_each(function, &probe->calls->functions)
		if (!table_get(&followed, function->where))
			function->route = ROUTE_NONE;
	table_free(&followed, NULL);
	return 0;
}

static int plant_file(struct probe *probe, int fd, const breakpoint_list *planned, bool return_done)
{
	const struct bpf_program *program = probe->calls->gate.program ?: probe->program;
	breakpoint_list uprobes = {}, uretprobes = {};
	size_t refused = 0;

	vec_for_each(breakpoint, planned) {
		union gate_cookie cookie = { .word = breakpoint->cookie };
		breakpoint_list *list;

		if (is_sleepable(probe) && cookie.role != GATE_RETURN)
			continue;
		if (cookie.role == GATE_RETURN && return_done)
			cookie.role = GATE_RETURNED;
		else if (cookie.role == GATE_RETURN)
			cookie.popped = 0;
		list = cookie.role == GATE_RETURNED ? &uretprobes : &uprobes;
		vec_push(list, (struct breakpoint){ .offset = breakpoint->offset,
						    .cookie = cookie.word });
	}
	if (uretprobes.count)
		refused = breakpoints_plant(probe, fd, program, &uretprobes, true);
	if (uprobes.count && !refused)
		refused = breakpoints_plant(probe, fd, program, &uprobes, false);
	vec_free(&uprobes);
	vec_free(&uretprobes);
	return refused ? -1 : 0;
}

static const struct gate *open_sibling(const struct probe *probe)
{
	vec_for_each(other, &probe->script->probes->all)
		if (other->calls && other->calls->gate.object)
			return &other->calls->gate;
	return NULL;
}

/* The probed file comes last, and its entries last of all: no call is noted before it can end. */
static int plant_gate(struct probe *probe, struct error *err)
{
	struct call_plan *plan = probe->calls;
	const char *obstacle = find_obstacle(probe);

	if (obstacle && !probe->options->unsafe) {
		fail(err, "it cannot run at the return of %s: %s", probe->target, obstacle);
		return error_hint(err, UNSAFE_HINT);
	}
	if (!is_sleepable(probe) && gate_open(&plan->gate, probe, open_sibling(probe), err))
		return -1;
	for (size_t i = plan->files.count; i--;)
		if (plant_file(probe, file_of(probe, &plan->files.items[i]),
			       &plan->files.items[i].breakpoints, obstacle))
			return fail_errno(err, "cannot put a uprobe on %s", probe->target);
	return 0;
}

int calls_attach(struct probe *probe, const u64 *cookies, struct error *err)
{
	struct call_plan *plan = probe->calls;
	const struct planned_function *function = plan->functions.items;
	breakpoint_list direct = {};
	size_t gated = 0, refused = 0, count;

	if (settle_races(probe, err) ||
	    (probe->options->per_function && !probe_is(probe, PROBE_RETURN) &&
	     drop_unreturned(probe, err)))
		return -1;
	for (size_t i = 0; i < probe->sites.count; i++) {
		union gate_cookie cookie = { .word = cookies[i] };
		breakpoint_list *list = &direct;

		while (function->where != probe->sites.items[i].where)
			function++;
		if (function->route == ROUTE_NONE)
			continue;
		if (site_numbers_add(probe, function->entry_offset, &probe->sites.items[i])) {
			vec_free(&direct);
			return fail_errno(err, "cannot tell the matches of %s apart",
					  probe->target);
		}
		if (function->route == ROUTE_GATE && function->is_empty) {
			plan_empty(plan, function);
			gated++;
			continue;
		}
		cookie.popped = (s16)-function->depth;
		if (function->route == ROUTE_GATE) {
			list = &plan->files.items[0].breakpoints;
			cookie.role = GATE_ENTRY;
			cookie.levels = 1 << function->level;
			gated++;
		} else if (probe_is(probe, PROBE_RETURN)) {
			cookie.popped = plan->view.return_size;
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

void calls_report(const struct probe *probe, struct order *order, u64 time, bool checks_calls)
{
	gate_report(&probe->calls->gate, probe, order, time, checks_calls);
}

int calls_check_end(const struct probe *probe, struct error *err)
{
	return gate_check_end(&probe->calls->gate, probe, err);
}
