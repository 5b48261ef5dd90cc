#include "capture/snapshots/sums.h"

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"
#include "capture/snapshots/table.h"
#include "records/schema/leaves.h"
#include "records/stream/build.h"

/* Sums that grow past this are passed on as an interval of their own. */
#define SUMS_SIZE_MAX (64U << 20)

/* Of an entry in a set, beside its bytes. */
#define ENTRY_OVERHEAD 96

#define FINE_BITS 5

struct cell_place {
	u64 key; /* its index */
	s64 bucket;
};

/* One aggregate's. */
struct sum {
	char *name;		     /* NULL until a snapshot has had it */
	struct out latest;	     /* the body of a cumulative one; the rest is for the others */
	struct snapshot_table table; /* gets its cells last */
	struct intern keys;
	struct out values;    /* the latest of each key */
	struct intern places; /* of cell_place, one for each of `cells` */
	VEC(struct aggregate_cell) cells;
};

struct sums {
	struct record_sink sink, *next;
	const struct catalog *catalog;
	VEC(struct sum) by_number;
	u64 start, end; /* of the snapshots so far; 0 if there are none */
	size_t size;
	bool in_intervals;
	struct out horizon; /* the body of a PRIVATE_STACK_HORIZON that waits for the sums */

	/* When code last came or went: by pid, and in the kernel. */
	struct table changes;
	u64 kernel_change;
};

/* A row whose stacks are being given their indexes in the sum. */
struct renumbering {
	u8 *bytes;
	const u32 *indexes;
	u32 count;
};

/* As in include/bpftrace-lite/cells.h. */
static s64 fine_bucket(u64 magnitude)
{
	const u32 shift = 63 - __builtin_clzll(magnitude | 1U << FINE_BITS) - FINE_BITS;

	return (shift << FINE_BITS) + (magnitude >> shift);
}

static s64 linear_bucket(const struct aggregate_head *head, const struct aggregate_cell *cell)
{
	const s128 value = cell->negative ? -(s128)cell->most : (s128)cell->most;

	if (value >= head->high)
		return UINT16_MAX;
	return value < head->low ? 0 : 1 + (s64)((value - head->low) / head->step);
}

static s64 bucket_of(const struct aggregate_head *head, const struct aggregate_cell *cell)
{
	const s64 fine = aggregate_is_histogram(head->kind) ? fine_bucket(cell->most) : 0;

	return (cell->negative ? -1 - fine : fine) * (UINT16_MAX + 1) +
	       (head->kind == AGGREGATE_LINEAR_HIST ? linear_bucket(head, cell) : 0);
}

/* Equal addresses mean the same if no code has changed since both stacks were taken. */
static void identify_stack(const struct sums *sums, const struct aggregate_stack *stack,
			   const u64 *words, struct out *id)
{
	const u64 *change = table_get(&sums->changes, stack->pid);
	u64 since = sums->kernel_change, kernel_time = stack->time;
	u64 place[3] = { (u64)stack->is_symbol << 32 | stack->pid };

	id->size = 0;
	for (u32 i = 0; i < stack->depth; i++) {
		if (i && words[i - 1] == STACK_NOTES)
			kernel_time = words[i];
		else
			out_object(id, words[i]);
		if ((s64)words[i] >= 0)
			since = MAX(since, change ? *change : UINT64_MAX);
	}
	place[1] = MIN(stack->time, kernel_time) > since ? since : stack->time;
	place[2] = MIN(stack->time, kernel_time) > since ? UINT64_MAX : kernel_time;
	out_object(id, place);
}

static void add_stacks(struct sums *sums, struct snapshot_table *table,
		       const struct aggregate *part, u32 *indexes)
{
	AUTO(out_free) struct out id = {};

	for (u32 i = 0; i < part->head.stack_count; i++) {
		const struct aggregate_stack *stack = &part->stacks[i];
		const u64 *words = part->frames + stack->first_frame;
		bool is_new;

		identify_stack(sums, stack, words, &id);
		indexes[i] = snapshot_table_stack(table, id.data, id.size, stack->pid, stack->time,
						  &is_new);
		table->stacks.items[indexes[i]].is_symbol = stack->is_symbol;
		for (u32 word = 0; is_new && word < stack->depth; word++)
			snapshot_table_add_word(table, words[word]);
		sums->size += is_new ? 2 * id.size + ENTRY_OVERHEAD : 0;
	}
}

