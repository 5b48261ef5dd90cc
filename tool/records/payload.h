/* The values in a payload, as text and as JSON. Output is escaped, and text stays on one line. */
#pragma once

#include "records/schema/schema.h"
#include "records/stream/record.h"

/* What printing needs from the stages above this one. A NULL function prints the bare number. */
struct payload_context {
	/* The symbol that holds a kernel or user address, or NULL. */
	const char *(*symbol)(const struct payload_context *context, u64 address, u64 *offset);

	/* Prints the `size` bytes of a DISPLAY_STACK field. */
	void (*stack)(const struct payload_context *context, struct out *out, const void *field,
		      size_t size, bool json);
};

/* Some bytes to be printed, and how. */
struct payload {
	const struct schema *schema; /* or NULL */
	const u8 *data;
	size_t size;
	const struct payload_context *context;
	bool json;
};

/* What a script sent: its fields, or the text of its printf. */
void payload_print(struct out *out, const struct payload *payload);

/*
 * For a sample of an event with a schema or a tracepoint format: `duration=1.42ms bytes=4096`, a
 * printf's text without its final newline, or what the tracepoint's format prints.
 */
void payload_text(struct out *out, const struct record *record,
		  const struct payload_context *context);

/* An object of its fields, without a span's duration; for EVENT_PRINT a string. */
void payload_json(struct out *out, const struct record *record,
		  const struct payload_context *context);

/* The same for any bytes of a known type, such as a key. A root that is no struct prints bare. */
void value_text(struct out *out, const struct schema *schema, const void *data, size_t size,
		const struct payload_context *context);
void value_json(struct out *out, const struct schema *schema, const void *data, size_t size,
		const struct payload_context *context);

/* Whether the sample is a span; if so its length, and the thread that it is about. */
bool payload_span(const struct record *record, u64 *duration_ns, u32 *subject_tid);

/* Calls `visit` for each address that printing the sample would look up. Cheap if none. */
void payload_each_address(const struct record *record, void (*visit)(u64 address, void *context),
			  void *context);
