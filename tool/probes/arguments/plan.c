#include "probes/arguments/plan.h"

#include "base/alloc.h"
#include "base/containers/intern.h"
#include "base/guard.h"
#include "base/text/lines.h"
#include "probes/arguments/reads.h"
#include "probes/arguments/result_type.h"

/* Each takes a cookie of its own, which may cost a perf event. */
#define LAYOUTS_MAX 32
#define NAMED_SITES_MAX 3

/* What is wrong with a word that the program reads. The worse come later. */
enum fault {
	FAULT_NONE,
	FAULT_DOUBTFUL,	 /* see layout.may_lack_result */
	FAULT_ABSENT,	 /* the function has no such word: it reads as 0 */
	FAULT_ELSEWHERE, /* and the program reads the register itself */
	FAULT_UNKNOWN,
	FAULT_TOO_MANY_LAYOUTS,
};

struct planned_site {
	struct word_places places;
	const char *names[WORDS_MAX]; /* of the parameters */
	u32 count;
	bool is_complete, is_copy, has_signature, is_doubtful;

	enum fault fault;
	u32 faulty_word;
	bool is_left_out;
	u32 cookie;
};

struct argument_plan {
	struct table sites; /* by offset */
	struct intern names;
	struct result_type result; /* that all sites have, if `has_result_type` */
	bool of_results, has_result_type;
	bool is_decided, is_too_long, results_differ;
};

static void note_fault(struct planned_site *site, enum fault fault, u32 word)
{
	if (fault <= site->fault)
		return;
	site->fault = fault;
	site->faulty_word = word;
}

static bool is_in_usual_register(const struct location *place, u32 number, bool is_result)
{
	return place->kind == LOCATION_VALUE && place->base == word_register(number, is_result) &&
	       !place->offset;
}

/* A program that names registers is taken at its word, but only in the function that it names. */
static void judge_word(const struct argument_plan *plan, struct planned_site *site, u32 number,
		       const struct word_reads *reads)
{
	struct location *place = &site->places.items[number];
	const bool is_marked = reads->marked >> number & 1;

	if (number >= site->count && site->is_complete) {
		note_fault(site, is_marked ? FAULT_ABSENT : FAULT_NONE, number);
	} else if (is_marked && !place->kind) {
		note_fault(site, FAULT_UNKNOWN, number);
		site->is_left_out = !plan->of_results;
	} else if (reads->bare >> number & 1 && (site->is_copy || !reads->knows_registers) &&
		   !is_in_usual_register(place, number, plan->of_results)) {
		note_fault(site, place->kind ? FAULT_ELSEWHERE : FAULT_UNKNOWN, number);
		site->is_left_out |= site->is_copy && !plan->of_results;
	}
	if (is_marked && site->is_doubtful)
		note_fault(site, FAULT_DOUBTFUL, number);
	if (!is_marked || !place->kind)
		*place = location_constant(0);
}

/* The script's own declaration then cuts a narrow integer to size, as it does without DWARF. */
static void widen(struct word_places *places)
{
	for (u32 i = 0; i < WORDS_MAX; i++)
		if (places->items[i].kind == LOCATION_VALUE && places->items[i].base &&
		    !places->items[i].index && !places->items[i].offset)
			places->items[i] = location_in(places->items[i].base);
}

/* Gives each site a cookie, and returns false if there are too many. */
static bool number_layouts(struct argument_plan *plan, bool wide, struct intern *layouts)
{
	intern_free(layouts);
	table_for_each(slot, &plan->sites) {
		struct planned_site *site = slot->value;

		if (wide)
			widen(&site->places);
		if (!site->is_left_out)
			site->cookie =
				intern_bytes(layouts, &site->places, sizeof(site->places))->index;
	}
	return layouts->entries.count <= (plan->of_results ? 1 : LAYOUTS_MAX);
}

