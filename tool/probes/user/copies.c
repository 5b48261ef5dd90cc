#include "probes/user/copies.h"

#include "base/alloc.h"
#include "base/containers/intern.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "probes/returns/decode/jump_bytes.h"
#include "symbols/elf/symbols.h"

#define SCANNED_CODE_MAX (1 << 20)

typedef VEC(u64) address_list;

bool clone_changes_arguments(const char *symbol)
{
	static const char *const suffixes[] = { ".constprop.", ".isra.",   ".part.",
						".clone.",     ".argprom", ".specialized." };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (strstr(symbol, suffixes[i]))
			return true;
	return false;
}

bool is_split_part(const struct user_function *function)
{
	return !(function->flags & FUNCTION_GO) && strstr(function->name, ".part.");
}

/* In a::b<c>::b<d>, the last two names are compared without their template arguments. */
bool is_structor(const char *symbol)
{
	AUTO_FREE char *name =
		starts_with(symbol, "_ZN") ? user_function_source_name(symbol, false) : NULL;
	const char *previous = NULL, *last = name;
	int depth = 0;

	for (const char *at = name; at && *at; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!depth && starts_with(at, "::")) {
			previous = last;
			last = at + strlen("::");
		}
	}
	return previous && (*last == '~' || (strcspn(previous, ":<[") == strcspn(last, "<[") &&
					     !strncmp(previous, last, strcspn(last, "<["))));
}

/*
 * The targets of direct calls and jumps. On x86 any byte may pass for an opcode, but we only ask
 * about one address, which a false one will hardly hit.
 */
static void find_targets(const struct user_functions *functions, u64 start, u64 size,
			 bool conditional, address_list *targets)
{
	const u64 offset = user_code_offset(&functions->file, start);
	AUTO_FREE u8 *code = xcalloc(MIN(size, SCANNED_CODE_MAX) + LONGEST_JUMP, 1);
	const ssize_t got = offset ? pread(functions->file.fd, code, MIN(size, SCANNED_CODE_MAX),
					   (off_t)offset) :
				     0;

	for (ssize_t at = 0; at < got; at++) {
		const struct jump jump = jump_at(functions->file.header.e_machine, code, at);

		if (jump.kind && (conditional || jump.kind != JUMP_CONDITIONAL))
			vec_push(targets, start + at + jump.distance);
	}
}

bool code_may_jump_to(const struct user_functions *functions, u64 start, u64 end, u64 target)
{
	address_list targets = {};
	bool found = false;

	find_targets(functions, start, end - start, true, &targets);
	vec_for_each(each, &targets)
		found |= *each == target;
	vec_free(&targets);
	return found;
}

struct selection {
	const struct user_functions *functions;
	struct symbol_table plt;
	bool has_plt;
};

/* A library calls its own exported functions through its PLT. */
static bool is_plt_entry_for(struct selection *selection, u64 address, const char *symbol)
{
	AUTO_FREE char *source = user_function_source_name(symbol, false);
	AUTO_FREE char *wanted = xasprintf("%s@plt", source ?: symbol);
	struct symbol *entry;

	if (!selection->has_plt)
		elf_add_plt(&selection->plt, &selection->functions->file);
	selection->has_plt = true;
	entry = symbol_table_find(&selection->plt, address);
	return entry && entry->start == address &&
	       !strcmp(symbol_name(&selection->plt, entry), wanted);
}

static bool calls(struct selection *selection, const struct user_function *caller,
		  const struct user_function *callee)
{
	address_list targets = {};
	bool found = false;

	find_targets(selection->functions, caller->address, caller->size, false, &targets);
	vec_for_each(target, &targets)
		found |= *target == callee->address ||
			 (!(callee->flags & FUNCTION_GO) &&
			  is_plt_entry_for(selection, *target, callee->name));
	vec_free(&targets);
	return found;
}

/* The deleting variant (D0) may call the complete one (C1, D1), and that the base one (C2, D2). */
static bool is_outer_variant(const char *outer, const char *inner)
{
	while (*outer && *outer == *inner)
		outer++, inner++;
	return *outer >= '0' && *outer < *inner && *inner <= '4' && strchr("CD", outer[-1]);
}

static bool is_repeat(struct selection *selection, const struct user_function *function,
		      const struct user_function *sibling)
{
	if (function->offset == sibling->offset)
		return false;
	if (function->flags & FUNCTION_GO)
		return !(function->flags & FUNCTION_GO_ASSEMBLY) &&
		       calls(selection, function, sibling);
	if (is_split_part(function))
		return !is_split_part(sibling);
	return is_structor(function->name) && is_outer_variant(function->name, sibling->name) &&
	       calls(selection, function, sibling);
}

/* What all copies of a function have in common. */
static char *family_of(const struct user_function *function)
{
	char *stem = xstrndup(function->name, user_function_stem_length(function));
	char *source = is_structor(stem) ? user_function_source_name(stem, true) : NULL;

	if (source)
		free(stem);
	return source ?: stem;
}

void copies_drop_repeats(const struct user_functions *functions, user_function_refs *found)
{
	struct selection selection = { .functions = functions };
	AUTO(intern_free)
	struct intern families = {}; /* the value is 1 + the last member's index */
	AUTO_FREE struct interned **family = xcalloc(found->count + 1, sizeof(void *));
	AUTO_FREE size_t *previous = xcalloc(found->count + 1, sizeof(*previous));
	user_function_refs kept = {};

	for (size_t i = 0; i < found->count; i++) {
		AUTO_FREE char *name = family_of(found->items[i]);

		family[i] = intern_bytes(&families, name, strlen(name));
		previous[i] = family[i]->value;
		family[i]->value = i + 1;
	}
	for (size_t i = 0; i < found->count; i++) {
		size_t sibling = family[i]->value;

		while (sibling &&
		       !is_repeat(&selection, found->items[i], found->items[sibling - 1]))
			sibling = previous[sibling - 1];
		if (!sibling)
			vec_push(&kept, found->items[i]);
	}
	symbol_table_free(&selection.plt);
	vec_free(found);
	*found = kept;
}

/* Libraries give a function several names: malloc, __libc_malloc, __GI___libc_malloc. */
static char *bare_name(const struct user_function *function)
{
	static const char *const prefixes[] = { "_", "GI_", "libc_", "IO_", "new_" };
	char *family = family_of(function);
	const char *name = family;

	for (size_t i = 0; !starts_with(family, "_Z") && i < ARRAY_SIZE(prefixes); i++) {
		if (starts_with(name, prefixes[i])) {
			name += strlen(prefixes[i]);
			i = -1;
		}
	}
	return memmove(family, name, strlen(name) + 1);
}

static bool is_listed(const user_function_refs *found, const struct user_function *function)
{
	vec_for_each(item, found)
		if (*item == function)
			return true;
	return false;
}

const struct user_function *copies_find_folded(const struct user_functions *functions,
					       const user_function_refs *found,
					       const struct user_function *function)
{
	AUTO_FREE char *ours = bare_name(function);
	const struct user_function *other = function;

	while (other > functions->all.items && other[-1].offset == function->offset)
		other--;
	for (; other <= vec_last(&functions->all) && other->offset == function->offset; other++) {
		AUTO_FREE char *theirs = bare_name(other);

		if (!is_listed(found, other) && !strstr(ours, theirs) && !strstr(theirs, ours))
			return other;
	}
	return NULL;
}
