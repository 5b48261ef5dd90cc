#include "probes/arguments/layout.h"

#include "base/guard.h"
#include "base/text/lines.h"
#include "base/text/text.h"
#include "probes/arguments/conventions.h"
#include "probes/dwarf/places.h"
#include "probes/user/copies.h"

#define DW_CC_LLVM_WIN64 0xc1
#define DW_CC_LLVM_SYSTEM_V 0xc2

static u32 pointer_size(u16 machine)
{
	return machine == EM_386 ? sizeof(u32) : sizeof(u64);
}

/* Where DWARF has a word, with the size and sign that the convention gave it. */
static struct location recorded_place(const struct layout *layout, const struct word *word,
				      const struct entry_point *entry)
{
	const parameter_list *parameters = &layout->signature.parameters;
	struct parameter *parameter;
	struct location place;
	u32 piece_size;

	if (word->parameter >= parameters->count)
		return (struct location){};
	parameter = &parameters->items[word->parameter];
	if (!parameter->concrete.addr)
		return (struct location){};
	place = parameter_place(&parameter->concrete, word->offset, entry, &piece_size);
	if (word->is_address && place.kind == LOCATION_MEMORY)
		place.kind = LOCATION_VALUE;
	else if (word->is_address && place.kind && !parameter->shape.is_nontrivial &&
		 !parameter->shape.is_incomplete)
		return (struct location){};
	if (!place.kind || piece_size < word->location.size)
		return (struct location){};
	place.size = word->location.size;
	place.flags |= word->location.flags & LOCATION_SIGNED;
	return place;
}

/* Unoptimised code under Microsoft's convention saves its registers in the caller's frame. */
static bool is_home_slot(const struct location *place, const struct location *expected)
{
	static const u8 registers[] = { X86_CX, X86_DX, X86_R8, X86_R9 };

	for (u32 i = 0; i < ARRAY_SIZE(registers); i++)
		if (expected->base == registers[i] && place->base == X86_SP)
			return place->offset == stack_arguments(EM_X86_64, i * sizeof(u64)).offset;
	return false;
}

/* How many words DWARF has where the convention puts them, or -1 if one is elsewhere. */
static int confirmations(const struct layout *layout, enum convention convention,
			 const struct entry_point *entry)
{
	int count = 0;

	for (u32 i = 0; i < layout->arguments.count; i++) {
		const struct word *word = &layout->arguments.items[i];
		const struct location place = recorded_place(layout, word, entry);

		/* A constant says nothing of the convention, nor does a copy not yet made. */
		if (!place.base || place.base == NATIVE_IP || !word->location.kind ||
		    (word->is_address && (place.offset || place.base == X86_SP) &&
		     place.base != word->location.base))
			continue;
		if (!location_equals(&place, &word->location) &&
		    !(word->is_address && place.offset == word->location.offset &&
		      place.base == word->location.base) &&
		    !(convention == CONVENTION_MICROSOFT && is_home_slot(&place, &word->location)))
			return -1;
		count++;
	}
	return count;
}

static bool try_convention(struct layout *layout, enum convention convention, bool result_pointer,
			   const struct entry_point *entry, int confirmations_needed)
{
	convention_place_arguments(convention, entry->machine, &layout->signature, result_pointer,
				   &layout->arguments);
	convention_place_results(convention, entry->machine, &layout->signature, result_pointer,
				 &layout->results);
	return confirmations(layout, convention, entry) >= confirmations_needed;
}

/* With `all`, even where the convention claims to know. */
static void use_recorded_places(struct layout *layout, const struct entry_point *entry, bool all)
{
	for (u32 i = 0; i < layout->arguments.count; i++) {
		struct word *word = &layout->arguments.items[i];

		if (all || !word->location.kind)
			word->location = recorded_place(layout, word, entry);
	}
}

static enum convention usual_convention(const struct signature *signature, const char *symbol)
{
	if (signature->convention == DW_CC_LLVM_WIN64)
		return CONVENTION_MICROSOFT;
	/* An extern "C" function of Rust mostly has its plain name too. */
	if (signature->language == LANGUAGE_RUST &&
	    (starts_with(symbol, "_ZN") || starts_with(symbol, "_R")))
		return CONVENTION_RUST;
	return CONVENTION_C;
}