/* A return instruction may serve several functions, so all must share one layout. */
static void choose_layouts(struct argument_plan *plan, struct intern *layouts)
{
	if (number_layouts(plan, false, layouts) || number_layouts(plan, true, layouts))
		return;
	plan->results_differ = plan->of_results;
	table_for_each(slot, &plan->sites) {
		struct planned_site *site = slot->value;

		if (!plan->of_results && site->cookie >= LAYOUTS_MAX) {
			note_fault(site, FAULT_TOO_MANY_LAYOUTS, 0);
			site->is_left_out = true;
		}
	}
}

static void judge_sites(struct argument_plan *plan, const struct word_reads *reads)
{
	plan->is_decided = true;
	table_for_each(slot, &plan->sites)
		for (u32 number = 0; number < WORDS_MAX; number++)
			judge_word(plan, slot->value, number, reads);
}

static void patch_reads(struct code *code, void *context)
{
	struct argument_plan *plan = context;
	AUTO(word_reads_free) struct word_reads reads;
	AUTO(intern_free) struct intern layouts = {};
	struct word_places places[LAYOUTS_MAX];
	size_t count;

	word_reads_find(code, plan->of_results, &reads);
	judge_sites(plan, &reads);
	choose_layouts(plan, &layouts);
	count = plan->results_differ ? 0 : MIN(layouts.entries.count, LAYOUTS_MAX);
	for (size_t i = 0; i < count; i++)
		memcpy(&places[i], layouts.entries.items[i]->bytes, sizeof(*places));
	plan->is_too_long = !word_reads_redirect(code, &reads, plan->of_results, places, count);
}

static void note_result_type(struct argument_plan *plan, const struct words *results)
{
	const struct word *first = results->items;
	const bool is_readable = results->count && first->location.kind;
	struct result_type type = {};

	if (is_readable)
		type = (struct result_type){ first->location.size, first->is_signed,
					     first->is_pointer };
	plan->has_result_type =
		(!is_readable || first->is_typed) &&
		(!plan->sites.count ||
		 (plan->has_result_type && !memcmp(&type, &plan->result, sizeof(type))));
	plan->result = type;
}

void arguments_add_site(struct probe *probe, u64 offset, const struct layout *layout, bool is_copy)
{
	const bool of_results = probe_is(probe, PROBE_RETURN);
	const struct words *words = of_results ? &layout->results : &layout->arguments;
	const parameter_list *parameters =
		of_results ? &layout->signature.results : &layout->signature.parameters;
	struct planned_site *site;

	if (!probe->arguments) {
		probe->arguments = NEW(struct argument_plan);
		probe->arguments->of_results = of_results;
		code_patch_on_load(probe->script->object, probe->program, patch_reads,
				   probe->arguments);
	}
	if (table_get(&probe->arguments->sites, offset))
		return;
	if (of_results)
		note_result_type(probe->arguments, words);
	site = NEW(struct planned_site);
	site->count = words->count;
	site->is_complete = words->is_complete;
	site->is_copy = is_copy;
	site->is_doubtful = of_results && layout->may_lack_result;
	site->has_signature = layout->has_signature;
	for (u32 i = 0; i < words->count; i++) {
		const struct word *word = &words->items[i];

		site->places.items[i] = word->location;
		if (!word->is_typed && word->location.kind && word->location.size < sizeof(u64))
			site->places.items[i].flags |= LOCATION_UNTYPED;
		if (word->parameter < parameters->count && parameters->items[word->parameter].name)
			site->names[i] = intern_string(&probe->arguments->names,
						       parameters->items[word->parameter].name);
	}
	table_put(&probe->arguments->sites, offset, site);
}

void arguments_show_result(const struct probe *probe)
{
	if (probe->arguments && probe->arguments->has_result_type)
		result_type_show(probe, probe->arguments->result);
}

