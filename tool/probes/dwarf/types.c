#include "probes/dwarf/types.h"

#include <limits.h>

#define DEPTH_MAX 32
#define STEPS_MAX 4096 /* a forged type can hold itself many times over */

struct walk {
	struct shape *shape;
	u32 pointer_size;
	u32 steps;
};

/* The type of `typed`, without typedefs and qualifiers. */
static bool bare_type(Dwarf_Die *typed, Dwarf_Die *type)
{
	Dwarf_Die named;

	if (!die_reference(typed, DW_AT_type, &named) || dwarf_peel_type(&named, type))
		return false;
	die_reference(type, DW_AT_signature, type);
	return true;
}

static void add_scalar(struct shape *shape, struct scalar_member scalar)
{
	if (!scalar.size)
		return;
	for (u32 i = 0; i < MIN(shape->count, SCALARS_MAX); i++) {
		const struct scalar_member *other = &shape->scalars[i];

		if (other->offset == scalar.offset && other->size == scalar.size &&
		    other->is_float == scalar.is_float)
			return;
		shape->has_overlaps |= other->offset < scalar.offset + scalar.size &&
				       scalar.offset < other->offset + other->size;
	}
	if (shape->count < SCALARS_MAX)
		shape->scalars[shape->count] = scalar;
	shape->count++;
	shape->alignment = MAX(shape->alignment, MIN(scalar.size, 16));
	shape->is_unaligned |= scalar.offset % MIN(scalar.size, sizeof(u64)) != 0;
}

static void add_number(struct shape *shape, Dwarf_Die *type, u32 offset)
{
	struct scalar_member scalar = { .offset = offset,
					.size = die_number(type, DW_AT_byte_size) };
	u64 encoding = die_number(type, DW_AT_encoding);
	Dwarf_Die underlying;

	if (!encoding && bare_type(type, &underlying))
		encoding = die_number(&underlying, DW_AT_encoding);
	scalar.is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	scalar.is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float ||
			  encoding == DW_ATE_decimal_float;
	if (encoding == DW_ATE_complex_float) {
		scalar.size /= 2;
		add_scalar(shape, scalar);
		scalar.offset += scalar.size;
	}
	add_scalar(shape, scalar);
}

/* Whether a constructor's one parameter is a reference to its own class. */
static bool copies_or_moves(Dwarf_Die *function, Dwarf_Die *class)
{
	Dwarf_Die type, target;
	bool takes_class = false;
	u32 count = 0;

	die_for_each_child(parameter, function)
	{
		if (dwarf_tag(&parameter) != DW_TAG_formal_parameter ||
		    die_flag(&parameter, DW_AT_artificial))
			continue;
		count++;
		takes_class = bare_type(&parameter, &type) &&
			      (dwarf_tag(&type) == DW_TAG_reference_type ||
			       dwarf_tag(&type) == DW_TAG_rvalue_reference_type) &&
			      bare_type(&type, &target) && target.addr == class->addr;
	}
	return count == 1 && takes_class;
}

/* clang says how a class is passed. With gcc, its own special members tell. */
static bool makes_nontrivial(Dwarf_Die *function, Dwarf_Die *class)
{
	const char *name = dwarf_diename(function), *class_name = dwarf_diename(class);

	if (die_number(function, DW_AT_virtuality))
		return true;
	if (!name || !class_name || die_flag(function, DW_AT_artificial) ||
	    die_flag(function, DW_AT_deleted) ||
	    die_number(function, DW_AT_defaulted) == DW_DEFAULTED_in_class)
		return false;
	return *name == '~' ||
	       (strlen(name) == strcspn(class_name, "<") &&
		!strncmp(name, class_name, strlen(name)) && copies_or_moves(function, class));
}

static void add_type(struct walk *walk, Dwarf_Die *type, u64 offset, u32 depth);

static void add_member(struct walk *walk, Dwarf_Die *member, u64 offset, u32 depth)
{
	Dwarf_Die type;

	offset += die_number(member, DW_AT_data_member_location);
	if (dwarf_hasattr(member, DW_AT_bit_size))
		add_scalar(walk->shape,
			   (struct scalar_member){
				   .offset = offset +
					     die_number(member, DW_AT_data_bit_offset) / CHAR_BIT,
				   .size = 1 });
	else if (bare_type(member, &type))
		add_type(walk, &type, offset, depth + 1);
}

static void add_members(struct walk *walk, Dwarf_Die *type, u64 offset, u32 depth)
{
	const u64 convention = die_number(type, DW_AT_calling_convention);
	struct shape *shape = walk->shape;

	shape->is_incomplete |= dwarf_hasattr(type, DW_AT_declaration);
	die_for_each_child(child, type)
	{
		switch (dwarf_tag(&child)) {
		case DW_TAG_inheritance:
		case DW_TAG_member:
			shape->is_nontrivial |= die_number(&child, DW_AT_virtuality) != 0;
			if (!dwarf_hasattr(&child, DW_AT_declaration)) /* as static ones are */
				add_member(walk, &child, offset, depth);
			break;
		case DW_TAG_subprogram:
			shape->is_nontrivial |= !convention && makes_nontrivial(&child, type);
			break;
		case DW_TAG_variant_part: /* an enum of Rust */
		case DW_TAG_variant:
			if (depth < DEPTH_MAX)
				add_members(walk, &child, offset, depth + 1);
			break;
		default:
			break;
		}
	}
	if (convention && (!depth || convention == DW_CC_pass_by_reference))
		shape->is_nontrivial = convention == DW_CC_pass_by_reference;
}

