/* From a BTF type to a schema. */
#include <bpf/btf.h>

#include "base/alloc.h"
#include "bpftrace-lite/names_abi.h"
#include "records/schema/number_names.h"
#include "records/schema/schema.h"

static const struct {
	const char *name;
	enum field_display display;
} display_typedefs[] = {
	{ BTL_STRING(BTL_HEX_TYPE), DISPLAY_HEX },
	{ BTL_STRING(BTL_DURATION_TYPE), DISPLAY_DURATION },
	{ BTL_STRING(BTL_BYTES_TYPE), DISPLAY_BYTES },
	{ BTL_STRING(BTL_ERRNO_TYPE), DISPLAY_ERRNO },
	{ BTL_STRING(BTL_SYMBOL_TYPE), DISPLAY_SYMBOL },
	{ BTL_STRING(BTL_IPV4_TYPE), DISPLAY_ADDRESS },
	{ BTL_STRING(BTL_IPV6_TYPE), DISPLAY_ADDRESS },
	{ BTL_STRING(BTL_PORT_TYPE), DISPLAY_PORT },
};

static const struct {
	const char *name;
	void (*name_numbers)(struct field *field);
} naming_typedefs[] = {
	{ BTL_STRING(BTL_SYSCALL_TYPE), field_name_syscalls },
	{ BTL_STRING(BTL_SIGNAL_TYPE), field_name_signals },
	{ BTL_STRING(BTL_PROBE_TYPE), field_await_probes },
};

struct builder {
	const struct btf *btf;
	struct schema *schema;
	struct error *err;
};

/* A type stripped of typedefs and qualifiers, with the display that the typedefs chose. */
struct bare_type {
	const struct btf_type *type;
	enum field_display display;
	void (*name_numbers)(struct field *field);
	bool is_subject, is_request;
};

/* Where a member lies in the struct that lists it. */
struct place {
	const char *name;
	u32 bit_offset, bit_size;
	u32 level; /* of fields: the root's members have 1 */
	u32 depth; /* of types: anonymous members count too */
};

static const char *name_at(const struct builder *builder, u32 offset)
{
	return btf__name_by_offset(builder->btf, offset) ?: "";
}

static struct bare_type strip(const struct builder *builder, u32 id)
{
	struct bare_type bare = {};

	for (int hops = 0; hops < SCHEMA_MAX_DEPTH; hops++) {
		const struct btf_type *type = btf__type_by_id(builder->btf, id);
		const char *name;

		if (!type || !(btf_is_mod(type) || btf_is_typedef(type))) {
			bare.type = type;
			break;
		}
		name = name_at(builder, type->name_off);
		for (size_t i = 0; i < ARRAY_SIZE(display_typedefs); i++)
			if (!strcmp(name, display_typedefs[i].name))
				bare.display = display_typedefs[i].display;
		for (size_t i = 0; i < ARRAY_SIZE(naming_typedefs); i++)
			if (!strcmp(name, naming_typedefs[i].name))
				bare.name_numbers = naming_typedefs[i].name_numbers;
		bare.is_subject |= !strcmp(name, BTL_STRING(BTL_SUBJECT_TYPE));
		bare.is_request |= !strcmp(name, BTL_STRING(BTL_HANDOFF_TYPE));
		id = type->type;
	}
	return bare;
}

static bool is_char(const struct builder *builder, u32 id)
{
	const struct btf_type *type = strip(builder, id).type;

	return type && btf_is_int(type) && !strcmp(name_at(builder, type->name_off), "char");
}

static bool is_string_value(const struct builder *builder, const struct btf_type *type)
{
	return btf_vlen(type) == 1 && !strcmp(name_at(builder, btf_members(type)->name_off),
					      BTL_STRING(BTL_STRING_MEMBER));
}

/* Before clang 15, BTF has no signed enums, so a negative value is taken as the sign. */
static void describe_enum(const struct builder *builder, const struct btf_type *type,
			  struct field *field)
{
	const bool wide = btf_is_enum64(type);

	field->kind = FIELD_ENUM;
	field->is_signed = btf_kflag(type);
	for (u32 i = 0; !wide && i < btf_vlen(type); i++)
		field->is_signed |= btf_enum(type)[i].val < 0 && btf_enum(type)[i].val > -0x10000;
	for (u32 i = 0; i < btf_vlen(type); i++) {
		const u32 name = wide ? btf_enum64(type)[i].name_off : btf_enum(type)[i].name_off;
		const u64 value = wide		   ? btf_enum64_value(btf_enum64(type) + i) :
				  field->is_signed ? (u64)(s64)btf_enum(type)[i].val :
						     (u32)btf_enum(type)[i].val;

		vec_push(&field->enumerators,
			 (struct enumerator){ xstrdup(name_at(builder, name)), value });
	}
}