static void explain(const struct argument_plan *plan, const struct planned_site *site,
		    const char *symbol, struct out *out)
{
	AUTO_FREE char *source = user_function_source_name(symbol, true);
	const char *name = site->names[site->faulty_word], *function = source ?: symbol;
	AUTO_FREE char *word =
		xasprintf("%s%u%s%s%s", plan->of_results ? "result" : "arg", site->faulty_word,
			  name ? " (" : "", name ?: "", name ? ")" : "");

	if (site->fault == FAULT_DOUBTFUL)
		lines_printf(out, "%s of %s means nothing if no caller uses it", word, function);
	else if (site->fault == FAULT_ABSENT)
		lines_printf(out, "%s has no %s, which reads as 0", function, word);
	else if (site->fault == FAULT_ELSEWHERE)
		lines_printf(
			out,
			"%s of %s is not in the register that the program reads; use ON_ENTRY() "
			"or PT_REGS_PARMn(), and compile it with this tool",
			word, function);
	else if (site->fault == FAULT_UNKNOWN)
		lines_printf(out, "%s of %s cannot be known%s%s", word, function,
			     site->has_signature || plan->of_results ? "" : " without DWARF",
			     plan->of_results ? ", and reads as 0" : "");
	else
		lines_printf(out,
			     "%s takes its arguments in a way of its own, beyond the limit of %d",
			     function, LAYOUTS_MAX);
}

/* Lists the first few of the faulty sites that are left out, or that are kept. */
static size_t explain_all(const struct probe *probe, bool left_out, struct out *out)
{
	size_t count = 0;

	vec_for_each(each, &probe->sites) {
		const struct planned_site *site = table_get(&probe->arguments->sites, each->where);

		if (!site || !site->fault || site->is_left_out != left_out ||
		    (site->fault == FAULT_ABSENT && site->is_copy) || count++ >= NAMED_SITES_MAX)
			continue;
		out_string(out, "\n  ");
		explain(probe->arguments, site, each->name, out);
	}
	if (count > NAMED_SITES_MAX)
		out_printf(out, "\n  and %zu more", count - NAMED_SITES_MAX);
	return count;
}

static void drop_sites(struct probe *probe)
{
	size_t kept = 0;

	vec_for_each(each, &probe->sites) {
		const struct planned_site *site = table_get(&probe->arguments->sites, each->where);

		if (site && site->is_left_out)
			free(each->name);
		else
			probe->sites.items[kept++] = *each;
	}
	probe->sites.count = kept;
}

int arguments_settle(struct probe *probe, struct error *err)
{
	const struct word_reads any_register = { .bare = UINT32_MAX, .knows_registers = true };
	struct argument_plan *plan = probe->arguments;
	AUTO(out_free) struct out left_out = {}, kept = {};

	subprograms_forget();
	if (!plan)
		return 0;
	if (plan->is_too_long)
		return fail(err, "it is too long to add the code that reads its arguments");
	if (probe->options->times_only ||
	    (probe->options->times_calls && plan->has_result_type && !plan->result.size))
		return 0; /* `latency` shows no result */
	if (!plan->is_decided)
		judge_sites(plan, &any_register);
	if (explain_all(probe, true, &left_out) == probe->sites.count) {
		fail(err, "it reads an argument that is out of reach:" AS_LINES,
		     out_text(&left_out));
		return error_hint(
			err,
			"leave that argument unused; `bpftrace-lite list -v` shows the others");
	}
	if (left_out.size)
		notice("%s: program %s misses the calls at which an argument is out of "
		       "reach:" AS_LINES,
		       probe->script->name, probe_name(probe), out_text(&left_out));
	if (plan->results_differ)
		notice("%s: program %s: the functions of %s return different types, so the result "
		       "is the bare register",
		       probe->script->name, probe_name(probe), probe->target);
	else if (explain_all(probe, false, &kept))
		notice("%s: program %s:" AS_LINES, probe->script->name, probe_name(probe),
		       out_text(&kept));
	drop_sites(probe);
	return 0;
}

u64 arguments_cookie(const struct probe *probe, u64 offset)
{
	const struct planned_site *site =
		probe->arguments ? table_get(&probe->arguments->sites, offset) : NULL;

	return site && !probe->arguments->of_results ? site->cookie : 0;
}

void arguments_release(struct probe *probe)
{
	subprograms_forget();
	if (!probe->arguments)
		return;
	code_patch_cancel(probe->program);
	table_free(&probe->arguments->sites, free);
	intern_free(&probe->arguments->names);
	free(TAKE(probe->arguments));
}
