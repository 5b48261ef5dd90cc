#include "probes/usdt/specs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/arguments/fetch.h"
#include "script/patch/flow.h"

#define SMALLEST_PAGE 4096
#define OPTIONAL_CASES_MAX 256 /* they are tried in turn, at each read */

/* enum __bpf_usdt_arg_type */
enum row_type {
	ROW_CONSTANT,
	ROW_REGISTER,
	ROW_MEMORY,
	ROW_INVALID = 0xff, /* bpf_usdt_arg() gives 0 and -EINVAL */
};

/* The stack of bpf_usdt_arg(), which it has yet to use when our code runs. */
enum {
	SLOT_CONTEXT = -8,
	SLOT_NUMBER = -16,
	SLOT_RESULT = -24,
	SLOT_SCRATCH = -32,
};

/* Finds a member of a struct, with room for `size` bytes. Returns its type, or 0. */
static u32 find_member(const struct btf *btf, u32 id, const char *name, u32 size, u32 *offset)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	for (u32 i = 0; type && btf_is_struct(type) && i < btf_vlen(type); i++) {
		*offset = btf_member_bit_offset(type, i) / CHAR_BIT;
		if (!strcmp(btf__name_by_offset(btf, btf_members(type)[i].name_off) ?: "", name))
			return (u64)*offset + size <= type->size ? btf_members(type)[i].type : 0;
	}
	return 0;
}

bool usdt_row_layout_read(const struct btf *btf, const struct bpf_map *map,
			  struct usdt_row_layout *layout)
{
	const u32 row = bpf_map__btf_value_type_id(map);
	const struct btf_type *array =
		btf ? btf__type_by_id(btf, find_member(btf, row, "args", 0, &layout->arguments)) :
		      NULL;
	u32 argument;
	s64 size;

	if (!array || !btf_is_array(array))
		return false;
	argument = btf_array(array)->type;
	size = btf__resolve_size(btf, argument);
	layout->argument_size = size;
	return size > 0 &&
	       layout->arguments + size * USDT_ARGUMENTS_MAX <= bpf_map__value_size(map) &&
	       btf__resolve_size(btf, row) == bpf_map__value_size(map) &&
	       find_member(btf, row, "arg_cnt", sizeof(s16), &layout->count) &&
	       find_member(btf, argument, "val_off", sizeof(u64), &layout->value) &&
	       find_member(btf, argument, "arg_type", sizeof(u8), &layout->type) &&
	       find_member(btf, argument, "reg_off", sizeof(s16), &layout->register_offset) &&
	       find_member(btf, argument, "arg_signed", sizeof(u8), &layout->is_signed) &&
	       find_member(btf, argument, "arg_bitshift", sizeof(u8), &layout->unused_bits);
}

static bool usdt_row_can_hold(const struct location *location)
{
	if (location->index || location->flags & (LOCATION_FS | LOCATION_GS))
		return false;
	if (location->kind == LOCATION_MEMORY)
		return location->base;
	return fetch_is_direct(location);
}

/* libbpf reads 8 bytes whatever the size, which fails at the end of a mapping. */
static bool is_read_too_widely(const struct location *location)
{
	return location->kind == LOCATION_MEMORY && location->size < sizeof(u64);
}

static enum row_type row_type_of(const struct location *location)
{
	if (!usdt_row_can_hold(location))
		return ROW_INVALID;
	if (location->kind == LOCATION_MEMORY)
		return ROW_MEMORY;
	return location->base ? ROW_REGISTER : ROW_CONSTANT;
}

static void fill_argument(u8 *argument, const struct usdt_row_layout *layout,
			  const struct location *location)
{
	const s16 reg = (s16)(location->base ? register_offset(location->base) +
						       !!(location->flags & LOCATION_HIGH_BYTE) :
					       0);

	memcpy(argument + layout->value, &location->offset, sizeof(location->offset));
	memcpy(argument + layout->register_offset, &reg, sizeof(reg));
	argument[layout->type] = row_type_of(location);
	argument[layout->is_signed] = !!(location->flags & LOCATION_SIGNED);
	argument[layout->unused_bits] = (sizeof(u64) - (location->size ?: sizeof(u64))) * CHAR_BIT;
}

static const struct usdt_spec *spec_in(const struct table_slot *slot)
{
	return (const void *)((const struct interned *)slot->value)->bytes;
}

u64 usdt_specs_place(struct usdt_specs *specs, const struct usdt_spec *spec, u64 offset)
{
	struct interned *entry = intern_bytes(&specs->distinct, spec, sizeof(*spec));
	const u32 added = specs->adds_ip ? offset % SMALLEST_PAGE : 0;
	u32 row = specs->first_row + added;

	while ((table_get(&specs->rows, row) ?: entry) != entry)
		row += specs->adds_ip ? SMALLEST_PAGE : 1;
	table_put(&specs->rows, row, entry);
	specs->end_row = MAX(specs->end_row, row + 1);
	return row - added;
}

