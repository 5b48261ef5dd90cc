/* Making the plan: which functions can be probed, and at which places. attach.c plants it. */
#include "probes/returns/calls.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/notice_once.h"
#include "probes/returns/places.h"
#include "probes/returns/plan.h"
#include "probes/returns/tails.h"
#include "script/object/globals.h"

#include "bpftrace-lite/call_abi.h"

#define FEW_SITES 16

/* A place in the plan, before those of the same role are merged. */
struct wish {
	struct place place;
	union gate_cookie cookie;
};

typedef VEC(struct wish) wish_list;

static bool starts_function(const struct elf_code *code, u64 address)
{
	const struct user_function *symbol = elf_code_symbol(code, address);
	const struct body body = elf_code_body(code, address);

	return (symbol && symbol->address == address) || (!body.is_guess && body.start == address);
}

static int check_place(struct linkage *linkage, u64 start, u64 address, bool unsafe,
		       struct error *err)
{
	const struct elf_code *code = &linkage->probed.code;
	const struct user_function *symbol = elf_code_symbol(code, start);
	const struct body body = elf_code_body(code, start);
	const u64 end = symbol && symbol->size ? symbol->address + symbol->size : body.end;

	if (address < start || address >= end)
		return fail(err, "it lies past the end of the function, which has %#llx bytes",
			    end - start);
	if (starts_function(code, address))
		return 0;
	if (body.is_guess && !symbol) {
		fail(err, "no symbol or unwind table tells where the instructions there start");
		err->code = ENODATA;
	} else if (!walk_check_boundary(linkage, symbol ? symbol->address : body.start, address,
					err)) {
		return 0;
	}
	if (err->code != ENODATA)
		return -1;
	return unsafe ? 0 : error_hint(err, "if you know that one starts there, give --unsafe");
}

static int plan_entry(const struct probe *probe, struct linkage *linkage, u64 offset,
		      struct planned_function *function, struct error *err)
{
	struct elf_code *code = &linkage->probed.code;
	const u64 address = function->start + offset;
	struct instruction first;

	if (check_place(linkage, function->start, address, probe->options->unsafe, err))
		return -1;
	function->entry = place_entry(code, address);
	function->entry_offset = elf_code_offset(code, function->entry);
	function->route = ROUTE_DIRECT;
	if (elf_code_decode(code, function->entry, &first) && first.is_unprobeable) {
		fail(err, "the kernel cannot run its instruction from a uprobe");
		return error_hint(err, "probe another, such as the next at offset %#llx",
				  instruction_end(&first) - function->start);
	}
	return 0;
}

static int check_ungated(const struct linkage *linkage, const struct planned_function *function,
			 struct error *err)
{
	const struct elf_code *code = &linkage->probed.code;
	const struct body home = elf_code_body(code, function->start);

	vec_for_each(mark, &function->marks) {
		const struct body body = elf_code_body(code, mark->place.address);

		if (mark->place.module != &linkage->probed ||
		    (body.start != home.start && !elf_code_is_cold(code, &body)))
			return fail(err, "it ends in a tail call, which a sleepable program cannot "
					 "tell from other calls of the same function");
	}
	return 0;
}

static int plan_returns(const struct probe *probe, struct linkage *linkage,
			struct planned_function *function, struct error *err)
{
	if (!starts_function(&linkage->probed.code, function->start))
		fail(err, "no function is known to start there");
	else if (!walk_function(linkage, function->start, &function->marks, err) &&
		 (!is_sleepable(probe) || !check_ungated(linkage, function, err)))
		function->route = ROUTE_GATE;
	if (function->route == ROUTE_GATE)
		return 0;
	vec_free(&function->marks);
	if (probe->options->unsafe)
		return 0;
	return error_hint(
		err, "--unsafe uses the kernel's return probe, which crashes the program if an "
		     "exception passes through the call, or its stack is moved or walked");
}

/* An entry probe needs the gate only to tell a call from a jump back to the first instruction. */
static void plan_loops(const struct probe *probe, struct linkage *linkage,
		       struct planned_function *function)
{
	struct error ignored;

	if (!starts_function(&linkage->probed.code, function->start) || is_sleepable(probe))
		return;
	/* A wildcard may have thousands to go through. */
	if (probe->sites.count > FEW_SITES && !walk_finds_loop(linkage, function->start))
		return;
	walk_function(linkage, function->start, &function->marks, &ignored);
	if (marks_have(&function->marks, MARK_LOOP) ||
	    (probe->options->times_calls && marks_have(&function->marks, MARK_CYCLE)))
		function->route = ROUTE_GATE;
	else
		vec_free(&function->marks);
}

