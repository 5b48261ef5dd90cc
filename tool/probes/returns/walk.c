/*
 * A breakpoint inside an instruction or on data changes what the program computes. So only those
 * bytes are decoded that control is seen to reach. A whole body is taken for code only where a
 * compiler's tables lead into it: landing pads, the cases of a switch, Go's recovery code.
 */
#include "probes/returns/walk.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/returns/decode/jump_targets.h"
#include "probes/returns/decode/values.h"
#include "probes/returns/linking/glibc.h"
#include "probes/returns/places.h"

#define MAX_INSTRUCTIONS (4 << 20)
#define MAX_TABLE_ENTRIES 0x10000

struct walk {
	struct linkage *linkage;
	struct body home;
	u64 start, entry;
	bool stays_in_file;

	u64 skipped_from, skipped_to; /* a probe that is to move from the one to the other */
	bool is_joined;		      /* another path comes in on its way */

	place_list pending;
	struct table sizes;   /* of the instructions that have been reached, by place_key() */
	struct table listed;  /* the bodies that have been taken whole */
	instruction_list run; /* the instructions that lead straight to the current one */
	mark_list *marks;
	struct error *err; /* the first one */
	bool failed;
};

static void walk_free(struct walk *walk)
{
	vec_free(&walk->pending);
	table_free(&walk->sizes, NULL);
	table_free(&walk->listed, NULL);
	vec_free(&walk->run);
}

static u64 place_key(struct place place)
{
	return (u64)place.module->fd << 44 ^ place.address;
}

static u8 reached_size(const struct walk *walk, struct place place)
{
	return (uintptr_t)table_get(&walk->sizes, place_key(place));
}

static void give_up(struct walk *walk, struct place place, const char *why)
{
	const struct elf_code *code = &place.module->code;
	const struct user_function *symbol = elf_code_symbol(code, place.address);
	AUTO_FREE char *reason = NULL;
	AUTO_FREE char *source = NULL;

	if (walk->failed)
		return;
	walk->failed = true;
	reason = xstrdup(why); /* it may be the error's own message */
	source = symbol ? user_function_source_name(symbol->name, false) : NULL;
	if (symbol)
		fail(walk->err, "%s, at %s+%#llx", reason, source ?: symbol->name,
		     place.address - symbol->address);
	else
		fail(walk->err, "%s, at %#llx in %s", reason, place.address, code->functions->path);
}

static void mark(struct walk *walk, struct module *module, u64 address, enum mark_kind kind)
{
	vec_push(walk->marks, (struct mark){ .place = { module, address }, .kind = kind });
}

static bool is_go(const struct elf_code *code, u64 address)
{
	const struct user_function *symbol = elf_code_symbol(code, address);

	return symbol && (symbol->flags & (FUNCTION_GO | FUNCTION_GO_ASSEMBLY)) == FUNCTION_GO;
}

/* A loop that passes the entry's breakpoint again must not count as another call. */
static void mark_if_loop(struct walk *walk, struct module *module, const struct instruction *jump,
			 struct place target)
{
	const struct body body = elf_code_body(&module->code, jump->address);
	const bool is_own =
		module == &walk->linkage->probed &&
		(body.start == walk->home.start || elf_code_is_cold(&module->code, &body));

	if (target.module != &walk->linkage->probed || target.address < walk->start ||
	    target.address > walk->entry)
		return;
	if (is_own && target.address != walk->entry &&
	    elf_code_symbol(&module->code, walk->start) &&
	    elf_code_symbol(&module->code, walk->start)->flags & FUNCTION_GO)
		return;
	if (jump->is_unprobeable)
		give_up(walk, (struct place){ module, jump->address },
			"it loops to its start by a jump that cannot take a uprobe");
	mark(walk, module, jump->address, is_own ? MARK_LOOP : MARK_CYCLE);
	if (jump->flow == FLOW_BRANCH)
		mark(walk, module, place_entry(&module->code, instruction_end(jump)),
		     MARK_LOOP_EXIT);
}

