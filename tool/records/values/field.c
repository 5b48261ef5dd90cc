#include "records/values/field.h"

#include <stdlib.h>

void field_free(struct field *field)
{
	vec_for_each(enumerator, &field->enumerators)
		free(enumerator->name);
	vec_free(&field->enumerators);
	free(field->name);
}

const char *field_enumerator_name(const struct field *field, u64 value)
{
	const struct enumerator *names = field->enumerators.items;
	size_t low = 0, high = field->enumerators.count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (names[middle].value < value)
			low = middle + 1;
		else
			high = middle;
	}
	return low < field->enumerators.count && names[low].value == value ? names[low].name : NULL;
}

static bool is_number(const struct field *field)
{
	return field->kind == FIELD_INTEGER || field->kind == FIELD_ENUM ||
	       field->kind == FIELD_POINTER;
}

bool field_allows(const struct field *field, enum field_display display)
{
	switch (display) {
	case DISPLAY_PLAIN:
	case DISPLAY_STACK:
		return true;
	case DISPLAY_HEX:
		return is_number(field) || field->kind >= FIELD_STRING;
	case DISPLAY_ADDRESS:
		return !field->bit_size && (field->size == 4 || field->size == 16);
	case DISPLAY_PORT:
		return is_number(field) && !field->bit_size && field->size >= 2 && field->size <= 8;
	case DISPLAY_STRING:
	case DISPLAY_STRINGS:
		return field->kind == FIELD_STRING ||
		       (field->kind == FIELD_ARRAY && field->count == field->size);
	case FIELD_DISPLAYS:
		return false;
	default:
		return is_number(field) && field->size <= sizeof(u64);
	}
}

bool field_add_to_stencil(struct stencil *stencil, const struct field *field,
			  const struct conversion *conversion)
{
	const struct stencil_integer integer = { field->offset, field->size, field->is_signed };

	return !field->bit_size && stencil_add_integer(stencil, integer, conversion);
}

bool field_is_word(const struct field *field)
{
	return field->kind == FIELD_INTEGER && !field->bit_size && field->size <= sizeof(u64) &&
	       __builtin_popcount(field->size) == 1;
}
