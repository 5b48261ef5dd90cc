#include "views/aggregates/rows.h"

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/containers/word_sort.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "records/schema/leaves.h"
#include "timeline/counted_stack.h"
#include "views/aggregates/aggregate.h"
#include "views/aggregates/order.h"
#include "views/json/values.h"

/* The stack that a DISPLAY_STACK field names, or NULL. */
static const struct aggregate_stack *aggregate_rows_stack(const struct aggregate_rows *rows,
							  const void *field, size_t size)
{
	if (size < sizeof(u32) || load_u32(field) >= rows->aggregate.head.stack_count)
		return NULL;
	return &rows->aggregate.stacks[load_u32(field)];
}

static const char *keep_name(struct aggregate_rows *rows, const char *name)
{
	return name ? intern_string(&rows->names, name) : NULL;
}

/* Appends the frame at `address`, after those of any calls that are inlined there. */
static void add_calls(struct aggregate_rows *rows, u32 pid, u64 time, u64 address, bool after_call)
{
	struct machine *machine = rows->moment->machine;
	const struct frame real = after_call ? *machine_caller(machine, pid, time, address,
							       vec_last(&rows->frames)->symbol) :
					       *machine_frame(machine, pid, time, address);
	const struct stack calls = machine_calls_at(machine, &real);

	for (u32 i = 0; i < calls.depth; i++) {
		struct frame frame = calls.frames[i];

		frame.symbol = keep_name(rows, frame.symbol);
		frame.dso = keep_name(rows, frame.dso);
		vec_push(&rows->frames, frame);
	}
}

struct named_caller {
	const struct range *mapping;
	u32 pid;
	struct frame frame;
};

/* Most frames are user callers, and the same few make up most stacks. */
static void add_user_caller(struct aggregate_rows *rows, u32 pid, u64 time, u64 address)
{
	const struct range *mapping =
		machine_mapping(rows->moment->machine, pid, time, address - 1);
	const u64 key = address ^ (u64)pid << 42;
	const struct named_caller *known = table_get(&rows->callers, key);
	const size_t before = rows->frames.count;

	if (known && known->mapping == mapping && known->pid == pid) {
		vec_push(&rows->frames, known->frame);
		return;
	}
	add_calls(rows, pid, time, address, true);
	/* Inlined calls are more frames than one, and are not kept. */
	if (mapping && address < mapping->end && rows->frames.count == before + 1 &&
	    machine_settle_frame(rows->moment->machine, pid, vec_last(&rows->frames))) {
		const struct named_caller named = { mapping, pid, *vec_last(&rows->frames) };

		free(table_put(&rows->callers, key, xmemdup(&named, sizeof(named))));
	}
}

/* Appends its frames to rows->frames, up to --max-stack. Their names last as long as the rows. */
static void aggregate_rows_resolve(struct aggregate_rows *rows, const struct aggregate_stack *stack)
{
	const u32 most = machine_max_stack(rows->moment->machine);
	struct counted_stack counted;

	if (!stack)
		return;
	counted_stack_read(rows->moment->machine, &rows->aggregate, stack, &counted);
	for (u32 i = 0; i < counted.depth && rows->frames.count < most; i++) {
		const u64 address = counted.frames[i];
		const bool in_kernel = i < counted.kernel_depth;
		const struct frame missing = {
			.symbol = address == TRUNCATED_FRAMES ? "[truncated]" : "[lost stack]",
			.kind = in_kernel ? FRAME_KERNEL : FRAME_USER,
		};

		if (address > STACK_NOTES)
			vec_push(&rows->frames, missing);
		else if (i > counted.kernel_depth && !is_kernel_address(address))
			add_user_caller(rows, stack->pid, counted.user_time, address);
		else
			add_calls(rows, stack->pid,
				  in_kernel ? counted.kernel_time : counted.user_time, address,
				  i && i != counted.kernel_depth);
	}
	rows->frames.count = MIN(rows->frames.count, most);
}