static void follow(struct walk *walk, struct module *module, const struct instruction *jump,
		   struct place target)
{
	mark_if_loop(walk, module, jump, target);
	vec_push(&walk->pending, target);
}

/* Takes all of a body for code. NULL if it may not be. */
static const instruction_list *take_whole(struct walk *walk, struct module *module,
					  const struct body *body)
{
	const instruction_list *listing = elf_code_listing(&module->code, body);
	const struct place start = { module, body->start };

	if (!listing) {
		give_up(walk, start, "its code cannot be told from its data");
		return NULL;
	}
	if (table_put(&walk->listed, place_key(start), module))
		return listing;
	/* What comes after a call may be padding, but that leads nowhere. */
	for (size_t i = listing->count; i--;)
		if (!i || (listing->items[i - 1].flow != FLOW_NEXT &&
			   listing->items[i - 1].flow != FLOW_BRANCH))
			vec_push(&walk->pending,
				 (struct place){ module, listing->items[i].address });
	return listing;
}

/* 32-bit code that is position-independent counts from its GOT, which is in some register. */
static void assume_got(struct module *module, const struct body *body, struct known_value *table)
{
	const u64 got = module->code.got;

	if (!got || (s32)table->memory >= 0 || table->constant)
		return;
	table->memory = (u32)(table->memory + got);
	/* The entries do so too, unless they are the addresses of labels. */
	if (!body_holds(body, module_pointer(module, table->memory)))
		table->constant = got;
}

static u64 table_target(struct module *module, const struct known_value *table, u32 index)
{
	const u64 slot = table->memory + (u64)index * table->size;
	const u32 spare_bits = 64 - 8 * table->size;
	u64 entry;

	if (!elf_code_is_constant(&module->code, slot))
		return 0;
	if (table->size == elf_code_word_size(&module->code) && !table->constant)
		return module_pointer(module, slot);
	if (!elf_code_read(&module->code, slot, table->size, &entry))
		return 0;
	if (table->is_signed)
		entry = (s64)(entry << spare_bits) >> spare_bits;
	return table->constant + (entry << table->shift);
}

/*
 * The end of a table is not marked. Entries count while they lead to an instruction of this
 * function; to one of another, only within the range that was checked. Returns whether it is known
 * to be whole: a switch, or a table of functions with such a check.
 */
static bool follow_table(struct walk *walk, struct module *module, const struct body *body,
			 const struct instruction *jump, const struct known_value *table, u32 cases)
{
	struct elf_code *code = &module->code;
	bool is_switch = false;
	u32 count = 0;

	for (; count < MAX_TABLE_ENTRIES; count++) {
		const u64 target = table_target(module, table, count);
		const struct body there = elf_code_body(code, target);
		const bool is_own = body_holds(body, target) || elf_code_is_cold(code, &there);

		/* A case that cannot happen may be given the address of the function's end. */
		if (target == body->end && count < cases && !is_own && there.start != target)
			continue;
		if ((!is_own && count >= cases) ||
		    !listing_find(elf_code_listing(code, &there), target))
			break;
		is_switch |= is_own;
		if (count < cases)
			follow(walk, module, jump, (struct place){ module, target });
		else
			vec_push(&walk->pending, (struct place){ module, target });
	}
	return is_switch || (cases && count >= cases);
}

static void follow_slot(struct walk *walk, struct module *module, const struct instruction *jump,
			u64 slot)
{
	place_list targets = {};
	struct error why;

	if (walk->stays_in_file)
		return;
	if (linkage_resolve(walk->linkage, module, slot, &targets, &why))
		give_up(walk, (struct place){ module, jump->address }, why.message);
	vec_for_each(target, &targets)
		follow(walk, module, jump, *target);
	vec_free(&targets);
}

static bool follow_member(struct walk *walk, struct module *module, const struct body *body,
			  const struct instruction *jump, u64 offset)
{
	place_list targets = {};
	const bool is_known =
		!walk->stays_in_file && glibc_member_targets(module, body, offset, &targets);

	vec_for_each(target, &targets)
		follow(walk, module, jump, *target);
	vec_free(&targets);
	return is_known;
}