static void cheapen_entry(const struct probe *probe, struct elf_code *code,
			  struct planned_function *function)
{
	/* The kernel's return probe takes the word at the stack pointer for the return address. */
	if (probe_is(probe, PROBE_RETURN) && function->route == ROUTE_DIRECT)
		return;
	if (marks_have(&function->marks, MARK_LOOP) || marks_have(&function->marks, MARK_CYCLE))
		return;
	function->entry = place_cheap_entry(code, function->entry, &function->depth);
	function->entry_offset = elf_code_offset(code, function->entry);
}

static void cheapen_exits(const struct probe *probe, struct planned_function *function)
{
	vec_for_each(mark, &function->marks) {
		struct exit_place cheap;

		if (mark->kind != MARK_RETURN)
			continue;
		cheap = place_cheap_exit(&mark->place.module->code, mark->place.address,
					 !probe->options->ignores_result);
		/* Programs on one breakpoint run in no set order. */
		if (cheap.address != mark->place.address && cheap.address != function->entry)
			*mark = (struct mark){ { mark->place.module, cheap.address },
					       MARK_EPILOGUE,
					       (s16)-cheap.depth,
					       cheap.by_frame_pointer };
	}
}

static int blame_site(const struct probe_site *site, u64 offset, bool at_return, struct error *err)
{
	AUTO_FREE char *source = user_function_source_name(site->name, false);
	const char *name = source ?: site->name;

	if (at_return)
		return error_prefix(err, "cannot follow %s to its return", name);
	return offset ? error_prefix(err, "cannot probe %s+%#llx", name, offset) :
			error_prefix(err, "cannot probe %s", name);
}

static int plan_function(const struct probe *probe, struct linkage *linkage,
			 const struct probe_site *site, u64 offset,
			 struct planned_function *function, struct error *err)
{
	function->where = site->where;
	function->start = elf_code_address(&linkage->probed.code, site->where);
	if (plan_entry(probe, linkage, offset, function, err))
		return blame_site(site, offset, false, err);
	if (probe_is(probe, PROBE_RETURN) && plan_returns(probe, linkage, function, err))
		return blame_site(site, offset, true, err);
	if (!probe_is(probe, PROBE_RETURN) && !offset)
		plan_loops(probe, linkage, function);
	return 0;
}

static int plan_functions(struct probe *probe, struct linkage *linkage, u64 offset,
			  bool is_wildcard, struct error *err)
{
	size_t refused = 0;
	struct error why;

	vec_for_each(site, &probe->sites) {
		const bool is_optional = is_wildcard || site->is_inlined;
		struct planned_function *function;

		vec_push(&probe->calls->functions, (struct planned_function){});
		function = vec_last(&probe->calls->functions);
		if (!plan_function(probe, linkage, site, offset, function, &why))
			continue;
		function->route = ROUTE_NONE;
		if (!refused++ || !is_optional)
			*err = why;
		if (refused == probe->sites.count || !is_optional)
			return -1;
	}
	if (refused && !is_wildcard)
		notice("%s: program %s: leaving out %zu of the inlined copies of %s, whose calls "
		       "are missed. The first: %s",
		       probe->script->name, probe_name(probe), refused, probe->target,
		       err->message);
	else if (refused)
		notice("%s: program %s: leaving out %zu of the %zu functions that match %s%s. "
		       "The first: %s",
		       probe->script->name, probe_name(probe), refused, probe->sites.count,
		       probe->target, probe_is(probe, PROBE_RETURN) ? " (see --unsafe)" : "",
		       err->message);
	return 0;
}

static int by_tail_calls(const void *left, const void *right)
{
	return COMPARE((*(struct planned_function *const *)left)->tail_calls,
		       (*(struct planned_function *const *)right)->tail_calls);
}

/* A function reaches all that its tail calls do, and more: so this order puts callees first. */
static void assign_levels(const struct probe *probe)
{
	struct call_plan *plan = probe->calls;
	VEC(struct planned_function *) order = {};
	struct table by_start = {};
	size_t excess = 0;

	vec_for_each(function, &plan->functions) {
		vec_for_each(mark, &function->marks)
			function->tail_calls += mark->kind == MARK_TAIL_CALL;
		if (function->route == ROUTE_GATE)
			vec_push(&order, function);
	}
	vec_sort(&order, by_tail_calls);
	vec_for_each(item, &order) {
		struct planned_function *function = *item;

		vec_for_each(mark, &function->marks) {
			const struct planned_function *callee =
				table_get(&by_start, mark->place.address);

			if (mark->kind == MARK_TAIL_CALL && callee)
				function->level = MAX(function->level, callee->level + 1);
		}
		if (function->level < GATE_LEVELS) {
			table_put(&by_start, function->start, function);
			continue;
		}
		function->route = ROUTE_NONE;
		vec_free(&function->marks);
		excess++;
	}
	table_free(&by_start, NULL);
	vec_free(&order);
	if (excess)
		notice("%s: program %s: leaving out %zu of the functions that match %s: more than "
		       "%d of them tail-call one another",
		       probe->script->name, probe_name(probe), excess, probe->target, GATE_LEVELS);
}

