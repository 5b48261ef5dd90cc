#include "base/text/escape.h"

#include "base/containers/cursor.h"

#define NOT_UTF8 UINT32_MAX

enum style {
	TEXT,
	LINES,
	JSON,
	XML
};

/* The character at `text`, and its length in *size. A bad byte is NOT_UTF8, of length 1. */
static u32 decode(const u8 *text, size_t *size)
{
	static const u32 least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const size_t available = *size;
	const u32 length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
	u32 code = text[0] & (0x7f >> length);

	*size = 1;
	if (text[0] < 0x80)
		return text[0];
	if (text[0] < 0xc0 || text[0] > 0xf4 || length > available)
		return NOT_UTF8;
	for (u32 i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return NOT_UTF8;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return NOT_UTF8;
	*size = length;
	return code;
}

/* Whether it can move a cursor, break a line or reorder text, or is forbidden in XML. */
static bool is_control(u32 code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
	       code == 0xfffe || code == 0xffff;
}

static inline const char *replacement(u32 code, enum style style)
{
	switch (code) {
	case '\n':
		return style == LINES ? "\n" : "\\n";
	case '\t':
		return style == LINES ? "\t" : "\\t";
	case '\r':
		return "\\r";
	case '\\':
		return style == JSON ? "\\\\" : NULL;
	case '"':
		return style == JSON ? "\\\"" : style == XML ? "&quot;" : NULL;
	case '\'':
		return style == XML ? "&#39;" : NULL;
	case '&':
		return style == XML ? "&amp;" : NULL;
	case '<':
		return style == XML ? "&lt;" : NULL;
	case '>':
		return style == XML ? "&gt;" : NULL;
	case NOT_UTF8:
		return style == JSON ? "\\ufffd" : NULL;
	default:
		return NULL;
	}
}

/* Appends one character, and returns how many bytes it had. */
static size_t escape_one(struct out *out, const u8 *text, size_t size, enum style style)
{
	const u32 code = decode(text, &size);
	const char *other = replacement(code, style);

	if (other) {
		out_string(out, other);
	} else if (code != NOT_UTF8 && !is_control(code)) {
		out_bytes(out, text, size);
	} else if (style == JSON) {
		out_string(out, "\\u");
		out_hex_in(out, code, 4, '0');
	} else {
		for (size_t i = 0; i < size; i++) {
			out_string(out, "\\x");
			out_hex_in(out, text[i], 2, '0');
		}
	}
	return size;
}

static inline bool is_plain(u8 byte, enum style style)
{
	if (byte < 0x20 || byte > 0x7e)
		return false;
	if (style == JSON)
		return byte != '"' && byte != '\\';
	return style != XML || !replacement(byte, XML);
}

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

/* Tests eight bytes at once: each term sets the top bit of a byte that needs escaping. */
static inline bool are_plain(u64 bytes, enum style style)
{
	u64 faults = bytes | (bytes - EACH_BYTE(0x20)) | (bytes + EACH_BYTE(0x7f - 0x7e));

	if (style == JSON)
		faults |= ((bytes ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
			  ((bytes ^ EACH_BYTE('\\')) - EACH_BYTE(1));
	return style != XML && !(faults & EACH_BYTE(0x80));
}

/* Fast path for text that needs no escapes. The last 8-byte copy may overlap the one before. */
static ALWAYS_INLINE bool copy_if_plain(char *to, const char *text, size_t size, enum style style)
{
	if (size < sizeof(u64))
		return false;
	for (size_t i = 0; i < size - sizeof(u64); i += sizeof(u64)) {
		if (!are_plain(load_u64(text + i), style))
			return false;
		memcpy(to + i, text + i, sizeof(u64));
	}
	memcpy(to + size - sizeof(u64), text + size - sizeof(u64), sizeof(u64));
	return are_plain(load_u64(text + size - sizeof(u64)), style);
}

static ALWAYS_INLINE void escape(struct out *out, const char *text, size_t size, enum style style)
{
	if (copy_if_plain(out_reserve(out, size), text, size, style)) {
		out->size += size;
		return;
	}
	for (size_t i = 0; i < size;) {
		char *to = out_reserve(out, size - i);

		while (i < size && is_plain(text[i], style))
			*to++ = text[i++];
		out_advance(out, to);
		if (i < size)
			i += escape_one(out, (const u8 *)text + i, size - i, style);
	}
}

void escape_text(struct out *out, const char *text, size_t size)
{
	escape(out, text, size, TEXT);
}

void escape_lines(struct out *out, const char *text, size_t size)
{
	escape(out, text, size, LINES);
}

void escape_json(struct out *out, const char *text, size_t size)
{
	escape(out, text, size, JSON);
}

void escape_xml(struct out *out, const char *text, size_t size)
{
	escape(out, text, size, XML);
}

void out_json_string(struct out *out, const char *text)
{
	if (!text) {
		out_string(out, "null");
		return;
	}
	out_char(out, '"');
	escape_json(out, text, strlen(text));
	out_char(out, '"');
}
