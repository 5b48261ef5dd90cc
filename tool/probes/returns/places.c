#include "probes/returns/places.h"

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"

#define GO_STACK_CHECK_LENGTH 8 /* in instructions */
#define GO_GROWTH_LENGTH 80	/* with its saving of all the argument registers */
#define LONGEST_PROLOGUE 24
#define DEEPEST_PROLOGUE 2048 /* bytes; a larger frame may well touch a new page */
#define SCAN_BLOCK (1 << 20)
#define LONGEST_JUMP 6

/* Go's code for a stack that is too small: it calls morestack, and starts the function again. */
static bool grows_stack(struct elf_code *code, u64 address, u64 start)
{
	struct instruction instruction;
	u32 calls = 0;

	for (u32 i = 0; i < GO_GROWTH_LENGTH && elf_code_decode(code, address, &instruction); i++) {
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL)
			return calls == 1 && instruction.target == start;
		calls += instruction.flow == FLOW_CALL;
		address += instruction.size;
	}
	return false;
}

static u64 skip_stack_check(struct elf_code *code, u64 start)
{
	struct instruction instruction;
	u64 entry = start, at = start;

	for (u32 i = 0; i < GO_STACK_CHECK_LENGTH && elf_code_decode(code, at, &instruction); i++) {
		at += instruction.size;
		if (instruction.flow == FLOW_BRANCH && grows_stack(code, instruction.target, start))
			entry = at;
		else if (instruction.flow != FLOW_NEXT)
			break;
	}
	return entry;
}

u64 place_entry(struct elf_code *code, u64 address)
{
	const struct user_function *symbol = elf_code_symbol(code, address);
	struct instruction instruction;

	if (symbol && symbol->flags & FUNCTION_GO && symbol->address == address)
		address = skip_stack_check(code, address);
	while (elf_code_decode(code, address, &instruction) && instruction.is_vector)
		address += instruction.size;
	return address;
}

/* Where these bytes would jump to if they were an x86 jump, or 0. */
static u64 possible_target(const u8 *bytes, u64 address)
{
	if (bytes[0] == 0xe9)
		return address + 5 + (s32)load_u32(bytes + 1);
	if (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80)
		return address + 6 + (s32)load_u32(bytes + 2);
	if (bytes[0] == 0xeb || (bytes[0] & 0xf0) == 0x70)
		return address + 2 + (s8)bytes[1];
	return 0;
}

/* Not only loops do: glibc's mempcpy() jumps to the second instruction of memmove(). */
static bool anything_jumps_into(const struct elf_code *code, u64 first, u64 last)
{
	AUTO_FREE u8 *block = xcalloc(SCAN_BLOCK + LONGEST_JUMP, 1);

	vec_for_each(segment, &code->segments) {
		for (u64 at = 0; segment->p_flags & PF_X && at < segment->p_filesz;
		     at += SCAN_BLOCK) {
			const u64 size = MIN(segment->p_filesz - at, SCAN_BLOCK);

			if (pread(code->functions->file.fd, block, size + LONGEST_JUMP,
				  (off_t)(segment->p_offset + at)) < (ssize_t)size)
				return true;
			for (u64 i = 0; i < size; i++)
				if (possible_target(block + i, segment->p_vaddr + at + i) - first <=
				    last - first)
					return true;
		}
	}
	return false;
}

u64 place_cheap_entry(struct elf_code *code, u64 entry, u16 *depth)
{
	const struct body body = elf_code_body(code, entry);
	struct instruction instruction = {};
	u64 at = entry, grown = 0;

	*depth = 0;
	for (u32 i = 0; elf_code_decode(code, at, &instruction) && instruction.is_brief &&
			instruction.stack_growth >= 0 && i < LONGEST_PROLOGUE;
	     i++) {
		at += instruction.size;
		grown += instruction.stack_growth;
	}
	/* A function that gets as far as its return needs only the one breakpoint. */
	if (at == entry || !body_holds(&body, at) || grown > DEEPEST_PROLOGUE ||
	    instruction.is_unprobeable ||
	    (!instruction.is_emulated && instruction.flow != FLOW_RETURN) ||
	    anything_jumps_into(code, entry + 1, at))
		return entry;
	*depth = grown;
	return at;
}

/* gcc compares with the canary itself, and clang loads it first. If they differ, the program ends.
 */
static bool is_canary_check(const struct instruction *jump, const instruction_list *listing)
{
	const struct instruction *failure = listing_find(listing, jump->target);

	return jump->flow == FLOW_BRANCH && !jump->is_unprobeable && jump - listing->items >= 2 &&
	       (jump[-1].reads_canary || (jump[-2].reads_canary && jump[-1].is_brief)) && failure &&
	       failure->flow == FLOW_CALL;
}

u64 place_cheap_exit(struct elf_code *code, u64 address, bool needs_result, u16 *depth)
{
	const struct body body = elf_code_body(code, address);
	const instruction_list *listing = elf_code_listing(code, &body);
	const struct instruction *at = listing_find(listing, address);
	s64 released = 0;

	*depth = 0;
	if (!at || at == listing->items)
		return address;
	for (at--; at > listing->items && at->is_brief && !(needs_result && at->changes_result);
	     at--)
		released -= at->stack_growth;
	if (!is_canary_check(at, listing) || released < 0 || released > INT16_MAX ||
	    anything_jumps_into(code, instruction_end(at), address))
		return address;
	*depth = released;
	return at->address;
}
