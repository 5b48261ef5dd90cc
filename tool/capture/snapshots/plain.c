/* A snapshot of a map or a global that a script keeps by itself. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"
#include "capture/snapshots/reader.h"
#include "records/schema/leaves.h"
#include "records/values/scalar.h"

struct reading {
	const struct snapshot *snapshot;
	struct plain_source *source;
	const struct plain_result *result;
	const struct schema *key_schema, *value_schema;
	struct snapshot_table table;
	u64 lost_stacks;

	/* The entry at hand: its key and then its value, and what they tell. */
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
	return reading->row + reading->result->key_size;
}

static void each_leaf(struct reading *reading, leaf_visitor visit)
{
	reading->part = reading->row;
	schema_each_leaf(reading->key_schema, reading->result->key_size, visit, reading);
	reading->part = value_of(reading);
	schema_each_leaf(reading->value_schema, reading->result->value_size, visit, reading);
}

/* Finds the process whose stacks these are, and the weight: the value's first number. */
static void inspect_leaf(const struct field *field, u32 offset, void *context)
{
	struct reading *reading = context;
	const bool is_tgid = !strcmp(field->name, "tgid");
	u64 number;

	if (!field_is_word(field) || field->display == DISPLAY_STACK)
		return;
	number = scalar_load(field, reading->part + offset);
	if (is_tgid || !strcmp(field->name, "pid")) {
		reading->pid = reading->has_tgid ? reading->pid : number;
		reading->has_tgid |= is_tgid;
	} else if (reading->part == value_of(reading) && !reading->has_weight) {
		reading->has_weight = true;
		reading->weight.negative = field->is_signed && (s64)number < 0;
		reading->weight.sum = reading->weight.negative ? -number : number;
	}
}

/* Scripts keep bpf_get_stackid()'s result as it is, and -1 for a stack that they did not take. */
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
	index = snapshot_table_stack(&reading->table, id, sizeof(id), reading->pid, 0, &is_new);
	if (is_new && !is_absent)
		snapshot_add_frames(
			&reading->table,
			map_stack(reading->snapshot->stack_cache, reading->result->stacks, id[0]),
			kernel);
	reading->lost_stacks += id[0] < 0 && !is_absent;
	memcpy(reading->part + offset, &index, sizeof(index));
}

static u64 load_slot(const struct slots *slots, const u8 *value, u32 slot)
{
	u64 count = 0;

	memcpy(&count, value + slots->offset + (size_t)slot * slots->size, slots->size);
	return count;
}

/* Each slot counts what it has gained since the last snapshot. `seen` holds them as they were. */
static void add_slots(struct reading *reading, u64 *seen, const u64 *counts)
{
	const struct slots *slots = &reading->result->slots;

	for (u32 i = 0; i < slots->count; i++) {
		const u64 least = slots->step ? i * slots->step : 1ULL << i;
		const struct aggregate_cell cell = {
			.count = counts[i] < seen[i] ? counts[i] : counts[i] - seen[i],
			.least = least,
			.most = least,
		};

		seen[i] = counts[i];
		if (cell.count)
			snapshot_table_add(&reading->table, reading->row, i, &cell);
	}
}

static u64 *slots_seen(struct reading *reading)
{
	struct plain_source *source = reading->source;
	const u32 count = reading->result->slots.count;
	const u32 index =
		intern_bytes(&source->keys, reading->row, reading->result->key_size)->index;

	while (source->seen.count < (index + 1ULL) * count)
		vec_push(&source->seen, 0);
	return source->seen.items + (size_t)index * count;
}

/* A script may fill either the slots or the members beside them, by an option. */
static bool has_only_other_members(const struct reading *reading, const u64 *counts)
{
	const struct plain_result *result = reading->result;

	return reading->value_schema && !is_all_zero(value_of(reading), result->value_size) &&
	       is_all_zero((const u8 *)counts, result->slots.count * sizeof(*counts));
}

/* `counts` are its slots, if it has any. */
static void add_row(struct reading *reading, const u64 *counts)
{
	const struct plain_result *result = reading->result;
	u64 *seen = result->slots.count ? slots_seen(reading) : NULL;

	reading->pid = 0;
	reading->has_tgid = reading->has_weight = false;
	reading->weight = (struct aggregate_cell){ .count = 1 };
	key_normalize(reading->value_schema, value_of(reading), result->value_size);
	each_leaf(reading, inspect_leaf);
	each_leaf(reading, index_stack);
	if (seen) {
		add_slots(reading, seen, counts);
		if (!has_only_other_members(reading, counts))
			return;
		reading->weight.count = 0;
	}
	snapshot_table_add(&reading->table, reading->row, 0, &reading->weight);
}

struct addition {
	u8 *total;
	const u8 *value;
};

/* Numbers add up over the CPUs. For anything else, the first CPU that has set it stands. */
static void add_leaf(const struct field *field, u32 offset, void *context)
{
	const struct addition *addition = context;
	u8 *total = addition->total + offset;
	const u8 *value = addition->value + offset;

	if (field_is_word(field) && field->display != DISPLAY_STACK) {
		const u64 sum = scalar_load(field, total) + scalar_load(field, value);

		memcpy(total, &sum, field->size);
	} else if (is_all_zero(total, field->size)) {
		memcpy(total, value, field->size);
	}
}

