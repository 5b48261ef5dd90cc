#include "probes/returns/tails.h"

#include "base/guard.h"
#include "probes/returns/sharing.h"

static bool returns_elsewhere(const struct planned_function *function, const struct module *probed)
{
	const struct body home = elf_code_body(&probed->code, function->start);

	vec_for_each(mark, &function->marks)
		if (mark->kind == MARK_RETURN &&
		    (mark->place.module != probed || !body_holds(&home, mark->place.address)))
			return true;
	return false;
}

static bool is_loop_exit(const struct planned_function *function, struct place place)
{
	vec_for_each(mark, &function->marks)
		if (mark->kind == MARK_LOOP_EXIT && mark->place.module == place.module &&
		    mark->place.address == place.address)
			return true;
	return false;
}

/* No breakpoint tells that this jump back was not taken: it is a switch's, or its exit takes none.
 */
static bool hides_loop_exit(const struct mark *mark)
{
	struct instruction instruction;

	if (mark->kind != MARK_LOOP && mark->kind != MARK_LOOP_EXIT)
		return false;
	return !elf_code_decode(&mark->place.module->code, mark->place.address, &instruction) ||
	       instruction.is_unprobeable || (mark->kind == MARK_LOOP && !instruction.target);
}

/* A script's entry probe needs a return only to learn that a loop has ended. */
static void drop_idle_returns(struct planned_function *function)
{
	mark_list kept = {};

	vec_for_each(mark, &function->marks)
		if (hides_loop_exit(mark))
			return;
	vec_for_each(mark, &function->marks)
		if (mark->kind != MARK_RETURN || is_loop_exit(function, mark->place))
			vec_push(&kept, *mark);
	vec_free(&function->marks);
	function->marks = kept;
}

/* The kernel's return probe crashes Go, and takes each turn of a loop for a call. */
static void use_uretprobes(struct call_plan *plan, const struct elf_code *code)
{
	vec_for_each(function, &plan->functions) {
		if (!function->is_shared || code->functions->is_go ||
		    marks_have(&function->marks, MARK_LOOP) ||
		    marks_have(&function->marks, MARK_CYCLE))
			continue;
		function->route = ROUTE_DIRECT;
		vec_free(&function->marks);
	}
}

static int leave_out(const struct probe *probe, struct error *err)
{
	AUTO(out_free) struct out names = {};
	size_t shared = 0, kept = 0;

	for (size_t i = 0; i < probe->sites.count; i++) {
		struct planned_function *function = &probe->calls->functions.items[i];
		const char *symbol = probe->sites.items[i].name;
		AUTO_FREE char *source = NULL;

		kept += !function->is_shared && function->route != ROUTE_NONE;
		if (!function->is_shared)
			continue;
		source = user_function_source_name(symbol, false);
		out_printf(&names, "%s%s", shared++ ? ", " : "", source ?: symbol);
		function->route = ROUTE_NONE;
		vec_free(&function->marks);
	}
	if (!kept) {
		fail(err,
		     "--skip-shared-tails leaves nothing: %s end%s in code that others call too",
		     out_text(&names), shared == 1 ? "s" : "");
		return error_hint(err, "leave that option out, or probe a caller");
	}
	if (shared)
		notice("%s: program %s: leaving out %zu of the %zu functions that match %s, since "
		       "they end in code that others call too: %s",
		       probe->script->name, probe_name(probe), shared, probe->sites.count,
		       probe->target, out_text(&names));
	return 0;
}

int tails_spare_others(struct probe *probe, struct linkage *linkage, struct error *err)
{
	struct call_plan *plan = probe->calls;

	if (!probe_is(probe, PROBE_RETURN)) {
		vec_for_each(function, &plan->functions)
			if (!probe->options->times_calls)
				drop_idle_returns(function);
		return 0;
	}
	vec_for_each(function, &plan->functions)
		plan->has_tail_calls |= returns_elsewhere(function, &linkage->probed);
	if (!plan->has_tail_calls ||
	    !(probe->options->unsafe || probe->options->skips_shared_tails))
		return 0;
	sharing_find(plan, &linkage->probed);
	if (probe->options->skips_shared_tails)
		return leave_out(probe, err);
	use_uretprobes(plan, &linkage->probed.code);
	return 0;
}
