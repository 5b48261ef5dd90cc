/* The values in a payload, as text and as JSON. Output is escaped, and text stays on one line. */
#pragma once

#include "records/schema/schema.h"
#include "records/stream/record.h"

/* What a script sent: its fields, or the text of its printf. `schema` may be NULL. */
void payload_print(struct out *out, const struct schema *schema, const void *data, size_t size,
		   const struct payload_context *context, bool json);

/*
 * For a sample of an event with a schema or a tracepoint format: `duration=1.42ms bytes=4096`, a
 * printf's text without its final newline, or what the tracepoint's format prints.
 */
void payload_text(struct out *out, const struct record *record,
		  const struct payload_context *context);

/* An object of its fields, without a span's duration; for EVENT_PRINT a string. */
void payload_json(struct out *out, const struct record *record,
		  const struct payload_context *context);

/* The same for any bytes of a known type, such as a key. A scalar prints without a label. */
void value_text(struct out *out, const struct schema *schema, const void *data, size_t size,
		const struct payload_context *context);
void value_json(struct out *out, const struct schema *schema, const void *data, size_t size,
		const struct payload_context *context);

/* As payload_print(), given only the bytes of the field `name`. Nothing if there is no such field.
 */
void payload_print_field(struct out *out, const struct schema *schema, const char *name,
			 const void *data, size_t size, const struct payload_context *context,
			 bool json);

/* Whether the sample is a span; if so its length, and the thread that it is about. */
bool payload_span(const struct record *record, u64 *duration_ns, u32 *subject_tid);

/* The value of its handoff_t field, if it has one. */
bool payload_request(const struct record *record, u64 *id);

/* Calls `visit` for each address that printing the sample would look up. Cheap if none. */
void payload_each_address(const struct record *record, void (*visit)(u64 address, void *context),
			  void *context);
