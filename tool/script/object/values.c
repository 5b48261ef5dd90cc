#include "script/object/values.h"

#include <bpf/btf.h>
#include <ctype.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "base/text/suggest.h"

#define MAX_TYPE_DEPTH 32

typedef __int128 wide; /* holds any u64 and any s64 */

/* A scalar, or an array of them. Anything else is taken as an array of bytes. */
struct shape {
	const struct btf *btf;
	const struct btf_type *enumeration; /* or NULL */
	const char *name;		    /* the scalar's type, as the script spells it */
	u32 size, count;
	bool is_array, is_signed, is_bool, is_text;
};

static const char *name_at(const struct btf *btf, u32 offset)
{
	return btf__name_by_offset(btf, offset) ?: "";
}

/* Looks through qualifiers, typedefs and arrays. */
static const struct btf_type *find_scalar(struct shape *shape, u32 id)
{
	for (int depth = 0; depth < MAX_TYPE_DEPTH; depth++) {
		const struct btf_type *type = btf__type_by_id(shape->btf, id);

		if (!type)
			break;
		if (btf_is_array(type)) {
			shape->is_array = true;
			shape->name = NULL;
			id = btf_array(type)->type;
			continue;
		}
		if (!shape->name && type->name_off && !btf_is_mod(type))
			shape->name = name_at(shape->btf, type->name_off);
		if (!btf_is_mod(type) && !btf_is_typedef(type))
			return type;
		id = type->type;
	}
	return NULL;
}

static wide enumerator(const struct shape *shape, u32 index, const char **name)
{
	const struct btf_type *type = shape->enumeration;
	u64 bits;

	if (btf_is_enum(type)) {
		*name = name_at(shape->btf, btf_enum(type)[index].name_off);
		bits = (u32)btf_enum(type)[index].val;
		return shape->is_signed ? (wide)(s32)bits : (wide)bits;
	}
	*name = name_at(shape->btf, btf_enum64(type)[index].name_off);
	bits = btf_enum64_value(&btf_enum64(type)[index]);
	return shape->is_signed ? (wide)(s64)bits : (wide)bits;
}

/* Before version 15, clang does not say whether an enum is signed. */
static bool is_signed_enum(const struct btf_type *type)
{
	for (u32 i = 0; btf_is_enum(type) && i < btf_vlen(type); i++)
		if (btf_enum(type)[i].val < 0 && btf_enum(type)[i].val > INT16_MIN)
			return true;
	return btf_kflag(type);
}

static struct shape shape_of(const struct btf *btf, const struct global *global)
{
	struct shape shape = { .btf = btf };
	const struct btf_type *type = global->type ? find_scalar(&shape, global->type) : NULL;

	if (type && btf_is_ptr(type)) {
		shape.name = "pointer";
		shape.size = sizeof(u64);
	} else if (type && (btf_is_int(type) || btf_is_any_enum(type)) && type->size &&
		   type->size <= sizeof(u64)) {
		shape.size = type->size;
		shape.enumeration = btf_is_int(type) ? NULL : type;
		shape.is_bool = btf_is_int(type) && btf_int_encoding(type) & BTF_INT_BOOL;
		shape.is_signed = btf_is_int(type) ? btf_int_encoding(type) & BTF_INT_SIGNED :
						     is_signed_enum(type);
		shape.is_text = shape.is_array && !strcmp(name_at(btf, type->name_off), "char");
	} else if (!global->type && (global->size == sizeof(u32) || global->size == sizeof(u64))) {
		/* A map that gives only the size of its key or value. */
		shape.name = global->size == sizeof(u32) ? "u32" : "u64";
		shape.size = global->size;
	} else {
		shape = (struct shape){ .btf = btf, .name = "u8", .size = 1, .is_array = true };
	}
	shape.name = shape.name ?: "enum";
	shape.count = global->size / shape.size;
	return shape;
}

/* C's syntax, plus 0b and 0o. On overflow the result is out of range for every type. */
static bool parse_integer(const char *text, wide *value)
{
	const bool negative = *text == '-';
	int base = 0;
	char *end;

	text += negative || *text == '+';
	if (text[0] == '0' && text[1] && strchr("bBoO", text[1])) {
		base = tolower(text[1]) == 'b' ? 2 : 8;
		text += 2;
	}
	if (!isdigit((u8)*text))
		return false;
	errno = 0;
	*value = strtoull(text, &end, base);
	*value += errno == ERANGE;
	*value = negative ? -*value : *value;
	return !*end;
}

static int parse_bool(const char *text, wide *value, struct error *err)
{
	static const char *const words[] = { "false", "true", "0", "1", "no", "yes", "off", "on" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(text, words[i])) {
			*value = i % 2;
			return 0;
		}
	}
	return fail_usage(err, "'%s' is neither true nor false", text);
}

static void print_enumerators(const struct shape *shape, struct out *out)
{
	const u32 count = btf_vlen(shape->enumeration), shown = MIN(count, 12);
	const char *name;

	for (u32 i = 0; i < shown; i++) {
		enumerator(shape, i, &name);
		out_printf(out, "%s%s", i ? ", " : "", name);
	}
	if (shown < count)
		out_string(out, ", ...");
}

static int parse_enumerator(const struct shape *shape, const char *text, wide *value,
			    struct error *err)
{
	struct suggestions names = { .typed = text };
	AUTO(out_free) struct out choices = {};
	const char *name;