int usdt_specs_store(const struct usdt_specs *specs, const struct bpf_map *map)
{
	const struct usdt_row_layout *layout = &specs->layout;

	table_for_each(slot, &specs->rows) {
		const u32 index = slot->key;
		const s16 count = (s16)spec_in(slot)->count;
		AUTO_FREE u8 *row = xcalloc(1, bpf_map__value_size(map));

		memcpy(row + layout->count, &count, sizeof(count));
		for (size_t n = 0; n < spec_in(slot)->count; n++)
			fill_argument(row + layout->arguments + n * layout->argument_size, layout,
				      &spec_in(slot)->arguments[n]);
		if (bpf_map_update_elem(bpf_map__fd(map), &index, row, BPF_ANY))
			return -1;
	}
	return 0;
}

void usdt_specs_free(struct usdt_specs *specs)
{
	table_free(&specs->rows, NULL);
	intern_free(&specs->distinct);
}

static u32 arguments_read(const struct code *code, u32 reader)
{
	AUTO(flow_free) struct flow flow;
	u32 read = 0;

	flow_analyze(code, &flow);
	for (u32 i = 0; i < flow.count; i++) {
		const struct held number = flow.steps[i].registers[BPF_REG_2];

		if (!flow.steps[i].is_reached || code_target(code, i) != reader)
			continue;
		if (number.kind != HELD_CONSTANT)
			return UINT32_MAX;
		if ((u32)number.number < USDT_ARGUMENTS_MAX)
			read |= 1U << number.number;
	}
	return read;
}

/* With the row in r0 and the argument's number in r2. Returns from the function on a match. */
static void emit_case(insn_list *out, u32 row, u32 number, const struct location *location)
{
	const size_t other_number = emit_jump(out, BPF_JNE, BPF_REG_2, (s32)number);
	const size_t other_site = emit_jump(out, BPF_JNE, BPF_REG_0, (s32)row);

	fetch_emit(out, location, (struct fetch_slots){ SLOT_CONTEXT, SLOT_SCRATCH });
	emit_load(out, BPF_REG_1, BPF_REG_10, SLOT_RESULT);
	emit_store(out, BPF_REG_1, 0, BPF_REG_3);
	emit(out, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	land(out, other_number);
	land(out, other_site);
}

static bool add_cases(const struct usdt_specs *specs, struct code *code, u32 reader, u32 read)
{
	insn_list out = {};
	bool done;
	u32 cases = 0;

	emit_store(&out, BPF_REG_10, SLOT_CONTEXT, BPF_REG_1);
	emit_store(&out, BPF_REG_10, SLOT_NUMBER, BPF_REG_2);
	emit_store(&out, BPF_REG_10, SLOT_RESULT, BPF_REG_3);
	emit_call(&out, BPF_FUNC_get_attach_cookie);
	emit_load(&out, BPF_REG_2, BPF_REG_10, SLOT_NUMBER);
	table_for_each(slot, &specs->rows) {
		for (u32 n = 0; n < spec_in(slot)->count; n++) {
			const struct location *location = &spec_in(slot)->arguments[n];

			if (!(read >> n & 1) || location->kind == LOCATION_UNKNOWN ||
			    (usdt_row_can_hold(location) &&
			     (!is_read_too_widely(location) || cases >= OPTIONAL_CASES_MAX)))
				continue;
			emit_case(&out, slot->key, n, location);
			cases++;
		}
	}
	emit_load(&out, BPF_REG_1, BPF_REG_10, SLOT_CONTEXT);
	emit_load(&out, BPF_REG_3, BPF_REG_10, SLOT_RESULT);
	done = !cases || code_insert(code, reader, &out);
	vec_free(&out);
	return done;
}

/* Turns a call for the cookie into code that gives the row. */
static bool add_ip_at(struct code *code, u32 at, s16 slot)
{
	insn_list out = {};
	bool done;

	emit_load(&out, BPF_REG_2, BPF_REG_1, register_offset(NATIVE_IP));
	emit_with_number(&out, BPF_AND, BPF_REG_2, SMALLEST_PAGE - 1);
	emit_store(&out, BPF_REG_10, slot, BPF_REG_2);
	emit_call(&out, BPF_FUNC_get_attach_cookie);
	emit_load(&out, BPF_REG_2, BPF_REG_10, slot);
	emit_with_register(&out, BPF_ADD, BPF_REG_0, BPF_REG_2);
	done = code_replace(code, at, &out);
	vec_free(&out);
	return done;
}

static bool add_ip(struct code *code)
{
	AUTO(flow_free) struct flow flow;

	flow_analyze(code, &flow);
	for (u32 at = flow.count; at--;) {
		const struct bpf_insn *insn = &code->insns.items[at];

		if (insn->code == (BPF_JMP | BPF_CALL) && !insn->src_reg &&
		    insn->imm == BPF_FUNC_get_attach_cookie &&
		    !add_ip_at(code, at, (s16) - (flow_frame_size(&flow, at) + sizeof(u64))))
			return false;
	}
	return true;
}

bool usdt_specs_patch(const struct usdt_specs *specs, struct code *code, u32 *read)
{
	const int reader = code_find_function(code, "bpf_usdt_arg");

	*read = reader < 0 ? 0 : arguments_read(code, reader);
	return (reader < 0 || add_cases(specs, code, reader, *read)) &&
	       (!specs->adds_ip || add_ip(code));
}
