#include "probes/arguments/fetch.h"

#include <errno.h>
#include <limits.h>

#include "kernel/btf.h"

static void emit_constant(insn_list *out, u8 to, s64 value)
{
	emit_wide(out, to, 0, value, (u64)value >> 32);
}

void emit_extension(insn_list *out, u8 reg, u32 size, bool is_signed)
{
	const s32 unused = (s32)((sizeof(u64) - size) * CHAR_BIT);

	if (!unused)
		return;
	emit_with_number(out, BPF_LSH, reg, unused);
	emit_with_number(out, is_signed ? BPF_ARSH : BPF_RSH, reg, unused);
}

/* Replaces the address in r3 by what it points at. */
static void emit_read(insn_list *out, enum bpf_func_id helper, u8 size, s16 scratch)
{
	emit(out, BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, scratch, 0);
	emit_with_register(out, BPF_MOV, BPF_REG_1, BPF_REG_10);
	emit_with_number(out, BPF_ADD, BPF_REG_1, scratch);
	emit_with_number(out, BPF_MOV, BPF_REG_2, size);
	emit_call(out, helper);
	emit_load(out, BPF_REG_3, BPF_REG_10, scratch);
}

/* Takes the base out of the segment descriptor in r3: bits 16 to 39, then 56 to 63. */
static void emit_descriptor_base(insn_list *out)
{
	emit_with_register(out, BPF_MOV, BPF_REG_2, BPF_REG_3);
	emit_with_number(out, BPF_RSH, BPF_REG_2, 56);
	emit_with_number(out, BPF_LSH, BPF_REG_2, 24);
	emit_with_number(out, BPF_RSH, BPF_REG_3, 16);
	emit_with_number(out, BPF_AND, BPF_REG_3, 0xffffff);
	emit_with_register(out, BPF_OR, BPF_REG_3, BPF_REG_2);
}

/*
 * Puts the thread pointer in r3. pt_regs lacks it, but the task has it: as fsbase, or for a 32-bit
 * process in its first TLS descriptor, which is the one that libc gets.
 */
static bool emit_thread_pointer(insn_list *out, bool is_32_bit, s16 scratch)
{
	const s64 thread = kernel_member_offset("task_struct", "thread");
	const s64 member =
		kernel_member_offset("thread_struct", is_32_bit ? "tls_array" : "fsbase");

	if (thread < 0 || member < 0)
		return false;
	emit_call(out, BPF_FUNC_get_current_task);
	emit_with_register(out, BPF_MOV, BPF_REG_3, BPF_REG_0);
	emit_with_number(out, BPF_ADD, BPF_REG_3, (s32)(thread + member));
	emit_read(out, BPF_FUNC_probe_read_kernel, sizeof(u64), scratch);
	if (is_32_bit)
		emit_descriptor_base(out);
	return true;
}

static void emit_sum(insn_list *out, const struct location *location, s16 context)
{
	emit_load(out, BPF_REG_1, BPF_REG_10, context);
	if (location->base) {
		emit_load(out, BPF_REG_2, BPF_REG_1, register_offset(location->base));
		emit_with_register(out, BPF_ADD, BPF_REG_3, BPF_REG_2);
	}
	if (location->index) {
		emit_load(out, BPF_REG_2, BPF_REG_1, register_offset(location->index));
		if (location->flags & LOCATION_INDEX_32)
			emit_extension(out, BPF_REG_2, sizeof(u32),
				       location->flags & LOCATION_INDEX_SIGNED);
		emit_with_number(out, BPF_LSH, BPF_REG_2, location->scale);
		emit_with_register(out, BPF_ADD, BPF_REG_3, BPF_REG_2);
	}
	if (location->offset) {
		emit_constant(out, BPF_REG_2, location->offset);
		emit_with_register(out, BPF_ADD, BPF_REG_3, BPF_REG_2);
	}
	if (location->flags & LOCATION_ADDRESS_32)
		emit_extension(out, BPF_REG_3, sizeof(u32), false);
}

static void emit_cut(insn_list *out, const struct location *location, u8 reg)
{
	if (location->flags & LOCATION_HIGH_BYTE)
		emit_with_number(out, BPF_RSH, reg, CHAR_BIT);
	emit_extension(out, reg, location->size, location->flags & LOCATION_SIGNED);
}

void fetch_emit(insn_list *out, const struct location *location, struct fetch_slots slots)
{
	emit_with_number(out, BPF_MOV, BPF_REG_3, 0);
	if (location->kind == LOCATION_UNKNOWN ||
	    (location->flags & (LOCATION_FS | LOCATION_GS) &&
	     !emit_thread_pointer(out, location->flags & LOCATION_GS, slots.scratch))) {
		emit_with_number(out, BPF_MOV, BPF_REG_0, -EINVAL);
		return;
	}
	emit_sum(out, location, slots.context);
	if (location->kind == LOCATION_MEMORY)
		emit_read(out, BPF_FUNC_probe_read_user, location->size, slots.scratch);
	else
		emit_with_number(out, BPF_MOV, BPF_REG_0, 0);
	emit_cut(out, location, BPF_REG_3);
}

bool fetch_is_direct(const struct location *location)
{
	return location->kind == LOCATION_VALUE && !location->index &&
	       !(location->base && location->offset);
}

void fetch_emit_direct(insn_list *out, const struct location *location, u8 to, u8 context)
{
	if (location->base)
		emit_load(out, to, context, register_offset(location->base));
	else
		emit_constant(out, to, location->offset);
	emit_cut(out, location, to);
}
