/* Payload types, printf formats and tracepoint formats, each with data to print by it. */
#include <bpf/btf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "records/payload.h"
#include "records/tracepoint/format.h"

#include "targets.h"

static const struct payload_context no_names;

/* In memory of its exact size, so that a read past the end is caught. */
static void *take_data(struct cursor *input, size_t *size)
{
	const size_t wanted = cursor_u8(input);

	*size = MIN(wanted, cursor_left(input));
	return xmemdup(cursor_take(input, *size), *size);
}

static void print_by(struct schema *schema, const void *data, size_t size)
{
	AUTO(out_free) struct out out = {};

	if (!schema)
		return;
	value_text(&out, schema, data, size, &no_names);
	value_json(&out, schema, data, size, &no_names);
	for (int json = 0; json < 2; json++)
		payload_print(&out, schema, data, size, &no_names, json);
	schema_free(schema);
}

static void print_by_btf(struct cursor input, const void *data, size_t size)
{
	struct btf *btf = btf__new(input.at, cursor_left(&input));
	struct error err;

	for (u32 id = 1; btf && id < MIN(btf__type_cnt(btf), 32); id++)
		print_by(schema_from_btf("type", btf, id, &err), data, size);
	btf__free(btf);
}

/* A byte that tells BTF from an encoded schema, the data, and the type. */
void fuzz_payload_types(struct cursor input)
{
	const bool is_btf = cursor_u8(&input) & 1;
	size_t size;
	AUTO_FREE void *data = take_data(&input, &size);
	struct error err;

	if (is_btf)
		print_by_btf(input, data, size);
	else
		print_by(schema_decode(input.at, cursor_left(&input), &err), data, size);
}

/* A byte that describes the machine, the data, and the format's text. */
void fuzz_trace_formats(struct cursor input)
{
	const u8 machine = cursor_u8(&input);
	struct trace_formats *formats =
		trace_formats_create(machine & 1, machine & 2 ? 4 : 8, 4096);
	size_t size;
	AUTO_FREE void *data = take_data(&input, &size);
	AUTO_FREE char *text = input_text(input);
	AUTO(out_free) struct out out = {};
	struct error err;
	const struct trace_format *format =
		trace_formats_add(formats, "system", text, strlen(text), &err);

	if (format) {
		trace_format_print(&out, format, data, size, &no_names);
		trace_format_json(&out, format, data, size);
	}
	trace_formats_free(formats);
}