const struct frame *aggregate_rows_leaf(struct aggregate_rows *rows, const void *field, size_t size)
{
	rows->frames.count = 0;
	aggregate_rows_resolve(rows, aggregate_rows_stack(rows, field, size));
	return rows->frames.count ? rows->frames.items : NULL;
}

static const struct frame *frame_of_symbol(const struct aggregate_rows *rows, u64 word)
{
	const struct aggregate_stack *place = aggregate_symbol_place(&rows->aggregate, word);
	struct machine *machine = rows->moment->machine;

	if (!place)
		return machine_frame(machine, NO_TASK, 0, word);
	return machine_frame(machine, place->pid, place->time,
			     rows->aggregate.frames[place->first_frame]);
}

static const char *find_symbol(const struct payload_context *context, u64 address, u64 *offset)
{
	const struct aggregate_rows *rows = container_of(context, struct aggregate_rows, context);
	const struct frame *frame = frame_of_symbol(rows, address);

	*offset = frame->offset;
	return frame->symbol;
}

static void put_name(struct out *out, const char *before, const char *name)
{
	out_string(out, before);
	name = name ?: "[unknown]";
	escape_text(out, name, strlen(name));
}

static void put_frame(struct out *out, const struct aggregate_rows *rows, const struct frame *frame)
{
	const u32 columns = rows->columns;
	const char *line =
		columns & COLUMN_SRCLINE ? machine_srcline(rows->moment->machine, frame) : NULL;

	out_char(out, '\t');
	if (columns & COLUMN_IP)
		out_hex_in(out, frame->address, 16, ' ');
	if (columns & COLUMN_SYM)
		put_name(out, " ", frame->symbol);
	if (columns & COLUMN_SYM && columns & COLUMN_SYMOFF && frame->symbol && frame->address) {
		out_string(out, "+0x");
		out_hex(out, frame->offset);
	}
	if (columns & COLUMN_DSO) {
		put_name(out, " (", frame->inlined ? "inlined" : frame->dso);
		out_char(out, ')');
	}
	if (line)
		put_name(out, "\n  ", line);
	out_char(out, '\n');
}

static void print_stack(const struct payload_context *context, struct out *out, const void *field,
			size_t size, bool json)
{
	struct aggregate_rows *rows = container_of(context, struct aggregate_rows, context);
	struct stack stack;

	rows->frames.count = 0;
	aggregate_rows_resolve(rows, aggregate_rows_stack(rows, field, size));
	stack = (struct stack){ rows->frames.items, rows->frames.count };
	if (json) {
		json_stack_with_lines(
			out, stack, rows->columns & COLUMN_SRCLINE ? rows->moment->machine : NULL);
	} else {
		out_char(out, '\n');
		for (u32 i = 0; i < stack.depth; i++)
			put_frame(out, rows, &stack.frames[i]);
	}
}

/* Processes have the same code at different addresses. What has no name keeps its address. */
static u64 *find_alike_symbols(struct aggregate_rows *rows)
{
	const struct aggregate *aggregate = &rows->aggregate;
	u64 *alike = xcalloc(aggregate->head.stack_count, sizeof(*alike));
	AUTO(intern_free) struct intern looks = {};

	for (u32 i = 0; i < aggregate->head.stack_count; i++) {
		const u64 word = SYMBOL_IN_STACK + i;
		const struct frame *frame = frame_of_symbol(rows, word);
		const u64 look[] = { (uintptr_t)keep_name(rows, frame->symbol),
				     (uintptr_t)keep_name(rows, frame->dso), frame->offset };
		struct interned *first = intern_bytes(&looks, look, sizeof(look));

		first->value = first->value ?: word;
		alike[i] = look[0] ? first->value : frame->address;
	}
	return alike;
}

