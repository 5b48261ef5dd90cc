#include "script/aggregates/map_uses.h"

#include <bpf/libbpf.h>

#include "script/object/globals.h"

bool map_is_users(const struct bpf_map *map)
{
	return !bpf_map__is_internal(map) && !name_is_ours(bpf_map__name(map));
}

/* clang loads a helper's map shortly before the call, so jumps need not be followed. */
static bool deletes_from(const struct bpf_program *program, int fd)
{
	const struct bpf_insn *insn = bpf_program__insns(program);
	const struct bpf_insn *end = insn + bpf_program__insn_cnt(program);
	bool holds_map[16] = {};

	for (; insn < end; insn++) {
		const int class = BPF_CLASS(insn->code);

		if (insn->code == (BPF_JMP | BPF_CALL)) {
			if (!insn->src_reg && insn->imm == BPF_FUNC_map_delete_elem &&
			    holds_map[BPF_REG_1])
				return true;
		} else if (insn->code == (BPF_LD | BPF_IMM | BPF_DW)) {
			holds_map[insn->dst_reg] =
				insn->src_reg == BPF_PSEUDO_MAP_FD && insn->imm == fd;
			insn++;
		} else if (insn->code == (BPF_ALU64 | BPF_MOV | BPF_X)) {
			holds_map[insn->dst_reg] = holds_map[insn->src_reg];
		} else if (class == BPF_LDX || class == BPF_ALU || class == BPF_ALU64) {
			holds_map[insn->dst_reg] = false;
		}
	}
	return false;
}

bool programs_delete_from(const struct bpf_object *object, const struct bpf_map *map)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object)
		if (bpf_program__fd(program) >= 0 && deletes_from(program, bpf_map__fd(map)))
			return true;
	return false;
}
