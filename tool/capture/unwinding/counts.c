#include "capture/unwinding/counts.h"

#include <bpf/libbpf.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/containers/intern.h"
#include "records/schema/leaves.h"

/* A row of ours is identified by this, its frames, and then its key. */
struct row_head {
	u64 edition;
	u32 pid, depth;
};

/* The arrays of the new snapshot. */
struct merged {
	VEC(struct aggregate_row) rows;
	VEC(struct aggregate_cell) cells;
	VEC(struct aggregate_stack) stacks;
	struct out keys, frames;
};

struct stack_counts {
	const struct script_aggregate *aggregate;
	u32 stack_offset;   /* in the key */
	struct intern rows; /* the value of each is its count */
	VEC(u64) times;	    /* for each row, when its process had those addresses */
	u64 lost;
	struct out row;
};

static void find_stack(const struct field *field, u32 offset, void *context)
{
	struct stack_counts *counts = context;

	if (field->display == DISPLAY_STACK)
		counts->stack_offset = offset;
}

struct stack_counts *stack_counts_create(const struct script_aggregate *aggregate)
{
	struct stack_counts *counts = NEW(struct stack_counts);

	counts->aggregate = aggregate;
	schema_each_leaf(aggregate->key_schema, aggregate->head.key_size, find_stack, counts);
	return counts;
}

void stack_counts_free(struct stack_counts *counts)
{
	if (!counts)
		return;
	intern_free(&counts->rows);
	vec_free(&counts->times);
	out_free(&counts->row);
	free(counts);
}

static void add_frame(struct out *frames, u64 address)
{
	out_object(frames, address);
}

static void spell_row(struct stack_counts *counts, const struct counted_sample *sample)
{
	const struct user_stack *user = sample->user;
	struct out *row = &counts->row;

	row->size = 0;
	out_repeat(row, 0, sizeof(struct row_head));
	for (u32 i = 0; i < MIN(sample->kernel_depth, AGGREGATE_SIDE_MAX); i++)
		if (sample->kernel[i] < (u64)PERF_CONTEXT_MAX)
			add_frame(row, sample->kernel[i]);
	/* In an aggregate, every caller is named by the byte before its address. */
	for (u32 i = 0; user && i < user->depth; i++)
		add_frame(row, user->addresses[i] + (i && user->marks[i] & MARK_EXACT));
	if (user && !user->is_whole)
		add_frame(row, TRUNCATED_FRAMES);
	*(struct row_head *)row->data =
		(struct row_head){ sample->edition, sample->pid,
				   (row->size - sizeof(struct row_head)) / sizeof(u64) };
	out_bytes(row, sample->key, counts->aggregate->head.key_size);
}

void stack_counts_add(struct stack_counts *counts, const struct counted_sample *sample)
{
	const struct out *spelt = &counts->row;
	struct interned *row;

	spell_row(counts, sample);
	row = counts->rows.entries.count < bpf_map__max_entries(counts->aggregate->map) ?
		      intern_bytes(&counts->rows, spelt->data, spelt->size) :
		      intern_find(&counts->rows, spelt->data, spelt->size);
	if (!row)
		counts->lost++;
	else if (!row->value++)
		vec_push(&counts->times, sample->time);
}

/* Adds a row whose stack is the frames from `first` on. */
static void add_row(const struct stack_counts *counts, struct merged *merged, const void *key,
		    struct aggregate_stack stack, size_t first, u64 count)
{
	const u32 index = merged->rows.count;
	char *field;

	stack.first_frame = first / sizeof(u64);
	stack.depth = (merged->frames.size - first) / sizeof(u64);
	vec_push(&merged->rows, (struct aggregate_row){ index, 1 });
	vec_push(&merged->cells, (struct aggregate_cell){ .count = count });
	vec_push(&merged->stacks, stack);
	out_bytes(&merged->keys, key, counts->aggregate->head.key_size);
	field = merged->keys.data + merged->keys.size - counts->aggregate->head.key_size +
		counts->stack_offset;
	memcpy(field, &index, sizeof(index));
}