/* Keys that differ only in frames past a cut, or in which process took them, are one key. */
static void merge_alike_stacks(struct aggregate_rows *rows)
{
	const struct aggregate_head *head = &rows->aggregate.head;
	AUTO(intern_free) struct intern looks = {};
	AUTO(out_free) struct out look = {};
	AUTO_FREE u32 *alike = NULL;
	AUTO_FREE u64 *symbols = NULL;

	if (!head->stack_count || !head->key_size || head->value_size)
		return;
	alike = xcalloc(head->stack_count, sizeof(*alike));
	for (u32 i = 0; i < head->stack_count; i++) {
		struct interned *first;

		rows->frames.count = look.size = 0;
		aggregate_rows_resolve(rows, &rows->aggregate.stacks[i]);
		vec_for_each(frame, &rows->frames) {
			const u64 words[] = { frame->address, (uintptr_t)frame->symbol,
					      (uintptr_t)frame->dso };

			out_object(&look, words);
		}
		first = intern_bytes(&looks, out_text(&look), look.size);
		first->value = first->value ?: i + 1;
		alike[i] = first->value - 1;
	}
	if (rows->key_schema && rows->key_schema->has_symbols)
		symbols = find_alike_symbols(rows);
	aggregate_merge(&rows->aggregate, rows->key_schema, alike, symbols, &rows->merged);
}

static bool decode(struct aggregate_rows *rows, const struct catalog *catalog,
		   const struct moment *moment, const struct view_options *options)
{
	const struct aggregate_head *head = &rows->aggregate.head;

	*rows = (struct aggregate_rows){
		.context = { .symbol = find_symbol, .stack = print_stack },
		.moment = moment,
		.columns = columns_of_frames(&options->columns),
	};
	if (!aggregate_decode(moment->record, &rows->aggregate)) {
		notice("skipped an aggregate that is damaged, or of a later release");
		return false;
	}
	rows->key_schema = aggregate_schema(catalog, head->key_schema);
	rows->value_schema = aggregate_schema(catalog, head->value_schema);
	return true;
}

static const struct interned *spell_key(struct aggregate_rows *rows, u32 row)
{
	AUTO(out_free) struct out spelling = {};

	order_spell_key(&spelling, rows->key_schema, aggregate_key(&rows->aggregate, row),
			rows->aggregate.head.key_size, &rows->context);
	out_text(&spelling);
	return intern_bytes(&rows->names, spelling.data, spelling.size);
}

/* The largest rank comes first. */
static u64 rank_word(u32 index, u32 word, const void *ranks)
{
	const s128 rank = ((const s128 *)ranks)[index];

	return word ? ~(u64)rank : (u64)(rank >> 64) ^ INT64_MAX;
}

static void sort_by_rank(struct aggregate_rows *rows, enum key_order order)
{
	const u32 count = rows->aggregate.head.row_count;
	AUTO_FREE s128 *ranks = xreallocarray(NULL, count + 1ULL, sizeof(*ranks));

	for (u32 i = 0; i < count; i++) {
		const struct distribution distribution = distribution_of(&rows->aggregate, i);

		ranks[i] = order_rank(&distribution, order);
	}
	word_sort(count, &(struct sort_words){ 2, rank_word, ranks }, &rows->shown);
}

struct spelt_row {
	const struct interned *spelling;
	u32 index, place;
};

static int by_spelling(const void *left, const void *right)
{
	const struct spelt_row *a = left, *b = right;

	return memcmp(a->spelling->bytes, b->spelling->bytes, MIN(a->spelling->size, b->spelling->size)) ?:
		       COMPARE(a->spelling->size, b->spelling->size) ?:
								       COMPARE(a->place, b->place);
}

/* Keys that are spelt alike keep their order. */
static void sort_by_key(struct aggregate_rows *rows)
{
	VEC(struct spelt_row) spelt = {};

	vec_for_each(index, &rows->shown)
		vec_push(&spelt,
			 (struct spelt_row){ spell_key(rows, *index), *index, spelt.count });
	vec_sort(&spelt, by_spelling);
	for (size_t i = 0; i < spelt.count; i++)
		rows->shown.items[i] = spelt.items[i].index;
	vec_free(&spelt);
}

