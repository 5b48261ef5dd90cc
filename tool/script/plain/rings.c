#include "script/plain/rings.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/guard.h"
#include "bpftrace-lite/abi.h"
#include "script/object/rows.h"
#include "script/plain/payloads.h"

#define ITERATOR_OUTPUT "seq"

/* Reservations that can share a row: they are for one buffer, and are padded alike. */
struct lane {
	struct payload payload;
	u32_list sizes;
};

/* Each type that is submitted has a block of rows, in which each lane has its place. */
struct block {
	u32 pointee, row;
};

struct layout {
	const char *reserves; /* the member that marks such a call, and names its buffer */
	VEC(struct lane) lanes;
	VEC(struct block) blocks;
};

static void layout_free(struct layout *layout)
{
	vec_for_each(lane, &layout->lanes)
		vec_free(&lane->sizes);
	vec_free(&layout->lanes);
	vec_free(&layout->blocks);
}

static bool is_ring(const struct bpf_map *map)
{
	return map && bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF;
}

static const struct bpf_map *only_ring(const struct script *script)
{
	const struct bpf_map *map, *found = NULL;

	bpf_object__for_each_map(map, script->object) {
		if (is_ring(map) && found)
			return NULL;
		if (is_ring(map))
			found = map;
	}
	return found;
}

static struct payload payload_of(const struct script *script, const struct constant *call,
				 const char *expression)
{
	struct payload payload = { .name = ITERATOR_OUTPUT,
				   .pointee = payload_pointee(script, call),
				   .size = constant_number(call, "size") };

	if (strcmp(expression, ITERATOR_OUTPUT) != 0) {
		payload.map = payload_map(script, expression) ?: only_ring(script);
		payload.name = payload.map ? bpf_map__name(payload.map) : "ringbuf";
	}
	return payload;
}

/* Without a call to tell its row, it gets the next rows even if others carry the same. */
static int add_rows(struct script *script, struct payload payload, void *first,
		    const struct output_options *options, struct error *err)
{
	struct script_output output = { .map = rows_own_map(script), .row = rows_next(script) };

	if (!output.map)
		return fail(err, "a call that sends is not described in full");
	output.schema = payload_schema(script, payload, options, err);
	if (!output.schema)
		return -1;
	rows_assign(script, output, payload.size, first, first);
	return 0;
}

int rings_add_output(struct script *script, const struct constant *call,
		     const struct output_options *options, struct error *err)
{
	const struct payload payload = payload_of(script, call, constant_text(call, "ring"));

	if (payload_check_size(payload.size, err))
		return -1;
	return add_rows(script, payload, constant_member(call, "first").value, options, err);
}

static u32 size_class(u32 size)
{
	return size == OUTPUT_ANY_SIZE ? size : size % sizeof(u64);
}

/* Returns the place of the lane's first row in a block. */
static u32 join_lane(struct layout *layout, struct payload payload)
{
	u32 place = 0;

	vec_for_each(lane, &layout->lanes) {
		if (lane->payload.map == payload.map &&
		    size_class(lane->payload.size) == size_class(payload.size)) {
			vec_push(&lane->sizes, payload.size);
			return place;
		}
		place += lane->payload.size == OUTPUT_ANY_SIZE ? sizeof(u64) : 1;
	}
	vec_push(&layout->lanes, (struct lane){ .payload = payload });
	vec_push(&vec_last(&layout->lanes)->sizes, payload.size);
	return place;
}

static void tell_row(struct script *script, const struct constant *call, u32 row)
{
	vec_push(&script->senders,
		 (struct output_sender){ constant_member(call, "first").value, row, NULL });
}

static int add_reserving(struct script *script, struct layout *layout, const struct constant *call,
			 struct error *err)
{
	const struct payload payload =
		payload_of(script, call, constant_text(call, layout->reserves));

	if (payload_check_size(payload.size, err))
		return output_call_blame(call, err);
	script->largest_slot = MAX(script->largest_slot, MIN(payload.size, BTL_MAX_PAYLOAD));
	tell_row(script, call, join_lane(layout, payload));
	return 0;
}

static int add_submitting(struct script *script, struct layout *layout, const struct constant *call,
			  const struct output_options *options, struct error *err)
{
	const struct block block = { payload_pointee(script, call), rows_next(script) };
	const s64 whole = block.pointee ? btf__resolve_size(call->btf, block.pointee) : -1;

	vec_for_each(known, &layout->blocks) {
		if (known->pointee == block.pointee) {
			tell_row(script, call, known->row);
			return 0;
		}
	}
	vec_push(&layout->blocks, block);
	tell_row(script, call, block.row);
	vec_for_each(lane, &layout->lanes) {
		struct payload payload = lane->payload;

		payload.pointee = block.pointee;
		vec_for_each(size, &lane->sizes)
			if (*size == whole)
				payload.size = *size;
		if (add_rows(script, payload, NULL, options, err))
			return output_call_blame(call, err);
	}
	return 0;
}

static int lay_out(struct script *script, const char *reserves, const char *submits,
		   const struct output_options *options, struct error *err)
{
	AUTO(layout_free) struct layout layout = { .reserves = reserves };
	struct constant call;

	vec_for_each(global, &script->globals)
		if (output_call_of(script, global, &call) && constant_text(&call, reserves) &&
		    add_reserving(script, &layout, &call, err))
			return -1;
	vec_for_each(global, &script->globals)
		if (output_call_of(script, global, &call) && constant_text(&call, submits) &&
		    add_submitting(script, &layout, &call, options, err))
			return -1;
	return 0;
}

int rings_add_reservations(struct script *script, const struct output_options *options,
			   struct error *err)
{
	if (lay_out(script, "reserves", "submits", options, err))
		return -1;
	return lay_out(script, "reserves_dynptr", "submits_dynptr", options, err);
}

/* A program may still pass its address around, so a tiny map stands in for it. */
static void retire(struct bpf_map *map)
{
	if (!is_ring(map))
		return;
	rows_make_event_array(map);
	bpf_map__set_max_entries(map, 1);
}

int rings_retire(const struct script *script, struct error *err)
{
	const bool is_ours =
		global_find(&script->globals, BTL_STRING(BTL_SLOT_SIZE_CONSTANT), NULL);
	struct bpf_map *map;

	bpf_object__for_each_map(map, script->object) {
		if (is_ours) {
			retire(map);
			retire(bpf_map__inner_map(map));
		} else if (is_ring(map) && script->outputs.count) {
			notice("%s: what is sent to the ring buffer %s is not shown", script->name,
			       bpf_map__name(map));
		} else if (is_ring(map)) {
			fail(err, "%s was compiled for the ring buffer %s, which is not read",
			     script->name, bpf_map__name(map));
			return error_hint(err,
					  "give its source, with #include <bpf/bpf_helpers.h>: "
					  "the tool compiles that onto perf's rings");
		}
	}
	return 0;
}
