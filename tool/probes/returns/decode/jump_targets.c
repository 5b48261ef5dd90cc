#include "probes/returns/decode/jump_targets.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"

#define BLOCK_SIZE (1 << 20)
#define LONGEST_JUMP 6

/* These tell how far the bytes would jump if they were an instruction, or return false. */
static bool x86_distance(const u8 *bytes, s64 *distance)
{
	if (bytes[0] == 0xe9)
		*distance = 5 + (s64)(s32)load_u32(bytes + 1);
	else if (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80)
		*distance = 6 + (s64)(s32)load_u32(bytes + 2);
	else if (bytes[0] == 0xeb || (bytes[0] & 0xf0) == 0x70 || (bytes[0] & 0xfc) == 0xe0)
		*distance = 2 + (s8)bytes[1];
	else
		return false;
	return true;
}

static s64 signed_field(u32 word, u32 lowest, u32 bits)
{
	return (s32)(word << (32 - lowest - bits)) >> (32 - bits);
}

static bool arm64_distance(const u8 *bytes, s64 *distance)
{
	const u32 word = load_u32(bytes);

	if ((word & 0xfc000000) == 0x14000000) /* b */
		*distance = 4 * signed_field(word, 0, 26);
	else if ((word & 0xff000000) == 0x54000000 ||
		 (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
		*distance = 4 * signed_field(word, 5, 19);
	else if ((word & 0x7e000000) == 0x36000000) /* tbz */
		*distance = 4 * signed_field(word, 5, 14);
	else
		return false;
	return true;
}

/* A jump stays within its segment, so its distance is the same in the file. */
static void scan_segment(struct elf_code *code, const GElf_Phdr *segment)
{
	const bool is_arm64 = code->decoder.machine == EM_AARCH64;
	AUTO_FREE u8 *block = xcalloc(BLOCK_SIZE + LONGEST_JUMP, 1);

	for (u64 done = 0; done < segment->p_filesz; done += BLOCK_SIZE) {
		const u64 start = segment->p_offset + done;
		const u64 wanted = MIN(segment->p_filesz - done, BLOCK_SIZE);
		const ssize_t size =
			pread(code->functions->file.fd, block, wanted + LONGEST_JUMP, (off_t)start);
		s64 distance;

		if (size <= 0)
			return;
		for (u64 i = 0; i < MIN((u64)size, wanted); i += is_arm64 ? 4 : 1) {
			u64 target;

			if (is_arm64 ? !arm64_distance(block + i, &distance) :
				       !x86_distance(block + i, &distance))
				continue;
			target = start + i + distance;
			if (target < code->jump_targets_end)
				code->jump_targets[target / 8] |= 1 << target % 8;
		}
	}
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
	vec_for_each(segment, &code->segments)
		if (segment->p_flags & PF_X)
			scan_segment(code, segment);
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