bool aggregate_rows_open(struct aggregate_rows *rows, const struct catalog *catalog,
			 const struct moment *moment, const struct view_options *options)
{
	if (!decode(rows, catalog, moment, options))
		return false;
	merge_alike_stacks(rows);
	sort_by_rank(rows, options->order);
	if (options->order == ORDER_BY_KEY)
		sort_by_key(rows);
	if (options->top)
		rows->shown.count = MIN(rows->shown.count, options->top);
	return true;
}

void aggregate_rows_close(struct aggregate_rows *rows)
{
	vec_free(&rows->shown);
	merged_rows_free(&rows->merged);
	vec_free(&rows->frames);
	intern_free(&rows->names);
	table_free(&rows->callers, free);
}

/* Gathers one row's name and frames: first the stacks that are all kernel, and then the rest. */
struct gathering {
	struct aggregate_rows *rows;
	const u8 *data;
	bool kernel_pass, has_stack;
	const char *comm;
};

static void gather_leaf(const struct field *field, u32 offset, void *context)
{
	struct gathering *gathering = context;
	struct aggregate_rows *rows = gathering->rows;
	const char *bytes = (const char *)gathering->data + offset;
	const struct aggregate_stack *stack;

	if (field->kind == FIELD_STRING && !gathering->comm)
		gathering->comm =
			intern_bytes(&rows->names, bytes, strnlen(bytes, field->size))->bytes;
	if (field->display != DISPLAY_STACK)
		return;
	gathering->has_stack = true;
	stack = aggregate_rows_stack(rows, bytes, field->size);
	if (stack && stack->depth &&
	    aggregate_frame_is_kernel(
		    rows->aggregate.frames[stack->first_frame + stack->depth - 1]) ==
		    gathering->kernel_pass)
		aggregate_rows_resolve(rows, stack);
}

static void gather_row(struct gathering *gathering, u32 row, bool kernel_pass)
{
	const struct aggregate_rows *rows = gathering->rows;
	const struct aggregate *aggregate = &rows->aggregate;

	gathering->kernel_pass = kernel_pass;
	gathering->data = aggregate_key(aggregate, row);
	schema_each_leaf(rows->key_schema, aggregate->head.key_size, gather_leaf, gathering);
	gathering->data = aggregate_value(aggregate, row);
	schema_each_leaf(rows->value_schema, aggregate->head.value_size, gather_leaf, gathering);
}

static u64 weight_of(const struct distribution *distribution)
{
	const enum aggregate_kind kind = distribution->head->kind;

	if (kind != AGGREGATE_SUM && kind != AGGREGATE_MAP)
		return distribution->count;
	return MIN(MAX(distribution->sum, 0), UINT64_MAX);
}

void aggregate_each_stack(const struct catalog *catalog, const struct moment *moment,
			  void (*visit)(const struct weighted_stack *stack, void *context),
			  void *context)
{
	struct aggregate_rows rows;

	if (!decode(&rows, catalog, moment, &(struct view_options){}))
		return;
	for (u32 row = 0; row < rows.aggregate.head.row_count; row++) {
		const struct distribution distribution = distribution_of(&rows.aggregate, row);
		struct gathering gathering = { .rows = &rows };
		struct weighted_stack stack = {
			.name = rows.aggregate.name,
			.cumulative = rows.aggregate.head.flags & AGGREGATE_CUMULATIVE,
			.rows = &rows,
			.index = row,
			.distribution = &distribution,
		};

		rows.frames.count = 0;
		gather_row(&gathering, row, true);
		gather_row(&gathering, row, false);
		stack.comm = gathering.comm;
		stack.stack.frames = rows.frames.items;
		stack.stack.depth = rows.frames.count;
		stack.weight = weight_of(&distribution);
		if (gathering.has_stack && stack.weight)
			visit(&stack, context);
	}
	aggregate_rows_close(&rows);
}