/* Replaces whatever the kernel found beyond the chain's end. Of the notes, keeps the time. */
static void add_finished(struct out *frames, const struct trust *trust, u32 pid, const u64 *word,
			 const u64 *last)
{
	const struct chain_end *end = NULL;
	u32 user_depth = 0;

	for (; word < last && *word != STACK_NOTES; word++) {
		if (end || *word == TRUNCATED_FRAMES)
			continue;
		add_frame(frames, *word);
		if ((s64)*word >= 0 && user_depth++)
			end = trust_find_end(trust, pid, *word);
	}
	if (end)
		out_bytes(frames, end->tail, end->tail_depth * sizeof(*end->tail));
	else if (user_depth)
		add_frame(frames, TRUNCATED_FRAMES);
	out_bytes(frames, word, MIN(last - word, 2) * sizeof(*word));
}

static void add_kernel_rows(const struct stack_counts *counts, struct merged *merged,
			    const struct trust *trust, const struct aggregate *snapshot)
{
	for (u32 i = 0; i < snapshot->head.row_count; i++) {
		const u8 *key = aggregate_key(snapshot, i);
		const struct aggregate_row *row = &snapshot->rows[i];
		const struct aggregate_stack *stack =
			&snapshot->stacks[load_u32(key + counts->stack_offset)];
		const u64 *words = snapshot->frames + stack->first_frame;
		const size_t first = merged->frames.size;
		u64 count = 0;

		for (u32 cell = 0; cell < row->cell_count; cell++)
			count += snapshot->cells[row->first_cell + cell].count;
		add_finished(&merged->frames, trust, stack->pid, words, words + stack->depth);
		add_row(counts, merged, key, *stack, first, count);
	}
}

static void add_own_rows(struct stack_counts *counts, struct merged *merged)
{
	vec_for_each(row, &counts->rows.entries) {
		const struct row_head *head = (const void *)(*row)->bytes;
		const u64 *frames = (const u64 *)(head + 1);
		const struct aggregate_stack stack = { .time = counts->times.items[(*row)->index],
						       .pid = head->pid };
		const size_t first = merged->frames.size;

		out_bytes(&merged->frames, frames, head->depth * sizeof(*frames));
		add_row(counts, merged, frames + head->depth, stack, first, (*row)->value);
	}
}

static void encode(struct merged *merged, const struct aggregate *snapshot, struct out *body)
{
	struct aggregate_head head = snapshot->head;

	head.flags |= AGGREGATE_UNWOUND;
	head.row_count = head.cell_count = head.stack_count = merged->rows.count;
	head.frame_count = merged->frames.size / sizeof(u64);
	aggregate_encode(&(struct aggregate){ head, snapshot->name, merged->rows.items,
					      (const u8 *)merged->keys.data, NULL,
					      merged->cells.items, merged->stacks.items,
					      (const u64 *)merged->frames.data },
			 body);
	vec_free(&merged->rows);
	vec_free(&merged->cells);
	vec_free(&merged->stacks);
	out_free(&merged->keys);
	out_free(&merged->frames);
}

void stack_counts_merge(struct stack_counts *counts, const struct trust *trust,
			const struct aggregate *snapshot, struct out *body, struct loss *lost)
{
	struct merged merged = {};

	add_kernel_rows(counts, &merged, trust, snapshot);
	add_own_rows(counts, &merged);
	if (!(snapshot->head.flags & AGGREGATE_PREVIEW)) {
		intern_free(&counts->rows);
		counts->times.count = 0;
	}
	encode(&merged, snapshot, body);
	*lost = loss_of(LOSS_MAP_FULL, LOST_SAMPLES, counts->lost, snapshot->name);
	snprintf(lost->remedy, sizeof(lost->remedy), "enlarge it with --map-size %.64s=%llu",
		 snapshot->name, 4ULL * bpf_map__max_entries(counts->aggregate->map));
	counts->lost = 0;
}
