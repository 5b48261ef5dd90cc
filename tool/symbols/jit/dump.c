#include "symbols/jit/dump.h"

#include "base/alloc.h"

#define JIT_DUMP_MAGIC 0x4a695444
#define FLAG_CYCLE_COUNTER 1

/* Bounds the work of a look-up. */
#define REUSES_MAX 4096

struct file_head {
	u32 magic, version, size, machine, padding, pid;
	u64 time, flags;
};

struct record_head {
	u32 kind, size;
	u64 time;
};

enum record_kind {
	RECORD_LOAD = 0,
	RECORD_MOVE = 1,
	RECORD_UNWIND = 4,
};

struct load_body { /* then the name and the code */
	u32 pid, tid;
	u64 mapped_at, address, size, index;
};

struct move_body {
	u32 pid, tid;
	u64 mapped_at, from, to, size, index;
};

struct unwind_body { /* then .eh_frame and .eh_frame_hdr */
	u64 size, header_size, mapped_size;
};

static struct jit_function *function_of(const struct range *range)
{
	return container_of(range->object, struct jit_function, refs);
}

/* The dump keeps one reference until it is freed, so that no function frees another. */
static void place(struct jit_dump *dump, struct jit_function *function, u64 start)
{
	const u64 end = start + MIN(function->size, ~start);

	function->refs = (struct refcount){ .owners = 1 };
	vec_push(&dump->functions, function);
	for (const struct range *old = range_map_from(&dump->code, start); old && old->start < end;
	     old = range_map_from(&dump->code, old->end))
		range_map_set(&function->replaced, *old);
	range_map_set(&dump->code, (struct range){ start, end, start, &function->refs, 0 });
}

static void take_load(struct jit_dump *dump, u64 time, struct cursor body)
{
	const size_t unwind_size = dump->eh_frame.size;
	struct jit_function *function;
	struct load_body load;
	size_t name_size;
	char *name;

	dump->eh_frame.size = 0;
	cursor_copy(&body, &load, sizeof(load));
	if (body.failed || !load.size)
		return;
	name_size = strnlen((const char *)body.at, MIN(cursor_left(&body), SYMBOL_NAME_MAX));
	function = xcalloc(1, sizeof(*function) + name_size + 1 + unwind_size);
	name = memcpy(function + 1, body.at, name_size);
	*function = (struct jit_function){ .since = time, .size = load.size, .name = name };
	if (unwind_size)
		function->eh_frame = memcpy(name + name_size + 1, dump->eh_frame.data, unwind_size);
	function->eh_frame_size = unwind_size;
	place(dump, function, load.address);
}

static void take_move(struct jit_dump *dump, u64 time, struct cursor body)
{
	struct jit_function *moved;
	const struct range *old;
	struct move_body move;

	cursor_copy(&body, &move, sizeof(move));
	old = range_map_find(&dump->code, move.from);
	if (body.failed || !old || old->bias != move.from)
		return;
	moved = xmemdup(function_of(old), sizeof(*moved));
	moved->since = time;
	moved->replaced = (struct range_map){};
	place(dump, moved, move.to);
}

static void take_unwind(struct jit_dump *dump, struct cursor body)
{
	struct unwind_body unwind;
	const void *data;

	cursor_copy(&body, &unwind, sizeof(unwind));
	data = cursor_take(&body, unwind.size);
	dump->eh_frame.size = 0;
	if (!body.failed && unwind.header_size < unwind.size)
		out_bytes(&dump->eh_frame, data, unwind.size - unwind.header_size);
}

/* These return the size of what they have read, or 0 if it is faulty or not all there yet. */
static u32 parse_head(struct jit_dump *dump, struct cursor bytes)
{
	struct file_head head;

	cursor_copy(&bytes, &head, sizeof(head));
	if (bytes.failed)
		return 0;
	if (head.magic != JIT_DUMP_MAGIC || head.size < sizeof(head))
		dump->fault = "it is not a jitdump in this machine's byte order";
	else if (head.version != 1 && head.version != 2)
		dump->fault = "its version is unknown";
	dump->untimed |= head.flags & FLAG_CYCLE_COUNTER;
	return dump->fault ? 0 : head.size;
}

static u32 parse_record(struct jit_dump *dump, struct cursor bytes)
{
	struct record_head head;
	struct cursor body;
	size_t size;

	cursor_copy(&bytes, &head, sizeof(head));
	if (bytes.failed)
		return 0;
	if (head.size < sizeof(head) ||
	    (head.kind == RECORD_LOAD && head.size <= sizeof(head) + sizeof(struct load_body))) {
		dump->fault = "a record is too short";
		return 0;
	}
	size = MIN(head.size, JIT_DUMP_PIECE) - sizeof(head);
	if (size > cursor_left(&bytes))
		return 0;
	body = cursor_over(bytes.at, size);
	if (head.kind == RECORD_LOAD)
		take_load(dump, head.time, body);
	else if (head.kind == RECORD_MOVE)
		take_move(dump, head.time, body);
	else if (head.kind == RECORD_UNWIND)
		take_unwind(dump, body);
	dump->latest = MAX(dump->latest, head.time);
	return head.size;
}

void jit_dump_parse(struct jit_dump *dump, struct cursor bytes)
{
	u32 size;

	dump->fault = NULL;
	do {
		size = dump->position ? parse_record(dump, bytes) : parse_head(dump, bytes);
		dump->position += size;
	} while (size && cursor_take(&bytes, size));
}

const struct jit_function *jit_dump_find(const struct jit_dump *dump, u64 time, u64 address,
					 struct code_name *found)
{
	const struct range *range = range_map_find(&dump->code, address);
	const struct jit_function *function = NULL;

	for (u32 reuses = 0; range && reuses < REUSES_MAX; reuses++) {
		const struct jit_function *then = function_of(range);

		/* Without times, the name is certain only if the address never had another. */
		if (function && strcmp(function->name, then->name) != 0)
			return NULL;
		if (!function && (dump->untimed || then->since <= time)) {
			function = then;
			*found = (struct code_name){ range->start, range->end, range->bias,
						     then->name };
			if (!dump->untimed)
				return function;
		}
		range = range_map_find(&then->replaced, address);
	}
	return range ? NULL : function;
}

void jit_dump_free(struct jit_dump *dump)
{
	range_map_free(&dump->code);
	vec_for_each(function, &dump->functions)
		range_map_free(&(*function)->replaced);
	vec_for_each(function, &dump->functions)
		free(*function);
	vec_free(&dump->functions);
	out_free(&dump->eh_frame);
}