/* Whether this exit of one loop is the jump of another: the two would run in no set order. */
static bool is_loop_too(const struct planned_function *function, const struct mark *loop_exit)
{
	vec_for_each(mark, &function->marks)
		if ((mark->kind == MARK_LOOP || mark->kind == MARK_CYCLE) &&
		    mark->place.module == loop_exit->place.module &&
		    mark->place.address == loop_exit->place.address)
			return true;
	return false;
}

static void wish_for_mark(const struct planned_function *function, const struct mark *mark,
			  wish_list *wishes)
{
	static const u8 roles[] = {
		[MARK_RETURN] = GATE_RETURN,	   [MARK_EPILOGUE] = GATE_EPILOGUE,
		[MARK_LOOP] = GATE_LOOP,	   [MARK_CYCLE] = GATE_CYCLE,
		[MARK_LOOP_EXIT] = GATE_LOOP_EXIT, [MARK_TAIL_CALL] = 0,
	};
	union gate_cookie cookie = {};
	struct instruction instruction;

	cookie.role = roles[mark->kind];
	cookie.levels = 1 << function->level;
	if (mark->kind == MARK_LOOP_EXIT &&
	    (!elf_code_decode(&mark->place.module->code, mark->place.address, &instruction) ||
	     instruction.flow == FLOW_RETURN || instruction.is_unprobeable ||
	     is_loop_too(function, mark)))
		return;
	cookie.popped = mark->popped;
	cookie.by_frame_pointer = mark->by_frame_pointer;
	if (cookie.role)
		vec_push(wishes, (struct wish){ mark->place, cookie });
}

static int by_place_and_role(const void *left, const void *right)
{
	const struct wish *a = left, *b = right;

	return COMPARE(a->place.module->fd, b->place.module->fd)   ?:
		       COMPARE(a->place.address, b->place.address) ?:
		       COMPARE(a->cookie.role, b->cookie.role);
}

static void add_files(struct call_plan *plan, const struct linkage *linkage, wish_list *wishes)
{
	const struct wish *previous = NULL;
	struct gated_file *file = NULL;

	vec_sort(wishes, by_place_and_role);
	vec_for_each(wish, wishes) {
		const struct module *module = wish->place.module;

		if (module == &linkage->probed) {
			file = plan->files.items;
		} else if (!previous || previous->place.module != module) {
			vec_push(
				&plan->files,
				(struct gated_file){ .fd = fcntl(module->fd, F_DUPFD_CLOEXEC, 0) });
			file = vec_last(&plan->files);
		}
		if (!previous || by_place_and_role(previous, wish))
			vec_push(
				&file->breakpoints,
				(struct breakpoint){ .offset = elf_code_offset(
							     &module->code, wish->place.address) });
		vec_last(&file->breakpoints)->cookie |= wish->cookie.word;
		previous = wish;
	}
}

/*
 * At a return instruction, the caller in an event's stack is restored from CFI or Go's table. We
 * read neither for 32-bit code, and on arm64 clang before 15 wrote no CFI for epilogues.
 */
static bool hides_caller(const struct call_plan *plan, struct place place)
{
	const struct elf_code *code = &place.module->code;

	if (code->decoder.machine != EM_AARCH64)
		return code->decoder.machine == EM_386;
	return !plan->is_go &&
	       (!cfi_rule_at(code->cfi, place.address) || elf_code_has_frame(code, place.address));
}

static void plan_breakpoints(const struct probe *probe, const struct linkage *linkage)
{
	struct call_plan *plan = probe->calls;
	wish_list wishes = {};

	vec_push(&plan->files, (struct gated_file){ .fd = -1 });
	vec_for_each(function, &plan->functions) {
		vec_for_each(mark, &function->marks) {
			wish_for_mark(function, mark, &wishes);
			if (mark->kind != MARK_RETURN || !probe_is(probe, PROBE_RETURN))
				continue;
			function->is_empty |= mark->place.module == &linkage->probed &&
					      mark->place.address == function->entry;
			plan->hides_callers |= hides_caller(plan, mark->place);
			plan->view.pops_arguments |= mark->popped != plan->view.return_size;
		}
		vec_free(&function->marks);
	}
	add_files(plan, linkage, &wishes);
	vec_free(&wishes);
}