static void follow_indirect(struct walk *walk, struct module *module, const struct body *body)
{
	struct elf_code *code = &module->code;
	const struct instruction *jump = vec_last(&walk->run);
	const struct place place = { module, jump->address };
	struct known_value value = value_of(jump, walk->run.items);
	const instruction_list *listing;
	bool stays_inside;

	if (value.kind == VALUE_SLOT) {
		follow_slot(walk, module, jump, value.memory);
		return;
	}
	listing = elf_code_listing(code, body);
	jump = listing_find(listing, place.address);
	if (!jump) {
		give_up(walk, place, "it makes a computed jump, in code of unknown extent");
		return;
	}
	value = value_of(jump, listing->items);
	stays_inside =
		elf_code_has_frame(code, place.address) && !follows_epilogue(jump, listing->items);
	if (value.kind == VALUE_ENTRY) {
		assume_got(module, body, &value);
		if (body_holds(body, value.memory)) {
			give_up(walk, place, "it has a jump table in the middle of its code");
			return;
		}
		stays_inside |= follow_table(walk, module, body, jump, &value,
					     cases_before(jump, listing->items));
	} else if (value.kind == VALUE_UNKNOWN) {
		/* Hand-written code adds a multiple of a block's size to a label. */
		stays_inside |= body_holds(body, value.constant);
	}
	if (stays_inside)
		take_whole(walk, module, body);
	else if (value.kind != VALUE_MEMBER ||
		 !follow_member(walk, module, body, jump, value.memory))
		give_up(walk, place, "it ends by jumping through a function pointer");
}

/* Returns whether the next instruction is code that the call comes back to. */
static bool follow_call(struct walk *walk, struct module *module, const struct body *body,
			const struct instruction *call)
{
	const struct user_function *callee = elf_code_symbol(&module->code, call->target);
	const u64 next = instruction_end(call);

	/* Assembly does this to learn the address of the data that follows. */
	if (call->target > next && body_holds(body, call->target) && !body->is_guess &&
	    (!callee || callee->address != call->target)) {
		give_up(walk, (struct place){ module, call->address }, "it calls a part of itself");
		return false;
	}
	return next < body->end;
}

/* Returns whether control goes on to the next instruction. */
static bool step(struct walk *walk, struct module *module, const struct body *body)
{
	const struct instruction *instruction = vec_last(&walk->run);

	switch (instruction->flow) {
	case FLOW_CALL:
		return follow_call(walk, module, body, instruction);
	case FLOW_JUMP:
	case FLOW_BRANCH:
		if (instruction->target)
			follow(walk, module, instruction,
			       (struct place){ module, instruction->target });
		else
			follow_indirect(walk, module, body);
		return instruction->flow == FLOW_BRANCH;
	case FLOW_RETURN:
		if (instruction->is_unprobeable)
			give_up(walk, (struct place){ module, instruction->address },
				"the kernel cannot probe its return instruction");
		mark(walk, module, instruction->address, MARK_RETURN);
		vec_last(walk->marks)->popped = (s16)instruction->popped;
		return false;
	default:
		return instruction->flow == FLOW_NEXT;
	}
}

static void walk_run(struct walk *walk, struct place place)
{
	struct module *module = place.module;
	struct elf_code *code = &module->code;
	const struct body body = elf_code_body(code, place.address);
	const struct user_function *symbol = elf_code_symbol(code, place.address);
	struct instruction instruction;

	walk->is_joined |= module == &walk->linkage->probed && place.address > walk->skipped_from &&
			   place.address <= walk->skipped_to;
	if (reached_size(walk, place))
		return;
	if (module == &walk->linkage->probed && place.address != walk->start && symbol &&
	    symbol->address == place.address)
		mark(walk, module, place.address, MARK_TAIL_CALL);
	if (body.has_landing_pads || is_go(code, place.address))
		take_whole(walk, module, &body);
	for (walk->run.count = 0; !reached_size(walk, place); place.address += instruction.size) {
		if (!body_holds(&body, place.address)) {
			/* Assembly may run on into the next function, but padding does not. */
			if (!table_get(&walk->listed,
				       place_key((struct place){ module, body.start })))
				vec_push(&walk->pending, place);
			return;
		}
		if (walk->sizes.count == MAX_INSTRUCTIONS ||
		    !elf_code_decode(code, place.address, &instruction)) {
			give_up(walk, place, "its code cannot be decoded");
			return;
		}
		table_put(&walk->sizes, place_key(place), (void *)(uintptr_t)instruction.size);
		vec_push(&walk->run, instruction);
		if (!step(walk, module, &body))
			return;
	}
}