static void renumber_stack(const struct field *field, u32 offset, void *context)
{
	const struct renumbering *row = context;
	u8 *index = row->bytes + offset;

	if (field->display == DISPLAY_STACK && field->size >= sizeof(u32) &&
	    load_u32(index) < row->count)
		memcpy(index, &row->indexes[load_u32(index)], sizeof(u32));
	if (field->display == DISPLAY_SYMBOL && field->size == sizeof(u64) &&
	    load_u64(index) - SYMBOL_IN_STACK < row->count)
		memcpy(index, &row->indexes[load_u32(index)], sizeof(u32));
}

static void renumber(const struct sums *sums, u32 schema, u32 size, struct renumbering row)
{
	if (row.count)
		schema_each_leaf(aggregate_schema(sums->catalog, schema), size, renumber_stack,
				 &row);
}

static void add_cell(struct sums *sums, struct sum *sum, u32 key, const struct aggregate_cell *cell)
{
	const struct cell_place place = { key, bucket_of(&sum->table.head, cell) };
	const u32 index = intern_bytes(&sum->places, &place, sizeof(place))->index;

	if (index == sum->cells.count) {
		vec_push(&sum->cells, *cell);
		sums->size += sizeof(*cell) + ENTRY_OVERHEAD;
	} else if (cell->count && sum->cells.items[index].count) {
		cell_merge(&sum->cells.items[index], cell);
	} else if (!sum->cells.items[index].count) {
		/* A cell that counts nothing only ranks a plain map's row. */
		sum->cells.items[index] = *cell;
	}
}

static void add_rows(struct sums *sums, struct sum *sum, const struct aggregate *part)
{
	const struct aggregate_head *head = &part->head;
	AUTO_FREE u32 *indexes = xcalloc(head->stack_count + 1, sizeof(*indexes));
	AUTO_FREE u8 *key = xmalloc(head->key_size + 1);

	add_stacks(sums, &sum->table, part, indexes);
	for (u32 i = 0; i < head->row_count; i++) {
		const size_t known = sum->keys.entries.count;
		u32 index;

		memcpy(key, aggregate_key(part, i), head->key_size);
		renumber(sums, head->key_schema, head->key_size,
			 (struct renumbering){ key, indexes, head->stack_count });
		index = intern_bytes(&sum->keys, key, head->key_size)->index;
		if (index == known) {
			out_repeat(&sum->values, 0, head->value_size);
			sums->size += head->key_size + head->value_size + ENTRY_OVERHEAD;
		}
		if (head->value_size) {
			u8 *value = (u8 *)sum->values.data + (size_t)index * head->value_size;

			memcpy(value, aggregate_value(part, i), head->value_size);
			renumber(sums, head->value_schema, head->value_size,
				 (struct renumbering){ value, indexes, head->stack_count });
		}
		for (u32 cell = 0; cell < part->rows[i].cell_count; cell++)
			add_cell(sums, sum, index, &part->cells[part->rows[i].first_cell + cell]);
	}
}

static void add_part(struct sums *sums, const struct record *record, const struct aggregate *part)
{
	struct sum *sum;

	while (sums->by_number.count <= part->head.number)
		vec_push(&sums->by_number, (struct sum){});
	sum = &sums->by_number.items[part->head.number];
	sum->name = sum->name ?: xstrdup(part->name);
	sum->table.name = sum->name;
	sum->table.head = part->head;
	sums->end = part->head.end;
	if (part->head.flags & AGGREGATE_CUMULATIVE) {
		sum->latest.size = 0;
		out_bytes(&sum->latest, record->body, record->body_size);
	} else {
		sums->start = sums->start ?: part->head.start;
		add_rows(sums, sum, part);
	}
}

static void encode(const struct sums *sums, struct sum *sum, struct out *body)
{
	struct aggregate_head *head = &sum->table.head;
	AUTO(out_free) struct out row = {};

	vec_for_each(entry, &sum->places.entries) {
		const struct cell_place *place = (const void *)(*entry)->bytes;

		row.size = 0;
		out_bytes(&row, sum->keys.entries.items[place->key]->bytes, head->key_size);
		out_bytes(&row, sum->values.data + place->key * head->value_size, head->value_size);
		snapshot_table_add(&sum->table, out_text(&row), place->bucket,
				   &sum->cells.items[(*entry)->index]);
	}
	head->start = sums->start;
	head->end = sums->end;
	snapshot_table_encode(&sum->table, body);
}

static void sum_free(struct sum *sum)
{
	free(sum->name);
	out_free(&sum->latest);
	snapshot_table_free(&sum->table);
	intern_free(&sum->keys);
	out_free(&sum->values);
	intern_free(&sum->places);
	vec_free(&sum->cells);
	*sum = (struct sum){};
}