/* Takes the key that is in reading->row, with one value or with one for each CPU. */
static void add_entry(struct reading *reading, const u8 *values, u32 copies)
{
	const struct plain_result *result = reading->result;
	AUTO_FREE u64 *counts = xcalloc(result->slots.count + 1, sizeof(u64));

	memcpy(value_of(reading), values, result->value_size);
	for (u32 copy = 0; copy < copies; copy++) {
		const u8 *value = values + copy * ROUND_UP((size_t)result->value_size, 8);

		for (u32 i = 0; i < result->slots.count; i++)
			counts[i] += load_slot(&result->slots, value, i);
		if (copy)
			schema_each_leaf(reading->value_schema, result->value_size, add_leaf,
					 &(struct addition){ value_of(reading), value });
	}
	add_row(reading, counts);
}

static int read_map(struct reading *reading, struct error *err)
{
	const struct plain_result *result = reading->result;
	const enum bpf_map_type type = bpf_map__type(result->map);
	const bool is_array = type == BPF_MAP_TYPE_ARRAY || type == BPF_MAP_TYPE_PERCPU_ARRAY;
	const bool per_cpu = type == BPF_MAP_TYPE_PERCPU_ARRAY ||
			     type == BPF_MAP_TYPE_PERCPU_HASH ||
			     type == BPF_MAP_TYPE_LRU_PERCPU_HASH;
	const u32 copies = per_cpu ? MAX(libbpf_num_possible_cpus(), 1) : 1;
	const size_t size = copies * ROUND_UP((size_t)result->value_size, 8);
	AUTO_FREE u8 *values = xcalloc(1, size);
	AUTO(out_free) struct out keys = {};
	AUTO(intern_free) struct intern done = {};

	if (map_list_keys(result->map, &keys, err))
		return -1;
	for (size_t at = 0; at < keys.size; at += result->key_size) {
		/* The script may have deleted keys meanwhile, which makes others come twice. */
		if (intern_bytes(&done, keys.data + at, result->key_size)->value++ ||
		    bpf_map_lookup_elem(bpf_map__fd(result->map), keys.data + at, values) ||
		    (is_array && is_all_zero(values, size)))
			continue;
		memcpy(reading->row, keys.data + at, result->key_size);
		add_entry(reading, values, copies);
	}
	return 0;
}

static int read_global(struct reading *reading, struct error *err)
{
	const struct plain_result *result = reading->result;
	AUTO_FREE u8 *section = xmalloc(bpf_map__value_size(result->map));
	const u32 zero = 0;

	if (bpf_map_lookup_elem(bpf_map__fd(result->map), &zero, section))
		return map_read_failed(result->map, err);
	for (u32 i = 0; i < result->count; i++) {
		const size_t at = (size_t)i * result->value_size;
		const u8 *value = section + result->offset + at;

		memcpy(reading->row, &i, result->key_size);
		if (memcmp(value, result->initial + at, result->value_size) != 0 ||
		    (result->chosen && !result->key_size))
			add_entry(reading, value, 1);
	}
	return 0;
}

/* A histogram's last slot takes all that is too large for the others. */
static struct aggregate_head head_for(const struct snapshot *snapshot,
				      const struct plain_source *source)
{
	const struct plain_result *result = source->result;
	const struct slots *slots = &result->slots;
	struct aggregate_head head = {
		.kind = AGGREGATE_MAP,
		.start = snapshot->run_start,
		.key_schema = source->key_schema,
		.value_schema = source->value_schema,
		.key_size = result->key_size,
		.value_size = source->value_schema == NO_SCHEMA ? 0 : result->value_size,
	};

	if (!slots->count)
		return head;
	head.kind = slots->step ? AGGREGATE_LINEAR_HIST : AGGREGATE_HIST;
	head.flags = AGGREGATE_BUCKETS_ONLY;
	head.start = snapshot->start;
	head.step = slots->step;
	head.high = slots->step ? (slots->count - 1) * slots->step :
				  (1ULL << (slots->count - 1)) & INT64_MAX;
	return head;
}

int snapshot_plain(struct snapshot *snapshot, struct plain_source *source, struct error *err)
{
	const struct plain_result *result = source->result;
	AUTO_FREE u8 *row = xcalloc(1, (size_t)result->key_size + result->value_size);
	struct reading reading = {
		.snapshot = snapshot,
		.source = source,
		.result = result,
		.key_schema = aggregate_schema(snapshot->catalog, source->key_schema),
		.value_schema = aggregate_schema(snapshot->catalog, source->value_schema),
		.table = { .name = result->name, .head = head_for(snapshot, source) },
		.row = row,
	};
	const int failed = result->is_global ? read_global(&reading, err) : read_map(&reading, err);
	const bool shown_empty = result->chosen || (result->slots.count && !result->is_global);

	if (failed || !(reading.table.cells.count || shown_empty)) {
		snapshot_table_free(&reading.table);
		return failed;
	}
	if (snapshot->last && result->stacks)
		snapshot_report_stacks(snapshot, result->name, bpf_map__name(result->stacks),
				       result->stacks, reading.lost_stacks);
	return snapshot_finish(snapshot, &reading.table, err);
}
