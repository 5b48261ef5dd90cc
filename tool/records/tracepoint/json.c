#include "records/tracepoint/json.h"

#include "base/text/escape.h"
#include "records/values/scalar.h"

static void print_number(struct out *out, const struct trace_layout *layout,
			 const struct trace_field *field, const u8 *at, u32 size)
{
	const u64 value = trace_load(layout, at, size);
	const u32 spare = 64 - size * 8;

	if (field->is_pointer) {
		out_char(out, '"');
		out_pointer(out, value);
		out_char(out, '"');
	} else if (field->is_widened_int) {
		out_signed(out, (s32)value);
	} else if (field->is_signed) {
		out_signed(out, (s64)(value << spare) >> spare);
	} else {
		out_unsigned(out, value);
	}
}

static void print_field(struct out *out, const struct trace_layout *layout,
			const struct trace_field *field, const u8 *at, u32 size)
{
	const u32 step = field->element_size ?: 1;

	if (field->is_string) {
		out_char(out, '"');
		escape_json(out, (const char *)at, strnlen((const char *)at, size));
		out_char(out, '"');
	} else if (!field->element_size && size <= sizeof(u64) && __builtin_popcount(size) == 1) {
		print_number(out, layout, field, at, size);
	} else {
		out_char(out, '[');
		for (u32 done = 0; done + step <= size; done += step) {
			if (done)
				out_char(out, ',');
			print_number(out, layout, field, at + done, step);
		}
		out_char(out, ']');
	}
}

void trace_fields_json(struct out *out, const struct trace_layout *layout, const u8 *data,
		       size_t size)
{
	bool first = true;

	out_char(out, '{');
	vec_for_each(field, &layout->fields) {
		const u8 *bytes;
		u32 length;

		if (field->is_common)
			continue;
		if (!first)
			out_char(out, ',');
		first = false;
		out_json_string(out, field->name);
		out_char(out, ':');
		bytes = trace_field_bytes(layout, field, data, size, &length);
		print_field(out, layout, field, bytes, length);
	}
	out_char(out, '}');
}