static int pass_on(struct sums *sums, struct error *err)
{
	const struct record_origin origin = origin_at(sums->end);
	u16 opens = sums->in_intervals ? AGGREGATE_OPENS_INTERVAL : 0;
	int result = 0;

	vec_for_each(sum, &sums->by_number) {
		struct out *body = &sum->latest;
		struct aggregate_head *head;

		if (sum->name && !(sum->table.head.flags & AGGREGATE_CUMULATIVE))
			encode(sums, sum, body);
		if (body->size) {
			head = (struct aggregate_head *)body->data;
			head->flags = (head->flags & ~AGGREGATE_OPENS_INTERVAL) | opens;
			opens = 0;
			result |= put_new_private(sums->next, PRIVATE_AGGREGATE, origin, body->data,
						  body->size, err);
		}
		sum_free(sum);
	}
	if (sums->horizon.size)
		result |= put_new_private(sums->next, PRIVATE_STACK_HORIZON, origin,
					  sums->horizon.data, sums->horizon.size, err);
	sums->start = sums->size = sums->horizon.size = 0;
	return result;
}

static int end_interval(struct sums *sums, struct error *err)
{
	sums->in_intervals = true;
	return pass_on(sums, err);
}

static int take_part(struct sums *sums, const struct record *record, struct error *err)
{
	struct aggregate part;

	if (!aggregate_decode(record, &part))
		return sums->next->put(sums->next, record, err);
	if (part.head.flags & AGGREGATE_OPENS_INTERVAL) {
		if (sums->size + sums->horizon.size > SUMS_SIZE_MAX && end_interval(sums, err))
			return -1;
		/* A plain map that has become empty is left out of this snapshot. */
		vec_for_each(sum, &sums->by_number)
			sum->latest.size = 0;
	}
	add_part(sums, record, &part);
	return 0;
}

/* The latest time counts, and the holds of all. */
static void take_horizon(struct sums *sums, const struct record *record)
{
	if (!sums->horizon.size)
		out_repeat(&sums->horizon, 0, sizeof(u64));
	memcpy(sums->horizon.data, record->body, sizeof(u64));
	out_bytes(&sums->horizon, (const u64 *)record->body + 1, record->body_size - sizeof(u64));
}

static void follow_code(struct sums *sums, const struct record *record)
{
	const u32 type = record->header->type;
	const struct task_body *task = record->body;

	if (type == PERF_RECORD_KSYMBOL)
		sums->kernel_change = record->time;
	else if (type == PERF_RECORD_EXIT && task->pid == task->tid)
		free(table_remove(&sums->changes, task->pid));
	else if (type == PERF_RECORD_MMAP2 || (type == PERF_RECORD_FORK && task->pid == task->tid))
		free(table_put(&sums->changes, load_u32(record->body),
			       xmemdup(&record->time, sizeof(record->time))));
}

static int put(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct sums *sums = container_of(sink, struct sums, sink);

	switch (record->private_kind) {
	case PRIVATE_AGGREGATE:
		return take_part(sums, record, err);
	case PRIVATE_INTERVAL_END:
		return end_interval(sums, err);
	case PRIVATE_STACK_HORIZON:
		take_horizon(sums, record);
		return 0;
	default:
		if (sums->catalog->has_stack_aggregates)
			follow_code(sums, record);
		return sums->next->put(sums->next, record, err);
	}
}

static int flush(struct record_sink *sink, u64 now, struct error *err)
{
	struct record_sink *next = container_of(sink, struct sums, sink)->next;

	return next->flush(next, now, err);
}

static int finish(struct record_sink *sink, struct error *err)
{
	struct sums *sums = container_of(sink, struct sums, sink);
	const int result = pass_on(sums, err);

	return result | sums->next->finish(sums->next, err);
}

struct sums *sums_create(const struct catalog *catalog, struct record_sink *next)
{
	struct sums *sums = NEW(struct sums);

	sums->sink = (struct record_sink){ put, flush, finish };
	sums->next = next;
	sums->catalog = catalog;
	return sums;
}

struct record_sink *sums_sink(struct sums *sums)
{
	return &sums->sink;
}

void sums_free(struct sums *sums)
{
	if (!sums)
		return;
	vec_for_each(sum, &sums->by_number)
		sum_free(sum);
	vec_free(&sums->by_number);
	out_free(&sums->horizon);
	table_free(&sums->changes, free);
	free(sums);
}
