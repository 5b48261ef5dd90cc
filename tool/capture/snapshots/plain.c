/* Reading a plain libbpf script's map or global. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"
#include "capture/snapshots/reader.h"
#include "records/schema/leaves.h"
#include "records/values/scalar.h"

struct reading {
	struct aggregate_reader *reader;
	const struct script_aggregate *plain;
	struct snapshot_table *table;

	/* The current entry: its key, then its value, and what inspect_leaf() finds in them. */
	u8 *row, *part;
	u32 pid;
	bool has_tgid, has_weight;
	struct aggregate_cell weight;
};

static bool is_all_zero(const u8 *bytes, size_t size)
{
	return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

static u8 *value_of(const struct reading *reading)
{
	return reading->row + reading->plain->head.key_size;
}

static void each_leaf(struct reading *reading, leaf_visitor visit)
{
	reading->part = reading->row;
	schema_each_leaf(reading->plain->key_schema, reading->plain->head.key_size, visit, reading);
	reading->part = value_of(reading);
	schema_each_leaf(reading->plain->value_schema, reading->plain->value_size, visit, reading);
}

/* Finds the pid that the user stacks belong to, and the weight: the value's first number. */
static void inspect_leaf(const struct field *field, u32 offset, void *context)
{
	struct reading *reading = context;
	const bool is_pair = !strcmp(field->name, "pid_tgid");
	const bool is_tgid = is_pair || !strcmp(field->name, "tgid");
	u64 number;

	if (!field_is_word(field) || field->display == DISPLAY_STACK)
		return;
	number = scalar_load(field, reading->part + offset);
	if (is_pair && number >> 32)
		number >>= 32;
	if (is_tgid || !strcmp(field->name, "pid")) {
		reading->pid = reading->has_tgid ? reading->pid : number;
		reading->has_tgid |= is_tgid;
	} else if (reading->part == value_of(reading) && !reading->has_weight) {
		reading->has_weight = true;
		reading->weight.negative = field->is_signed && (s64)number < 0;
		reading->weight.sum = reading->weight.negative ? -number : number;
	}
}

/* An id is what bpf_get_stackid() returned. By convention, -1 means that no stack was taken. */
static void index_stack(const struct field *field, u32 offset, void *context)
{
	struct reading *reading = context;
	const bool kernel = !strstr(field->name, "user") && field->name[0] != 'u';
	s32 id[3] = { 0, kernel ? 0 : reading->pid, kernel };
	bool is_new, is_absent;
	u32 index;

	if (field->display != DISPLAY_STACK)
		return;
	id[0] = load_u32(reading->part + offset);
	is_absent = id[0] == -1 || id[0] == -EFAULT;
	index = snapshot_table_stack(reading->table, id, sizeof(id), reading->pid, 0, &is_new);
	if (is_new && !is_absent)
		snapshot_table_add_frames(reading->table, reading->plain->stacks[0], id[0], kernel);
	reading->table->lost_stacks += id[0] < 0 && !is_absent;
	memcpy(reading->part + offset, &index, sizeof(index));
}

static u64 load_slot(const struct slots *slots, const u8 *value, u32 slot)
{
	u64 count = 0;

	memcpy(&count, value + slots->offset + (size_t)slot * slots->size, slots->size);
	return count;
}

/* Adds what each slot has gained since the last snapshot, whose counts are in `seen`. */
static void add_slots(struct reading *reading, u64 *seen, const u64 *counts)
{
	const struct slots *slots = &reading->plain->slots;
	const u64 step = reading->plain->head.step;

	for (u32 i = 0; i < slots->count; i++) {
		const u64 least = step ? i * step : 1ULL << i;
		const struct aggregate_cell cell = {
			.count = counts[i] < seen[i] ? counts[i] : counts[i] - seen[i],
			.least = least,
			.most = least,
		};

		if (!(reading->table->head.flags & AGGREGATE_PREVIEW))
			seen[i] = counts[i];
		if (cell.count)
			snapshot_table_add(reading->table, reading->row, i, &cell);
	}
}

static u64 *slots_seen(struct reading *reading)
{
	struct aggregate_reader *reader = reading->reader;
	const u32 count = reading->plain->slots.count;
	const u32 index =
		intern_bytes(&reader->keys, reading->row, reading->plain->head.key_size)->index;

	while (reader->seen.count < (index + 1ULL) * count)
		vec_push(&reader->seen, 0);
	return reader->seen.items + (size_t)index * count;
}

/* Some scripts have an option to fill either the slots or the other members of the value. */
static bool has_only_other_members(const struct reading *reading, const u64 *counts)
{
	const struct script_aggregate *plain = reading->plain;

	return reading->plain->value_schema && !is_all_zero(value_of(reading), plain->value_size) &&
	       is_all_zero((const u8 *)counts, plain->slots.count * sizeof(*counts));
}

/* `counts` holds the entry's slots, if it is a histogram. */
static void add_row(struct reading *reading, const u64 *counts)
{
	const struct script_aggregate *plain = reading->plain;
	u64 *seen = plain->slots.count ? slots_seen(reading) : NULL;

	reading->pid = 0;
	reading->has_tgid = reading->has_weight = false;
	reading->weight = (struct aggregate_cell){ .count = 1 };
	key_normalize(reading->plain->value_schema, value_of(reading), plain->value_size);
	each_leaf(reading, inspect_leaf);
	each_leaf(reading, index_stack);
	if (seen) {
		add_slots(reading, seen, counts);
		if (!has_only_other_members(reading, counts))
			return;
		reading->weight.count = 0;
	}
	snapshot_table_add(reading->table, reading->row, 0, &reading->weight);
}

struct addition {
	u8 *total;
	const u8 *value;
	const bool *summed;
};

static bool is_larger(const struct field *field, u64 one, u64 other)
{
	return field->is_signed ? (s64)one > (s64)other : one > other;
}

/*
 * A number that the script adds to is summed over the CPUs. Of one that it only sets, such as a
 * maximum or a pid, the largest counts. Anything else comes from the first CPU that has set it.
 */
static void add_leaf(const struct field *field, u32 offset, void *context)
{
	const struct addition *addition = context;
	u8 *total = addition->total + offset;
	const u8 *value = addition->value + offset;
	const bool is_number = field_is_word(field) && field->display != DISPLAY_STACK;

	if (is_number && addition->summed[offset]) {
		const u64 sum = scalar_load(field, total) + scalar_load(field, value);

		memcpy(total, &sum, field->size);
	} else if (is_all_zero(total, field->size) ||
		   (is_number && !is_all_zero(value, field->size) &&
		    is_larger(field, scalar_load(field, value), scalar_load(field, total)))) {
		memcpy(total, value, field->size);
	}
}

/* Adds the key in reading->row. `values` has one value, or one for each CPU. */
static void add_entry(struct reading *reading, const u8 *values, u32 copies)
{
	const struct script_aggregate *plain = reading->plain;
	AUTO_FREE u64 *counts = xcalloc(plain->slots.count + 1, sizeof(u64));

	memcpy(value_of(reading), values, plain->value_size);
	for (u32 copy = 0; copy < copies; copy++) {
		const u8 *value = values + copy * ROUND_UP((size_t)plain->value_size, 8);

		for (u32 i = 0; i < plain->slots.count; i++)
			counts[i] += load_slot(&plain->slots, value, i);
		if (copy)
			schema_each_leaf(
				reading->plain->value_schema, plain->value_size, add_leaf,
				&(struct addition){ value_of(reading), value, plain->summed });
	}
	add_row(reading, counts);
}

static int read_map(struct reading *reading, struct error *err)
{
	const struct script_aggregate *plain = reading->plain;
	const enum bpf_map_type type = bpf_map__type(plain->map);
	const bool is_array = type == BPF_MAP_TYPE_ARRAY || type == BPF_MAP_TYPE_PERCPU_ARRAY;
	const u32 copies = map_value_copies(plain->map);
	const size_t size = copies * ROUND_UP((size_t)plain->value_size, 8);
	AUTO_FREE u8 *values = xcalloc(1, size);
	AUTO(out_free) struct out keys = {};
	AUTO(intern_free) struct intern done = {};

	if (map_list_keys(plain->map, &keys, err))
		return -1;
	for (size_t at = 0; at < keys.size; at += plain->head.key_size) {
		/* If the script deleted keys during the walk, others may be listed twice. */
		if (intern_bytes(&done, keys.data + at, plain->head.key_size)->value++ ||
		    bpf_map_lookup_elem(bpf_map__fd(plain->map), keys.data + at, values) ||
		    (is_array && is_all_zero(values, size)))
			continue;
		memcpy(reading->row, keys.data + at, plain->head.key_size);
		add_entry(reading, values, copies);
	}
	return 0;
}

static int read_global(struct reading *reading, struct error *err)
{
	const struct script_aggregate *plain = reading->plain;
	AUTO_FREE u8 *section = xmalloc(bpf_map__value_size(plain->section));
	const u32 zero = 0;

	if (bpf_map_lookup_elem(bpf_map__fd(plain->section), &zero, section))
		return map_read_failed(plain->section, err);
	for (u32 i = 0; i < plain->elements; i++) {
		const size_t at = (size_t)i * plain->value_size;
		const u8 *value = section + plain->offset + at;

		memcpy(reading->row, &i, plain->head.key_size);
		if (memcmp(value, plain->initial + at, plain->value_size) != 0 ||
		    (plain->chosen && !plain->head.key_size))
			add_entry(reading, value, 1);
	}
	return 0;
}

int read_plain(struct aggregate_reader *reader, struct snapshot_table *table, struct error *err)
{
	const struct script_aggregate *plain = reader->aggregate;
	AUTO_FREE u8 *row = xcalloc(1, (size_t)plain->head.key_size + plain->value_size);
	struct reading reading = { reader, plain, table, .row = row };

	return plain->map ? read_map(&reading, err) : read_global(&reading, err);
}
