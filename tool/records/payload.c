#include "records/payload.h"

#include "records/printf/print_render.h"
#include "records/schema/leaves.h"
#include "records/stream/catalog.h"
#include "records/tracepoint/format.h"

static inline const struct value_type *type_of(const struct schema *schema)
{
	static const struct value_type unknown;

	return schema ? &schema->type : &unknown;
}

void value_text(struct out *out, const struct schema *schema, const void *data, size_t size,
		const struct payload_context *context)
{
	value_print_bare(out, &(struct value){ type_of(schema), data, size, context, false });
}

void value_json(struct out *out, const struct schema *schema, const void *data, size_t size,
		const struct payload_context *context)
{
	value_print_bare(out, &(struct value){ type_of(schema), data, size, context, true });
}

static ALWAYS_INLINE void print_payload(struct out *out, const struct schema *schema,
					const void *data, size_t size,
					const struct payload_context *context, bool json)
{
	const struct value value = { type_of(schema), data, size, context, json };

	if (likely(schema && size >= schema->whole_size && size < schema->whole_limit))
		stencil_print(out, &schema->stencils[json], data, &value);
	else if (schema && schema->print_format)
		print_format_without_arguments(out, schema->print_format, json);
	else
		value_print_fields(out, &value);
}

void payload_print(struct out *out, const struct schema *schema, const void *data, size_t size,
		   const struct payload_context *context, bool json)
{
	print_payload(out, schema, data, size, context, json);
}

void payload_print_field(struct out *out, const struct schema *schema, const char *name,
			 const void *data, size_t size, const struct payload_context *context,
			 bool json)
{
	const struct value value = { &schema->type, data, size, context, json };

	for_each_member(member, schema->type.root)
		if (!strcmp(member->name, name))
			value_print_member(out, member, &value);
}

static inline void print_sample(struct out *out, const struct record *record,
				const struct payload_context *context, bool json)
{
	const struct event *event = record->event;

	if (likely(event->schema) || !event->tracepoint ||
	    !(json ? trace_format_json(out, event->tracepoint, record->body, record->body_size) :
		     trace_format_print(out, event->tracepoint, record->body, record->body_size,
					context)))
		print_payload(out, event->schema, record->body, record->body_size, context, json);
}

void payload_text(struct out *out, const struct record *record,
		  const struct payload_context *context)
{
	print_sample(out, record, context, false);
}

void payload_json(struct out *out, const struct record *record,
		  const struct payload_context *context)
{
	print_sample(out, record, context, true);
}

static bool load_member(const struct record *record, u32 index, u64 *value)
{
	const struct field *field = index ? &record->event->schema->fields.items[index] : NULL;

	if (!field || field->offset + field->size > record->body_size)
		return false;
	*value = scalar_load(field, (const u8 *)record->body + field->offset);
	return !field->is_signed || (s64)*value >= 0;
}

bool payload_span(const struct record *record, u64 *duration_ns, u32 *subject_tid)
{
	const struct schema *schema = record->event->schema;
	u64 value;

	if (!schema || !load_member(record, schema->duration_field, &value))
		return false;
	if (__builtin_mul_overflow(value, schema->duration_scale, duration_ns))
		*duration_ns = UINT64_MAX;
	*subject_tid = load_member(record, schema->subject_field, &value) ? value : record->tid;
	return true;
}

bool payload_request(const struct record *record, u64 *id)
{
	const struct schema *schema = record->event->schema;

	return schema && load_member(record, schema->request_field, id);
}

struct address_walk {
	const u8 *data;
	void (*visit)(u64 address, void *context);
	void *context;
};

static void visit_symbol(const struct field *field, u32 offset, void *context)
{
	const struct address_walk *walk = context;

	if (field->display == DISPLAY_SYMBOL)
		walk->visit(scalar_load(field, walk->data + offset), walk->context);
}

void payload_each_address(const struct record *record, void (*visit)(u64 address, void *context),
			  void *context)
{
	const struct event *event = record->event;

	if (event->schema && event->schema->has_symbols)
		schema_each_leaf(event->schema, record->body_size, visit_symbol,
				 &(struct address_walk){ record->body, visit, context });
	else if (event->tracepoint)
		trace_format_each_address(event->tracepoint, record->body, record->body_size, visit,
					  context);
}
