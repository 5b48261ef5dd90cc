#include "records/tracepoint/layout.h"

#include "base/containers/cursor.h"

static void add_fields(struct trace_layout *layout, const struct tep_format_field *from,
		       bool common)
{
	for (; from; from = from->next) {
		const bool is_array = from->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC);
		const u32 element = from->elementsize;
		struct trace_field field = {
			.name = from->name ?: "",
			.offset = MIN((u32)from->offset, TRACE_HIT_MAX),
			.size = MIN((u32)from->size, TRACE_HIT_MAX),
			.element_size = !is_array				     ? 0 :
					element == 2 || element == 4 || element == 8 ? element :
										       1,
			.is_signed = from->flags & TEP_FIELD_IS_SIGNED,
			.is_string = is_array && from->type && strstr(from->type, "char") &&
				     !strstr(from->type, "unsigned") && !strchr(from->type, '*'),
			.is_pointer = from->flags & TEP_FIELD_IS_POINTER,
			.is_common = common,
			.is_dynamic = from->flags & TEP_FIELD_IS_DYNAMIC,
			.is_relative = from->flags & TEP_FIELD_IS_RELATIVE,
		};

		/* A system call's int argument fills a register, and is declared unsigned. */
		if (field.size == sizeof(u64) && from->type &&
		    (!strcmp(from->type, "int") || !strcmp(from->type, "pid_t")))
			field.is_widened_int = true;
		layout->least_size = MAX(layout->least_size, field.offset + field.size);
		layout->has_dynamic_fields |= field.is_dynamic;
		vec_push(&layout->fields, field);
	}
}

struct trace_layout trace_layout_of(const struct tep_event *event, bool swapped)
{
	struct trace_layout layout = { .least_size = sizeof(u16), .swapped = swapped };

	add_fields(&layout, event->format.common_fields, true);
	add_fields(&layout, event->format.fields, false);
	return layout;
}

u64 trace_load(const struct trace_layout *layout, const u8 *at, u32 size)
{
	switch (size) {
	case sizeof(u8):
		return *at;
	case sizeof(u16):
		return layout->swapped ? __builtin_bswap16(load_u16(at)) : load_u16(at);
	case sizeof(u32):
		return layout->swapped ? __builtin_bswap32(load_u32(at)) : load_u32(at);
	case sizeof(u64):
		return layout->swapped ? __builtin_bswap64(load_u64(at)) : load_u64(at);
	default:
		return 0;
	}
}

const u8 *trace_field_bytes(const struct trace_layout *layout, const struct trace_field *field,
			    const u8 *data, size_t size, u32 *length)
{
	u32 offset = field->offset;

	/* An array of no size takes the rest. */
	*length = field->size ?: size - offset;
	if (field->is_dynamic) {
		const u32 place = trace_load(layout, data + offset, field->size);

		offset = (place & 0xffff) + (field->is_relative ? offset + field->size : 0);
		*length = place >> 16;
	}
	return offset + *length <= size ? data + offset : NULL;
}

bool trace_hit_is_whole(const struct trace_layout *layout, const u8 *data, size_t size)
{
	u32 length;

	if (size < layout->least_size || size > TRACE_HIT_MAX)
		return false;
	if (layout->has_dynamic_fields)
		vec_for_each(field, &layout->fields)
			if (field->is_dynamic &&
			    !trace_field_bytes(layout, field, data, size, &length))
				return false;
	return true;
}
