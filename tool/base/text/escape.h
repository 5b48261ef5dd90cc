/*
 * Escaping untrusted bytes for output. Valid UTF-8 is kept. Control characters (including C1 and
 * bidirectional controls) and invalid UTF-8 are escaped.
 */
#pragma once

#include "base/containers/out.h"

/* For a terminal, on one line: \n, \t, \r and \xNN. A backslash stays as it is, as in perf. */
void escape_text(struct out *out, const char *text, size_t size);

/* The same, but line ends and tabs are kept: for messages. */
void escape_lines(struct out *out, const char *text, size_t size);

/* The inside of a JSON string, without the quotes. Invalid UTF-8 becomes U+FFFD. */
void escape_json(struct out *out, const char *text, size_t size);

/* A whole JSON value: the string in quotes, or null for NULL. */
void out_json_string(struct out *out, const char *text);

/* escape_text() for XML content and attributes. */
void escape_xml(struct out *out, const char *text, size_t size);
