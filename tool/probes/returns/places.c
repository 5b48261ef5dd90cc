#include "probes/returns/places.h"

#include "probes/returns/decode/jump_targets.h"

#define GO_STACK_CHECK_LENGTH 8 /* in instructions */
#define GO_GROWTH_LENGTH 80	/* with its saving of all the argument registers */
#define LONGEST_PROLOGUE 24
#define DEEPEST_PROLOGUE 2048 /* bytes; a larger frame may well touch a new page */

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
	while (elf_code_decode(code, address, &instruction) && instruction.is_skippable)
		address += instruction.size;
	return address;
}

/* Before Linux 7.2 an emulated call leaves out the shadow stack, and its return then faults. */
static bool is_safely_emulated(const struct elf_code *code, const struct instruction *instruction)
{
	return instruction->is_emulated && !instruction->is_unprobeable &&
	       !(instruction->flow == FLOW_CALL && code->allows_shadow_stack);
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
	if (at == entry || !body_holds(&body, at) || grown > DEEPEST_PROLOGUE ||
	    !is_safely_emulated(code, &instruction) || may_be_jumped_to(code, entry + 1, at))
		return entry;
	*depth = grown;
	return at;
}

/* gcc compares with the canary itself, and clang loads it first. A mismatch ends the program. */
static bool is_canary_check(const struct instruction *jump, const instruction_list *listing)
{
	const struct instruction *failure = listing_find(listing, jump->target);

	return jump->flow == FLOW_BRANCH && !jump->is_unprobeable && jump - listing->items >= 2 &&
	       (jump[-1].reads_canary || (jump[-2].reads_canary && jump[-1].is_brief_in_frame)) &&
	       failure && failure->flow == FLOW_CALL;
}

struct exit_place place_cheap_exit(struct elf_code *code, u64 address, bool needs_result)
{
	const struct body body = elf_code_body(code, address);
	const instruction_list *listing = elf_code_listing(code, &body);
	const struct instruction *at = listing_find(listing, address);
	bool in_frame = false;
	s64 released = 0;

	if (!at || at == listing->items)
		return (struct exit_place){ .address = address };
	for (at--; at > listing->items && !(needs_result && at->changes_result); at--) {
		if (in_frame ? !at->is_brief_in_frame : !at->is_brief && !at->unwinds_frame)
			break;
		released -= at->stack_growth;
		in_frame |= at->unwinds_frame;
	}
	if (!is_canary_check(at, listing) || released < 0 || released > INT16_MAX ||
	    may_be_jumped_to(code, instruction_end(at), address))
		return (struct exit_place){ .address = address };
	return (struct exit_place){ at->address, released, in_frame };
}
