#include "probes/guard/task_ids.h"

#include <unistd.h>

#include "base/guard.h"
#include "kernel/btf.h"
#include "kernel/features.h"
#include "probes/emit.h"
#include "symbols/elf/file.h"

#define FIRST_INLINING_RELEASE "7.0"

static bool is_licensed(const Elf_Data *license, const char *name)
{
	return license->d_size > strlen(name) && !memcmp(license->d_buf, name, strlen(name) + 1);
}

bool task_ids_can_inline(const struct out *image)
{
	AUTO(elf_file_close) struct elf_file file = { .fd = -1 };
	struct elf_section section;
	const Elf_Data *license;

	return kernel_is_at_least(FIRST_INLINING_RELEASE) && !access(KERNEL_BTF_PATH, R_OK) &&
	       elf_image_open(&file, image->data, image->size) &&
	       elf_section_named(&file, "license", &section) &&
	       (license = elf_section_data(&section)) &&
	       (is_licensed(license, "GPL") || is_licensed(license, "Dual BSD/GPL"));
}

static bool asks_for_ids(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_CALL) && !insn->src_reg &&
	       insn->imm == BPF_FUNC_get_current_pid_tgid;
}

static bool any_asks_for_ids(const insn_list *insns)
{
	vec_for_each(insn, insns)
		if (asks_for_ids(insn))
			return true;
	return false;
}

/* The call would have overwritten r1 too. */
static void replace_calls(struct code *code, s16 pid, s16 tgid)
{
	insn_list loads = {};

	emit_call(&loads, BPF_FUNC_get_current_task_btf);
	emit(&loads, BPF_LDX | BPF_MEM | BPF_W, BPF_REG_1, BPF_REG_0, pid, 0);
	emit(&loads, BPF_LDX | BPF_MEM | BPF_W, BPF_REG_0, BPF_REG_0, tgid, 0);
	emit_with_number(&loads, BPF_LSH, BPF_REG_0, 32);
	emit_with_register(&loads, BPF_OR, BPF_REG_0, BPF_REG_1);
	/* Where a jump would no longer reach, the call stays. */
	for (u32 at = code->insns.count; at--;)
		if (asks_for_ids(&code->insns.items[at]))
			code_replace(code, at, &loads);
	vec_free(&loads);
}

void task_ids_inline(struct code *code)
{
	s64 pid, tgid;

	if (!any_asks_for_ids(&code->insns))
		return;
	pid = kernel_member_offset("task_struct", "pid");
	tgid = kernel_member_offset("task_struct", "tgid");
	if (MIN(pid, tgid) >= 0 && MAX(pid, tgid) <= INT16_MAX)
		replace_calls(code, (s16)pid, (s16)tgid);
}