/* LLVM marks the functions whose parameters it has changed as not to be called. */
static bool follows_a_convention(const struct signature *signature)
{
	return !signature->convention || signature->convention == DW_CC_normal ||
	       signature->convention == DW_CC_LLVM_WIN64 ||
	       signature->convention == DW_CC_LLVM_SYSTEM_V;
}

/* gcc records neither ms_abi nor regparm, and we can mistake how a class is returned. */
static void place_by_signature(struct layout *layout, const struct user_function *function,
			       const struct entry_point *entry)
{
	const struct signature *signature = &layout->signature;
	const enum convention usual = usual_convention(signature, function->name);
	const bool result_pointer = has_result_pointer(usual, entry->machine, signature);
	const bool may_flip = signature->results.count && signature->language != LANGUAGE_C &&
			      signature->results.items->shape.is_aggregate;

	if (follows_a_convention(signature) && !clone_changes_arguments(function->name) &&
	    (try_convention(layout, usual, result_pointer, entry, 0) ||
	     (may_flip && try_convention(layout, usual, !result_pointer, entry, 1)) ||
	     (entry->machine == EM_X86_64 && usual == CONVENTION_C &&
	      try_convention(layout, CONVENTION_MICROSOFT,
			     has_result_pointer(CONVENTION_MICROSOFT, entry->machine, signature),
			     entry, 1)))) {
		use_recorded_places(layout, entry, false);
		return;
	}
	try_convention(layout, usual, result_pointer, entry, 0);
	use_recorded_places(layout, entry, true);
}

static void forget_places(struct words *words)
{
	for (u32 i = 0; i < words->count; i++)
		words->items[i].location = (struct location){};
}

static void place_without_signature(struct layout *layout, enum convention convention, u16 machine)
{
	layout_free(layout);
	layout->has_signature = false;
	convention_place_arguments(convention, machine, NULL, false, &layout->arguments);
	convention_place_results(convention, machine, NULL, false, &layout->results);
}

/* Only the runtime and its close kin may write assembly for the register convention. */
static bool may_be_register_assembly(const char *name)
{
	return starts_with(name, "runtime") || starts_with(name, "internal/") ||
	       starts_with(name, "reflect.") || !strchr(name, '.');
}

static bool is_generic_go(const char *name)
{
	return (strstr(name, "[go.shape.") || strstr(name, "[...]")) &&
	       !strstr(strrchr(name, ']') ?: name, ".func");
}

/* Assembly has no parameters in DWARF, and generic code often lacks its dictionary there. */
static bool has_whole_go_signature(const struct layout *layout,
				   const struct user_function *function)
{
	const struct signature *signature = &layout->signature;

	if (!layout->has_signature || function->flags & FUNCTION_GO_ASSEMBLY ||
	    (function->flags & FUNCTION_GO_STACK_ABI && !signature->parameters.count))
		return false;
	vec_for_each(parameter, &signature->parameters)
		if (parameter->is_hidden)
			return true;
	return !is_generic_go(function->name);
}

/* Generic code takes a dictionary: first, or in a method where the version of Go decides. */
static void skip_go_dictionary(struct words *words, const char *name)
{
	if (name[strlen(name) - 1] != ']')
		forget_places(words);
	else
		memmove(words->items, words->items + 1, --words->count * sizeof(*words->items));
}

static void place_go(const struct user_functions *functions, const struct user_function *function,
		     const struct entry_point *entry, struct layout *layout)
{
	const bool lacks_abi_in_name =
		function->flags & FUNCTION_GO_ASSEMBLY && !functions->has_symtab;
	const enum convention convention =
		entry->machine == EM_386 || function->flags & FUNCTION_GO_STACK_ABI ||
				lacks_abi_in_name ?
			CONVENTION_GO_STACK :
			CONVENTION_GO;

	if (has_whole_go_signature(layout, function) &&
	    try_convention(layout, convention, false, entry, 0)) {
		/* A function that is also inlined loses its unnamed results in DWARF. */
		if (!layout->signature.results.count &&
		    dwarf_hasattr(entry->function, DW_AT_abstract_origin))
			convention_place_results(convention, entry->machine, NULL, false,
						 &layout->results);
		return;
	}
	place_without_signature(layout, convention, entry->machine);
	if (is_generic_go(function->name))
		skip_go_dictionary(&layout->arguments, function->name);
	if (lacks_abi_in_name && entry->machine != EM_386 &&
	    may_be_register_assembly(function->name))
		forget_places(&layout->arguments);
}