static void add_elements(struct walk *walk, Dwarf_Die *type, u64 offset, u32 depth)
{
	Dwarf_Word size, element_size;
	Dwarf_Die element;

	if (!bare_type(type, &element) || dwarf_aggregate_size(type, &size) ||
	    dwarf_aggregate_size(&element, &element_size) || !element_size)
		return;
	if (die_flag(type, DW_AT_GNU_vector)) {
		add_scalar(walk->shape, (struct scalar_member){
						.offset = offset, .size = size, .is_float = true });
		return;
	}
	walk->shape->has_array |= size > element_size;
	for (u64 i = 0; i < MIN(size / element_size, SCALARS_MAX + 1); i++)
		add_type(walk, &element, offset + i * element_size, depth + 1);
}

static void add_type(struct walk *walk, Dwarf_Die *type, u64 offset, u32 depth)
{
	const struct scalar_member pointer = { offset, walk->pointer_size, .is_pointer = true };
	Dwarf_Die target;

	if (depth > DEPTH_MAX || ++walk->steps > STEPS_MAX) {
		walk->shape->is_incomplete = true;
		return;
	}
	switch (dwarf_tag(type)) {
	case DW_TAG_base_type:
	case DW_TAG_enumeration_type:
		add_number(walk->shape, type, offset);
		break;
	case DW_TAG_ptr_to_member_type: /* to a function, it also adjusts `this` */
		add_scalar(walk->shape, pointer);
		if (bare_type(type, &target) && dwarf_tag(&target) == DW_TAG_subroutine_type)
			add_scalar(walk->shape,
				   (struct scalar_member){ .offset = offset + pointer.size,
							   .size = pointer.size });
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
	case DW_TAG_unspecified_type: /* nullptr_t */
	case DW_TAG_subroutine_type:  /* a func of Go */
		add_scalar(walk->shape, pointer);
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		add_members(walk, type, offset, depth);
		break;
	case DW_TAG_array_type:
		add_elements(walk, type, offset, depth);
		break;
	default:
		walk->shape->is_incomplete = true;
	}
}

void shape_of(Dwarf_Die *typed, u32 pointer_size, struct shape *shape)
{
	struct walk walk = { .shape = shape, .pointer_size = pointer_size };
	Dwarf_Word size;
	Dwarf_Die type;
	int tag;

	*shape = (struct shape){ .alignment = 1 };
	if (!bare_type(typed, &type))
		return;
	add_type(&walk, &type, 0, 0);
	tag = dwarf_tag(&type);
	shape->is_aggregate = tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
			      tag == DW_TAG_union_type ||
			      (tag == DW_TAG_array_type && !die_flag(&type, DW_AT_GNU_vector)) ||
			      shape->count > 1;
	if (!shape->is_aggregate || tag == DW_TAG_ptr_to_member_type)
		shape->size = (u64)shape->count * shape->scalars[0].size;
	else if (!dwarf_aggregate_size(&type, &size))
		shape->size = MIN(size, UINT32_MAX);
}

static const char *c_keyword(int tag)
{
	switch (tag) {
	case DW_TAG_structure_type:
		return "struct ";
	case DW_TAG_union_type:
		return "union ";
	case DW_TAG_enumeration_type:
		return "enum ";
	default:
		return "";
	}
}

static void out_suffix(struct out *out, const char *suffix)
{
	if (out->data[out->size - 1] != '*')
		out_char(out, ' ');
	out_string(out, suffix);
}

static void out_type(struct out *out, Dwarf_Die *typed, bool is_c, u32 depth)
{
	Dwarf_Die type;
	const char *name;
	int tag;

	if (depth > DEPTH_MAX || !die_reference(typed, DW_AT_type, &type)) {
		out_string(out, "void");
		return;
	}
	name = dwarf_diename(&type);
	tag = dwarf_tag(&type);
	if (name && *name) {
		out_printf(out, "%s%s", is_c ? c_keyword(tag) : "", name);
		return;
	}
	switch (tag) {
	case DW_TAG_pointer_type:
	case DW_TAG_ptr_to_member_type:
	case DW_TAG_array_type:
		out_type(out, &type, is_c, depth + 1);
		out_suffix(out, tag == DW_TAG_array_type ? "[]" : "*");
		break;
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		out_type(out, &type, is_c, depth + 1);
		out_suffix(out, tag == DW_TAG_reference_type ? "&" : "&&");
		break;
	case DW_TAG_const_type:
		/* A parameter's own const says nothing to a caller. */
		out_string(out, depth ? "const " : "");
		out_type(out, &type, is_c, depth + 1);
		break;
	case DW_TAG_volatile_type:
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
		out_type(out, &type, is_c, depth + 1);
		break;
	case DW_TAG_subroutine_type:
		out_string(out, "function");
		break;
	default:
		out_printf(out, "%s{...}", c_keyword(tag));
	}
}

void out_type_of(struct out *out, Dwarf_Die *typed, bool is_c)
{
	out_type(out, typed, is_c, 0);
}