/* Returns false for a program that is not an ON_ENTRY() or ON_RETURN() of today's header. */
static bool set_form(const struct probe *probe, bool by_goroutine)
{
	AUTO_FREE char *name = xasprintf(BTL_CALL_FORM_PREFIX "%s", probe_name(probe));
	const struct btl_call_form form = {
		.is_user = true,
		.is_go = by_goroutine && probe->calls->is_go,
	};

	global_set(&probe->script->globals, name, &form, sizeof(form));
	return global_find(&probe->script->globals, name, NULL);
}

/* With a return probe on Go code, all the script's programs there go by goroutine. */
static void set_forms(const struct probe *probe)
{
	const struct script *script = probe->script;
	bool returns_in_go = false;

	vec_for_each(other, &script->probes->all)
		returns_in_go |=
			other->calls && other->calls->is_go && probe_is(other, PROBE_RETURN);
	vec_for_each(other, &script->probes->all)
		if (other->calls)
			set_form(other, returns_in_go);
}

static void warn_of_threads(const struct probe *probe)
{
	const struct script *script = probe->script;

	if (probe->calls->is_go && probe->options->two_probes) {
		notice_once(
			"START and END are paired by thread, and a goroutine may change threads "
			"between them");
		return;
	}
	if (probe->calls->is_go && probe_is(probe, PROBE_RETURN) && probe->options->joins_calls)
		notice("a Go call that waits gives up its thread: the stacks shown for it are "
		       "those of the thread where it returns, and may be other goroutines'");
	if (probe->calls->is_go && probe_is(probe, PROBE_RETURN) &&
	    (!set_form(probe, true) || global_find(&script->globals, BTL_BY_THREAD, NULL) ||
	     script->probes->counters.count))
		notice("%s: program %s: a Go call may return on another thread, so do not pair it "
		       "with its entry by thread. Only a stopwatch that stands in the body of "
		       "ON_ENTRY() or ON_RETURN() goes by goroutine",
		       script->name, probe_name(probe));
}

int calls_prepare(struct probe *probe, const struct user_functions *functions, u64 offset,
		  bool is_wildcard, struct error *err)
{
	AUTO(linkage_close) struct linkage linkage = {};
	struct call_plan *plan = probe->calls = NEW(struct call_plan);
	u8 levels = 0;

	if (linkage_open(&linkage, probe->binary, functions, probe->host, err) ||
	    plan_functions(probe, &linkage, offset, is_wildcard, err) ||
	    tails_spare_others(probe, &linkage, err)) {
		calls_free(probe);
		return -1;
	}
	vec_for_each(function, &plan->functions) {
		if (function->route == ROUTE_NONE || !probe->options->times_only)
			continue;
		cheapen_entry(probe, &linkage.probed.code, function);
		cheapen_exits(probe, function);
	}
	assign_levels(probe);
	vec_for_each(function, &plan->functions) {
		const struct user_function *symbol =
			elf_code_symbol(&linkage.probed.code, function->start);

		plan->is_go |= symbol && symbol->flags & FUNCTION_GO;
		if (function->route == ROUTE_GATE)
			levels = MAX(levels, function->level + 1);
	}
	plan->gate.settings = (struct gate_settings){
		.runs_at_entry = !probe_is(probe, PROBE_RETURN),
		.is_go = plan->is_go,
		/* Calls that share a frame would share their stopwatch too. */
		.merges_cycles = probe->options->times_calls,
		.levels = levels,
		/* Ending the run would end a COMMAND too. */
		.limits_strays = plan->has_tail_calls && !probe->options->unsafe &&
				 !probe->host->pids_are_command,
	};
	if (linkage.probed.code.decoder.machine != EM_AARCH64)
		plan->view.return_size = (s16)elf_code_word_size(&linkage.probed.code);
	plan_breakpoints(probe, &linkage);
	/* With --unsafe some sites may have a uretprobe, whose registers need no patch. */
	if (probe_is(probe, PROBE_RETURN) && !probe->options->unsafe)
		code_patch_on_load(probe->script->object, probe->program, view_patch, &plan->view);
	set_forms(probe);
	warn_of_threads(probe);
	return 0;
}

void calls_free(struct probe *probe)
{
	AUTO_FREE struct call_plan *plan = TAKE(probe->calls);

	if (!plan)
		return;
	code_patch_cancel(probe->program);
	vec_for_each(function, &plan->functions)
		vec_free(&function->marks);
	vec_for_each(file, &plan->files) {
		guard_close(&file->fd);
		vec_free(&file->breakpoints);
	}
	vec_free(&plan->functions);
	vec_free(&plan->files);
	gate_close(&plan->gate);
}