static int describe(const struct builder *builder, const struct btf_type *type, struct field *field)
{
	switch (btf_kind(type)) {
	case BTF_KIND_INT:
		field->kind = btf_int_encoding(type) & BTF_INT_BOOL ? FIELD_BOOL : FIELD_INTEGER;
		field->is_signed = btf_int_encoding(type) & BTF_INT_SIGNED;
		return 0;
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		describe_enum(builder, type, field);
		return 0;
	case BTF_KIND_FLOAT:
		field->kind = FIELD_FLOAT;
		return 0;
	case BTF_KIND_PTR:
		field->kind = FIELD_POINTER;
		return 0;
	case BTF_KIND_ARRAY:
		field->kind = is_char(builder, btf_array(type)->type) ? FIELD_STRING : FIELD_ARRAY;
		field->count = btf_array(type)->nelems;
		return 0;
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		field->kind = is_string_value(builder, type) ? FIELD_STRING : FIELD_STRUCT;
		return 0;
	default:
		return -1;
	}
}

static int add_field(const struct builder *builder, u32 id, struct place place);

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static int add_members(const struct builder *builder, const struct btf_type *type,
		       struct place base)
{
	if (base.depth > SCHEMA_MAX_DEPTH)
		return fail(builder->err, "the type of %s nests more than %u deep",
			    builder->schema->name, SCHEMA_MAX_DEPTH);
	for (u32 i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		const struct btf_type *inner = strip(builder, member->type).type;
		const struct place place = {
			.name = name_at(builder, member->name_off),
			.bit_offset = base.bit_offset + btf_member_bit_offset(type, i),
			.bit_size = btf_member_bitfield_size(type, i),
			.level = base.level,
			.depth = base.depth + 1,
		};

		if ((!*place.name || !strcmp(place.name, BTL_STRING(BTL_FIELDS_MEMBER))) && inner &&
		    btf_is_composite(inner)) {
			if (add_members(builder, inner, place))
				return -1;
		} else if (*place.name && add_field(builder, member->type, place)) {
			return -1;
		}
	}
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static int add_field(const struct builder *builder, u32 id, struct place place)
{
	struct schema *schema = builder->schema;
	const struct bare_type bare = strip(builder, id);
	const s64 size = btf__resolve_size(builder->btf, id);
	const struct place inside = { "", 0, 0, place.level + 1, place.depth + 1 };
	const u32 index = schema->fields.count;
	struct field field = { .display = bare.display,
			       .offset = place.bit_offset / 8,
			       .size = size };
	int result = 0;

	if (index == SCHEMA_MAX_FIELDS || place.depth > SCHEMA_MAX_DEPTH)
		return fail(builder->err,
			    "the type of %s has over %u fields, or nests over %u deep",
			    schema->name, SCHEMA_MAX_FIELDS, SCHEMA_MAX_DEPTH);
	if (!bare.type || size < 0 || describe(builder, bare.type, &field))
		return fail(builder->err, "the type of %s is incomplete", schema->name);
	if (bare.name_numbers)
		bare.name_numbers(&field);
	if (place.bit_size) {
		field.bit_offset = place.bit_offset % 8;
		field.bit_size = place.bit_size;
		field.size = (field.bit_offset + field.bit_size + 7) / 8;
	}
	if (!field_allows(&field, field.display))
		field.display = DISPLAY_PLAIN;
	if (bare.is_subject && place.level == 1)
		schema->subject_field = index;
	if (bare.is_request && place.level == 1)
		schema->request_field = index;
	field.name = xstrdup(place.name);
	vec_push(&schema->fields, field);
	if (field.kind == FIELD_STRUCT)
		result = add_members(builder, bare.type, inside);
	else if (field.kind == FIELD_ARRAY)
		result = add_field(builder, btf_array(bare.type)->type, inside);
	schema->fields.items[index].extent = schema->fields.count - index;
	return result;
}

struct schema *schema_from_btf(const char *name, const struct btf *btf, u32 type_id,
			       struct error *err)
{
	const struct builder builder = { btf, schema_unknown(name), err };

	if (!add_field(&builder, type_id, (struct place){ .name = "" }) &&
	    !schema_finish(builder.schema, err))
		return builder.schema;
	schema_free(builder.schema);
	return NULL;
}
