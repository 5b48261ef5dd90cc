#include "views/live/functions.h"

#include "base/containers/intern.h"
#include "views/aggregates/aggregate.h"
#include "views/names.h"
#include "views/terminal.h"

#define FILE_WIDTH 20
#define NARROWEST_NAME 16

struct function {
	const char *name, *file; /* escaped */
	u64 self, total;
	u64 last_stack; /* so that a recursive function counts once in each */
};

struct ranking {
	struct intern names; /* a name, a NUL and a file; the index is that of the function */
	VEC(struct function) functions;
	struct out aggregate, raw, key;
	u64 stacks, weight;
};

static struct function *function_of(struct ranking *ranking, const struct frame *frame)
{
	const struct interned *found;

	ranking->raw.size = ranking->key.size = 0;
	frame_name(&ranking->raw, frame);
	escape_text(&ranking->key, ranking->raw.data, ranking->raw.size);
	out_char(&ranking->key, '\0');
	escape_name(&ranking->key, frame->dso ? basename(frame->dso) : "");
	found = intern_bytes(&ranking->names, ranking->key.data, ranking->key.size);
	if (found->index == ranking->functions.count)
		vec_push(&ranking->functions,
			 (struct function){ .name = found->bytes,
					    .file = strchr(found->bytes, '\0') + 1 });
	return &ranking->functions.items[found->index];
}

static void add_stack(const struct weighted_stack *counted, void *context)
{
	static const struct frame none = { .symbol = "[no stack]" };
	const struct stack stack =
		counted->stack.depth ? counted->stack : (struct stack){ &none, 1 };
	struct ranking *ranking = context;

	if (!ranking->stacks++)
		escape_name(&ranking->aggregate, counted->name);
	ranking->weight += counted->weight;
	for (u32 i = 0; i < stack.depth; i++) {
		struct function *function = function_of(ranking, &stack.frames[i]);

		function->self += i ? 0 : counted->weight;
		function->total += function->last_stack == ranking->stacks ? 0 : counted->weight;
		function->last_stack = ranking->stacks;
	}
}

static int by_weight(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: strcmp(a->name, b->name);
}

static void put_function(struct out *out, const struct function *function, u64 weight, u32 width)
{
	const size_t start = out->size;
	size_t file;

	out_printf(out, "%5.1f%% %5.1f%%  ", 100.0 * (double)function->self / (double)weight,
		   100.0 * (double)function->total / (double)weight);
	file = out->size;
	out_cut(out, function->file, strlen(function->file), FILE_WIDTH);
	out_align_left(out, file, FILE_WIDTH + 1);
	out_cut(out, function->name, strlen(function->name),
		MAX((s64)width - (s64)(out->size - start), NARROWEST_NAME));
	out_char(out, '\n');
}

bool busiest_functions(struct out *out, const struct catalog *catalog, const struct moment *moment,
		       u32 most, u32 width)
{
	struct ranking ranking = {};

	aggregate_each_stack(catalog, moment, add_stack, &ranking);
	vec_sort(&ranking.functions, by_weight);
	if (ranking.stacks)
		out_printf(out, "\n%s: %llu\n%6s %6s  %-*s function\n",
			   out_text(&ranking.aggregate), ranking.weight, "self", "total",
			   FILE_WIDTH, "file");
	for (size_t i = 0; i < MIN(ranking.functions.count, most); i++)
		put_function(out, &ranking.functions.items[i], ranking.weight, width);
	intern_free(&ranking.names);
	vec_free(&ranking.functions);
	out_free(&ranking.aggregate);
	out_free(&ranking.raw);
	out_free(&ranking.key);
	return ranking.stacks;
}
