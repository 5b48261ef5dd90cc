#include "probes/returns/decode/jump_targets.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/guard.h"

#define BLOCK_SIZE (1 << 20)

static void scan_segment(const struct elf_code *code, const GElf_Phdr *segment, jump_visitor *visit,
			 void *context)
{
	const u16 machine = code->decoder.machine;
	AUTO_FREE u8 *block = xcalloc(BLOCK_SIZE + LONGEST_JUMP, 1);

	for (u64 done = 0; done < segment->p_filesz; done += BLOCK_SIZE) {
		const u64 start = segment->p_offset + done;
		const u64 wanted = MIN(segment->p_filesz - done, BLOCK_SIZE);
		const ssize_t size =
			pread(code->functions->file.fd, block, wanted + LONGEST_JUMP, (off_t)start);

		if (size <= 0)
			return;
		for (u64 i = 0; i < MIN((u64)size, wanted); i++) {
			const struct jump jump = jump_at(machine, block, i);

			if (jump.kind)
				visit(segment->p_vaddr + done + i, jump, context);
		}
	}
}

void for_each_possible_jump(const struct elf_code *code, jump_visitor *visit, void *context)
{
	vec_for_each(segment, &code->segments)
		if (segment->p_flags & PF_X)
			scan_segment(code, segment, visit, context);
}

static void note_target(u64 address, struct jump jump, void *context)
{
	struct elf_code *code = context;
	const u64 target = elf_code_offset(code, address + jump.distance);

	if (jump.kind != JUMP_CALL && target && target < code->jump_targets_end)
		code->jump_targets[target / 8] |= 1 << target % 8;
}

static void scan(struct elf_code *code)
{
	struct stat status = {};

	fstat(code->functions->file.fd, &status);
	vec_for_each(segment, &code->segments)
		if (segment->p_flags & PF_X)
			code->jump_targets_end =
				MAX(code->jump_targets_end, segment->p_offset + segment->p_filesz);
	code->jump_targets_end = MIN(code->jump_targets_end, (u64)status.st_size);
	code->jump_targets = xcalloc(code->jump_targets_end / 8 + 1, 1);
	for_each_possible_jump(code, note_target, code);
}

bool may_be_jumped_to(struct elf_code *code, u64 first, u64 last)
{
	if (!code->jump_targets)
		scan(code);
	for (u64 address = first; address <= last; address++) {
		const u64 offset = elf_code_offset(code, address);

		if (offset >= code->jump_targets_end ||
		    code->jump_targets[offset / 8] >> offset % 8 & 1)
			return true;
	}
	return false;
}
