#include "probes/returns/sharing.h"

#include "base/guard.h"
#include "probes/returns/decode/jump_targets.h"

#define SHORT_JUMP_REACH 129

/* A body that a probed call may run in its own frame. */
struct part {
	struct body body;
	bool is_followed; /* it is a probed function's, so the gate knows whoever comes in */
	bool is_open;	  /* calls that the gate does not know may come in */
};

struct edge {
	const struct part *from;
	struct part *to;
};

struct graph {
	struct module *probed;
	VEC(struct part) parts; /* by address */
	VEC(struct edge) edges;
};

static void graph_free(struct graph *graph)
{
	vec_free(&graph->parts);
	vec_free(&graph->edges);
}

static int holds_address(const void *address, const void *item)
{
	const struct body *body = &((const struct part *)item)->body;

	return body_holds(body, *(const u64 *)address) ?
		       0 :
		       COMPARE(*(const u64 *)address, body->start);
}

static struct part *part_at(const struct graph *graph, u64 address)
{
	return bsearch(&address, graph->parts.items, graph->parts.count, sizeof(struct part),
		       holds_address);
}

/* Only its end identifies a body that is a guess. */
static int by_end_and_start(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return COMPARE(a->body.end, b->body.end) ?: COMPARE(a->body.start, b->body.start);
}

static void add_part(struct graph *graph, u64 address, bool is_followed)
{
	vec_push(&graph->parts, (struct part){ .body = elf_code_body(&graph->probed->code, address),
					       .is_followed = is_followed });
}

static void add_parts(struct graph *graph, const struct call_plan *plan)
{
	size_t kept = 0;

	vec_for_each(function, &plan->functions) {
		if (function->route == ROUTE_GATE)
			add_part(graph, function->start, true);
		vec_for_each(mark, &function->marks)
			if (mark->place.module == graph->probed)
				add_part(graph, mark->place.address, false);
	}
	vec_sort(&graph->parts, by_end_and_start);
	vec_for_each(part, &graph->parts) {
		if (kept && graph->parts.items[kept - 1].body.end == part->body.end)
			graph->parts.items[kept - 1].is_followed |= part->is_followed;
		else
			graph->parts.items[kept++] = *part;
	}
	graph->parts.count = kept;
}

/* Most bytes that look like a short jump are part of another instruction. */
static bool is_real(struct elf_code *code, u64 from, struct jump jump)
{
	const struct body body = elf_code_body(code, from);
	const instruction_list *listing = elf_code_listing(code, &body);
	const struct instruction *found =
		listing_find(listing, from) ?: listing_find(listing, from - 1); /* a prefix */

	if (!listing)
		return llabs(jump.distance) > SHORT_JUMP_REACH;
	return found && found->target == from + jump.distance;
}

static void add_edge(u64 from, struct jump jump, void *context)
{
	struct graph *graph = context;
	struct part *to = part_at(graph, from + jump.distance);
	const struct part *source;

	if (!to || to->is_followed || to->is_open)
		return;
	source = jump.kind == JUMP_CALL ? NULL : part_at(graph, from);
	if (source == to || !is_real(&graph->probed->code, from, jump))
		return;
	if (source)
		vec_push(&graph->edges, (struct edge){ source, to });
	else
		to->is_open = true;
}

static void find_ways_in(struct graph *graph)
{
	bool has_unknown = false;

	vec_for_each(symbol, &graph->probed->code.functions->all) {
		struct part *part =
			symbol->flags & FUNCTION_EXPORTED ? part_at(graph, symbol->address) : NULL;

		if (part && !part->is_followed)
			part->is_open = true;
	}
	vec_for_each(part, &graph->parts) {
		part->is_open |= !part->is_followed && part->body.is_guess;
		has_unknown |= !part->is_followed && !part->is_open;
	}
	if (has_unknown)
		for_each_possible_jump(&graph->probed->code, add_edge, graph);
}

static bool has_open_return(const struct graph *graph, const struct planned_function *function)
{
	vec_for_each(mark, &function->marks) {
		const struct part *part = part_at(graph, mark->place.address);

		if (mark->kind == MARK_RETURN &&
		    (mark->place.module != graph->probed || !part || part->is_open))
			return true;
	}
	return false;
}

/* A function that is not followed opens what it jumps to. Returns whether there was news. */
static bool spread(struct graph *graph, struct call_plan *plan)
{
	bool has_news = false;

	vec_for_each(edge, &graph->edges) {
		has_news |= edge->from->is_open && !edge->to->is_open;
		edge->to->is_open |= edge->from->is_open;
	}
	vec_for_each(function, &plan->functions) {
		struct part *home = part_at(graph, function->start);

		if (function->is_shared || !has_open_return(graph, function))
			continue;
		function->is_shared = has_news = true;
		if (home)
			home->is_open = true;
	}
	return has_news;
}

void sharing_find(struct call_plan *plan, struct module *probed)
{
	AUTO(graph_free) struct graph graph = { .probed = probed };

	add_parts(&graph, plan);
	if (!graph.parts.count)
		return;
	find_ways_in(&graph);
	while (spread(&graph, plan))
		;
}