	for (u32 i = 0; i < btf_vlen(shape->enumeration); i++) {
		*value = enumerator(shape, i, &name);
		if (!strcmp(name, text))
			return 0;
		suggest_offer(&names, name);
	}
	print_enumerators(shape, &choices);
	fail_usage(err, "'%s' is not one of %s", text, out_text(&choices));
	return suggest_hint(&names, err);
}

static int parse_scalar(const struct shape *shape, const char *text, void *place, struct error *err)
{
	const wide most = ((wide)1 << (8 * shape->size - shape->is_signed)) - 1;
	const wide least = shape->is_signed ? -most - 1 : 0;
	wide value = 0;

	if (shape->is_bool) {
		if (parse_bool(text, &value, err))
			return -1;
	} else if (!parse_integer(text, &value)) {
		if (!shape->enumeration)
			return fail_usage(err, "'%s' is not an integer", text);
		if (parse_enumerator(shape, text, &value, err))
			return -1;
	}
	if (value < least || value > most)
		return fail_usage(err, "%s is out of range: %s holds %lld to %llu", text,
				  shape->name, (s64)least, (u64)most);
	memcpy(place, &value, shape->size);
	return 0;
}

static int parse_list(const struct shape *shape, const char *text, u8 *place, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *rest = *text ? copy : NULL;

	for (size_t i = 0; rest; i++) {
		const char *item = strsep(&rest, ",");

		if (i == shape->count)
			return fail_usage(err, "there is room for %u values", shape->count);
		if (parse_scalar(shape, item + strspn(item, " "), place + i * shape->size, err))
			return -1;
	}
	return 0;
}

int value_parse(const struct btf *btf, const struct global *global, const char *text,
		struct error *err)
{
	const struct shape shape = shape_of(btf, global);

	if (!shape.count)
		return fail_usage(err, "it has no room for a value");
	if (!shape.is_array)
		return parse_scalar(&shape, text, global->value, err);
	memset(global->value, 0, global->size);
	if (!shape.is_text)
		return parse_list(&shape, text, global->value, err);
	if (strlen(text) >= global->size)
		return fail_usage(err, "the text has %zu bytes, and there is room for %u",
				  strlen(text), global->size - 1);
	memcpy(global->value, text, strlen(text));
	return 0;
}

static int enter_member(const struct btf *btf, struct global *global, const char *name,
			struct error *err)
{
	const int id = global->type ? btf__resolve_type(btf, global->type) : -1;
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;
	struct suggestions names = { .typed = name };

	for (u32 i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		const u64 offset = btf_member_bit_offset(type, i) / 8;
		const s64 size = btf__resolve_size(btf, member->type);

		if (!suggest_match(&names, name_at(btf, member->name_off)))
			continue;
		if (btf_member_bitfield_size(type, i) || size < 0 || offset + size > global->size)
			return fail_usage(err, "%s is a bit-field: give the bytes of its struct",
					  name);
		global->type = member->type;
		global->size = size;
		global->value += offset;
		return 0;
	}
	fail_usage(err, "there is no member %s", name);
	return suggest_hint(&names, err);
}

int value_parse_member(const struct btf *btf, struct global global, const char *members,
		       const char *text, struct error *err)
{
	while (*members == '.') {
		AUTO_FREE char *name = xstrndup(members + 1, strcspn(members + 1, "."));

		if (enter_member(btf, &global, name, err))
			return -1;
		members += 1 + strlen(name);
	}
	if (*members)
		return fail_usage(err, "expected .MEMBER or =VALUE, not '%s'", members);
	return value_parse(btf, &global, text, err);
}

static void print_scalar(const struct shape *shape, const u8 *place, struct out *out)
{
	wide value = shape->is_signed && place[shape->size - 1] & 0x80 ? -1 : 0;
	const char *name;

	memcpy(&value, place, shape->size);
	for (u32 i = 0; shape->enumeration && i < btf_vlen(shape->enumeration); i++) {
		if (enumerator(shape, i, &name) == value) {
			out_string(out, name);
			return;
		}
	}
	if (shape->is_bool)
		out_string(out, value ? "true" : "false");
	else if (value < 0)
		out_signed(out, (s64)value);
	else
		out_unsigned(out, (u64)value);
}

void value_print(const struct btf *btf, const struct global *global, struct out *out)
{
	const struct shape shape = shape_of(btf, global);
	const u8 *bytes = global->value;
	size_t used = (size_t)shape.count * shape.size;

	if (shape.is_text) {
		out_char(out, '"');
		escape_text(out, global->value, strnlen(global->value, global->size));
		out_char(out, '"');
		return;
	}
	/* Leave out an array's trailing zeroes. */
	while (used > 1 && !bytes[used - 1])
		used--;
	for (size_t at = 0; at < used; at += shape.size) {
		if (at)
			out_char(out, ',');
		print_scalar(&shape, bytes + at, out);
	}
}

void value_print_type(const struct btf *btf, const struct global *global, struct out *out)
{
	const struct shape shape = shape_of(btf, global);

	out_string(out, shape.is_bool ? "bool" : shape.name);
	if (shape.is_array)
		out_printf(out, "[%u]", shape.count);
	if (shape.enumeration) {
		out_string(out, ": ");
		print_enumerators(&shape, out);
	}
}