void layout_of_function(const struct user_functions *functions, struct subprograms *subprograms,
			const struct user_function *function, struct layout *layout)
{
	const u16 machine = functions->file.header.e_machine;
	Dwarf_Die die;
	struct entry_point entry = { .machine = machine, .function = &die };

	*layout = (struct layout){};
	if (subprograms && subprogram_at(subprograms, function->address, &die)) {
		entry.pc = function->address - subprograms->info.bias;
		layout->has_signature =
			signature_read(&die, pointer_size(machine), &layout->signature);
	}
	if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64) {
		layout->has_signature = false;
	} else if (function->flags & FUNCTION_GO) {
		place_go(functions, function, &entry, layout);
	} else if (layout->has_signature) {
		place_by_signature(layout, function, &entry);
	} else {
		place_without_signature(layout, CONVENTION_C, machine);
		/* On 32-bit x86, compilers pass registers to static functions when they can. */
		if (clone_changes_arguments(function->name) ||
		    (machine == EM_386 && function->flags & FUNCTION_LOCAL))
			forget_places(&layout->arguments);
	}
	layout->may_lack_result =
		strstr(function->name, ".isra.") || layout->signature.convention == DW_CC_nocall;
}

void layout_of_inlined(const struct user_functions *functions, struct subprograms *subprograms,
		       struct inlined_copy *copy, struct layout *layout)
{
	const u16 machine = functions->file.header.e_machine;
	const struct entry_point entry = { machine, NULL, copy->entry - subprograms->info.bias };

	*layout = (struct layout){};
	layout->has_signature =
		signature_read(&copy->die, pointer_size(machine), &layout->signature);
	if (!layout->has_signature)
		return;
	convention_place_arguments(
		usual_convention(&layout->signature, die_symbol(&copy->die) ?: ""), machine,
		&layout->signature, false, &layout->arguments);
	use_recorded_places(layout, &entry, true);
}

void layout_free(struct layout *layout)
{
	signature_free(&layout->signature);
}

static bool is_one_to_one(const struct words *words, size_t count)
{
	for (u32 i = 0; i < MIN(count, WORDS_MAX); i++)
		if (i >= words->count || words->items[i].parameter != i ||
		    !words->items[i].location.kind || words->items[i].is_address)
			return false;
	return words->count <= count || words->items[count].parameter >= count;
}

static void describe_words(const struct words *words, u32 parameter, const char *noun,
			   struct out *out)
{
	const char *separator = " (";

	for (u32 i = 0; i < words->count; i++) {
		const struct word *word = &words->items[i];

		if (word->parameter != parameter)
			continue;
		out_printf(out, "%s%s%u%s", separator, noun, i,
			   !word->location.kind ? " is unknown" :
			   word->is_address	? " points to it" :
						  "");
		separator = ", ";
	}
	out_string(out, *separator == ',' ? ")" : " (unreadable)");
}

static void describe_list(struct layout *layout, bool results, const char *indent, struct out *out)
{
	const parameter_list *list =
		results ? &layout->signature.results : &layout->signature.parameters;
	const struct words *words = results ? &layout->results : &layout->arguments;

	for (u32 i = 0; i < list->count; i++) {
		AUTO(out_free) struct out declaration = {};

		if (list->items[i].is_hidden)
			continue;
		out_parameter(&declaration, &layout->signature, &list->items[i]);
		lines_printf(out, "%s%s%s", indent, results ? "returns " : "",
			     out_text(&declaration));
		if (!is_one_to_one(words, list->count))
			describe_words(words, i, results ? "result" : "arg", out);
		out_char(out, '\n');
	}
}

void layout_describe(struct layout *layout, const char *indent, struct out *out)
{
	if (!layout->has_signature)
		return;
	describe_list(layout, false, indent, out);
	if (layout->signature.is_variadic)
		out_printf(out, "%s...\n", indent);
	describe_list(layout, true, indent, out);
}
