/* The formats of kernel tracepoints, from tracefs or from a recording's tracing data. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

struct payload_context;
struct trace_format;
struct trace_formats;

/* The arguments describe the machine that made the records. */
struct trace_formats *trace_formats_create(bool big_endian, u32 long_size, u32 page_size);
void trace_formats_free(struct trace_formats *formats);

/* `text` is a tracepoint's format file. */
const struct trace_format *trace_formats_add(struct trace_formats *formats, const char *system,
					     const char *text, size_t size, struct error *err);

/* `text` is tracefs's printk_formats, which names the constant strings that events point at. */
void trace_formats_add_strings(struct trace_formats *formats, const char *text, size_t size);
const char *trace_formats_strings(const struct trace_formats *formats); /* as given, or "" */

const struct trace_format *trace_formats_find(const struct trace_formats *formats, u64 id);
const char *trace_format_system(const struct trace_format *format);
const char *trace_format_name(const struct trace_format *format);
const char *trace_format_text(const struct trace_format *format); /* as given */

/* A hit as perf prints it, or as an object of its fields. False if the data is damaged. */
bool trace_format_print(struct out *out, const struct trace_format *format, const void *data,
			size_t size, const struct payload_context *context);
bool trace_format_json(struct out *out, const struct trace_format *format, const void *data,
		       size_t size);

/* Calls `visit` for each address that printing the hit would look up. */
void trace_format_each_address(const struct trace_format *format, const void *data, size_t size,
			       void (*visit)(u64 address, void *context), void *context);
