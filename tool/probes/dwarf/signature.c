#include "probes/dwarf/signature.h"

#include "base/text/text.h"

#define PARAMETERS_MAX 256
#define DW_LANG_C_PLUS_PLUS_17 0x2a
#define DW_LANG_C_PLUS_PLUS_20 0x2b
#define DW_LANG_C_17 0x2c

static bool find_language(Dwarf_Die *function, enum language *language)
{
	const char *symbol = die_symbol(function) ?: "";
	Dwarf_Die unit;

	switch (dwarf_diecu(function, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1) {
	case -1: /* dwz's partial units have none */
		*language = starts_with(symbol, "_Z") ? LANGUAGE_CXX : LANGUAGE_C;
		return true;
	case DW_LANG_C:
	case DW_LANG_C89:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_C_17:
		*language = LANGUAGE_C;
		return true;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case DW_LANG_C_PLUS_PLUS_17:
	case DW_LANG_C_PLUS_PLUS_20:
		*language = LANGUAGE_CXX;
		return true;
	case DW_LANG_Rust:
		*language = LANGUAGE_RUST;
		return true;
	case DW_LANG_Go:
		*language = LANGUAGE_GO;
		return true;
	default:
		return false;
	}
}

static bool find_concrete(Dwarf_Die *scope, const Dwarf_Die *declared, Dwarf_Die *concrete,
			  bool is_pack)
{
	die_for_each_child(child, scope)
	{
		const int tag = dwarf_tag(&child);

		if (tag == DW_TAG_formal_parameter && die_origin(&child).addr == declared->addr) {
			*concrete = child;
			return true;
		}
		if (tag == DW_TAG_GNU_formal_parameter_pack && !is_pack &&
		    find_concrete(&child, declared, concrete, true))
			return true;
	}
	return false;
}

static void add_parameter(struct signature *signature, Dwarf_Die *declared, u32 pointer_size)
{
	struct parameter parameter = { .declared = *declared, .name = dwarf_diename(declared) };
	const bool is_concrete =
		find_concrete(&signature->function, declared, &parameter.concrete, false);
	const bool is_result =
		signature->language == LANGUAGE_GO && die_flag(declared, DW_AT_variable_parameter);

	parameter.is_hidden =
		(signature->parameters.count && die_flag(declared, DW_AT_artificial)) ||
		(parameter.name && !strcmp(parameter.name, ".dict"));
	/* gcc declares the hidden parameters of every variant of a constructor in each. */
	if ((parameter.is_hidden && !is_concrete) ||
	    signature->parameters.count + signature->results.count >= PARAMETERS_MAX)
		return;
	shape_of(declared, pointer_size, &parameter.shape);
	if (is_result)
		vec_push(&signature->results, parameter);
	else
		vec_push(&signature->parameters, parameter);
}

static void add_parameters(struct signature *signature, Dwarf_Die *scope, u32 pointer_size,
			   bool is_pack)
{
	die_for_each_child(child, scope)
	{
		const int tag = dwarf_tag(&child);

		if (tag == DW_TAG_formal_parameter)
			add_parameter(signature, &child, pointer_size);
		else if (tag == DW_TAG_GNU_formal_parameter_pack && !is_pack)
			add_parameters(signature, &child, pointer_size, true);
		signature->is_variadic |= tag == DW_TAG_unspecified_parameters;
	}
}

/* Outside C, f() looks as any function does in line tables. But those have no base types. */
static bool unit_has_types(Dwarf_Die *function)
{
	Dwarf_Die unit;

	if (!dwarf_diecu(function, &unit, NULL, NULL))
		return false;
	die_for_each_child(child, &unit) if (dwarf_tag(&child) == DW_TAG_base_type) return true;
	return false;
}

bool signature_read(Dwarf_Die *function, u32 pointer_size, struct signature *signature)
{
	Dwarf_Die origin = die_origin(function);
	struct parameter result = { .declared = origin };

	*signature = (struct signature){
		.function = *function,
		.convention = die_number(function, DW_AT_calling_convention),
	};
	if (!find_language(&origin, &signature->language))
		return false;
	add_parameters(signature, &origin, pointer_size, false);
	shape_of(&origin, pointer_size, &result.shape);
	if (result.shape.count || result.shape.size || result.shape.is_incomplete)
		vec_push(&signature->results, result);
	return signature->parameters.count || signature->results.count ||
	       signature->language == LANGUAGE_GO || die_flag(function, DW_AT_prototyped) ||
	       unit_has_types(&origin);
}

void signature_free(struct signature *signature)
{
	vec_free(&signature->parameters);
	vec_free(&signature->results);
}

void out_parameter(struct out *out, const struct signature *signature, struct parameter *parameter)
{
	const bool has_name = parameter->name && *parameter->name != '~'; /* Go's ~r0 */
	const bool is_name_first = signature->language >= LANGUAGE_RUST;

	if (has_name && is_name_first)
		out_printf(out, "%s%s ", parameter->name,
			   signature->language == LANGUAGE_RUST ? ":" : "");
	out_type_of(out, &parameter->declared, signature->language == LANGUAGE_C);
	if (has_name && !is_name_first)
		out_printf(out, "%s%s", strchr("*&", out->data[out->size - 1]) ? "" : " ",
			   parameter->name);
}