/* Whether another path takes the bytes at this place for a part of a longer instruction. */
static bool is_overlapped(const struct walk *walk, struct place place)
{
	for (u32 back = 1; back < LONGEST_INSTRUCTION; back++)
		if (reached_size(walk, (struct place){ place.module, place.address - back }) > back)
			return true;
	return false;
}

static void walk_from(struct walk *walk)
{
	struct module *probed = &walk->linkage->probed;
	size_t kept = 0;

	walk->home = elf_code_body(&probed->code, walk->start);
	walk->entry = place_entry(&probed->code, walk->start);
	vec_push(&walk->pending, (struct place){ probed, walk->start });
	while (walk->pending.count)
		walk_run(walk, walk->pending.items[--walk->pending.count]);
	vec_for_each(found, walk->marks) {
		if (is_overlapped(walk, found->place))
			give_up(walk, found->place, "two of its instructions overlap");
		else
			walk->marks->items[kept++] = *found;
	}
	walk->marks->count = kept;
}

int walk_function(struct linkage *linkage, u64 start, mark_list *marks, struct error *err)
{
	AUTO(walk_free)
	struct walk walk = { .linkage = linkage, .start = start, .marks = marks, .err = err };

	walk_from(&walk);
	return walk.failed ? -1 : 0;
}

bool marks_have(const mark_list *marks, enum mark_kind kind)
{
	vec_for_each(found, marks)
		if (found->kind == kind)
			return true;
	return false;
}

bool walk_finds_loop(struct linkage *linkage, u64 start)
{
	struct elf_code *code = &linkage->probed.code;
	mark_list marks = {};
	AUTO(walk_free)
	struct walk walk = { .linkage = linkage,
			     .start = start,
			     .stays_in_file = true,
			     .marks = &marks,
			     .failed = true /* so no error is written */ };
	bool loops;

	if (!may_be_jumped_to(code, start, place_entry(code, start)))
		return false;
	walk_from(&walk);
	loops = marks_have(&marks, MARK_LOOP);
	vec_free(&marks);
	return loops;
}

int walk_check_boundary(struct linkage *linkage, u64 start, u64 address, struct error *err)
{
	const struct place place = { &linkage->probed, address };
	mark_list marks = {};
	AUTO(walk_free)
	struct walk walk = { .linkage = linkage,
			     .start = start,
			     .stays_in_file = true,
			     .skipped_from = address,
			     .skipped_to = place_entry(&linkage->probed.code, address),
			     .marks = &marks,
			     .failed = true };
	u64 before = address;

	walk_from(&walk);
	vec_free(&marks);
	if (reached_size(&walk, place) && !is_overlapped(&walk, place)) {
		if (!walk.is_joined)
			return 0;
		fail(err,
		     "the kernel cannot run its instruction from a uprobe, and other paths lead "
		     "to the next");
		return error_hint(err, "to count those too, probe offset %#llx",
				  walk.skipped_to - start);
	}
	if (!is_overlapped(&walk, place)) {
		fail(err, "it is not known to be code: no jump of the function leads there");
		err->code = ENODATA;
		return -1;
	}
	while (!reached_size(&walk, (struct place){ place.module, --before }))
		;
	fail(err, "it lies inside an instruction");
	return error_hint(err, "that starts at offset %#llx, and the next at %#llx", before - start,
			  before - start +
				  reached_size(&walk, (struct place){ place.module, before }));
}
