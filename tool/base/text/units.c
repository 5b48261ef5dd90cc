#include "base/text/units.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

struct unit {
	const char *name;
	u64 scale;
};

/* Reads the number at *text and steps over it. strtoull() alone would take signs and spaces. */
static bool take_number(const char **text, int base, u64 *value)
{
	char *end;

	if (!isdigit((u8) * *text))
		return false;
	errno = 0;
	*value = strtoull(*text, &end, base);
	*text = end;
	return !errno;
}

int parse_unsigned(const char *text, u64 least, u64 most, u64 *value, struct error *err)
{
	const char *rest = text;

	if (!take_number(&rest, strncasecmp(text, "0x", 2) ? 10 : 16, value) || *rest ||
	    *value < least || *value > most)
		return fail_usage(err, "'%s' is not a whole number from %llu to %llu", text, least,
				  most);
	return 0;
}

/* A decimal number, perhaps with a fraction, and one of the units. */
static bool parse_scaled(const char *text, const struct unit *units, size_t count, u64 *result)
{
	u64 whole = 0, fraction = 0, denominator = 1;

	if (!(text[0] == '.' && isdigit((u8)text[1])) && !take_number(&text, 10, &whole))
		return false;
	if (*text == '.') {
		for (text++; isdigit((u8)*text); text++) {
			if (denominator < NS_PER_SECOND) {
				fraction = fraction * 10 + (*text - '0');
				denominator *= 10;
			}
		}
	}
	text += *text == ' ' && text[1];
	for (size_t i = 0; i < count; i++) {
		const unsigned __int128 scale = units[i].scale;
		const unsigned __int128 value = whole * scale + fraction * scale / denominator;

		if (strcasecmp(text, units[i].name) == 0) {
			*result = value;
			return value > 0 && value <= INT64_MAX;
		}
	}
	return false;
}

int parse_duration(const char *text, u64 *ns, struct error *err)
{
	static const struct unit units[] = {
		{ "", NS_PER_SECOND },	       { "ns", 1 },
		{ "us", NS_PER_US },	       { "µs", NS_PER_US },
		{ "ms", NS_PER_MS },	       { "s", NS_PER_SECOND },
		{ "m", 60 * NS_PER_SECOND },   { "min", 60 * NS_PER_SECOND },
		{ "h", 3600 * NS_PER_SECOND },
	};

	if (parse_scaled(text, units, ARRAY_SIZE(units), ns))
		return 0;
	fail_usage(err, "'%s' is not a duration", text);
	return error_hint(err, "write a number above 0 with ns, us, ms, s, m or h, such as 500ms");
}

int parse_size(const char *text, u64 bare_unit, u64 *bytes, struct error *err)
{
	const struct unit units[] = {
		{ "", bare_unit },  { "B", 1 },	       { "K", 1 << 10 },   { "KB", 1 << 10 },
		{ "KiB", 1 << 10 }, { "M", 1 << 20 },  { "MB", 1 << 20 },  { "MiB", 1 << 20 },
		{ "G", 1 << 30 },   { "GB", 1 << 30 }, { "GiB", 1 << 30 },
	};

	if (parse_scaled(text, units, ARRAY_SIZE(units), bytes))
		return 0;
	fail_usage(err, "'%s' is not a size", text);
	return error_hint(err, "write a number above 0 with K, M or G, such as 64K");
}

static bool take_range(const char **text, u32 most, u32_list *list)
{
	u64 first, last;

	*text += strspn(*text, " ");
	if (!take_number(text, 10, &first))
		return false;
	last = first;
	if (**text == '-' && (++*text, !take_number(text, 10, &last)))
		return false;
	if (last < first || last > most || list->count + (last - first) >= RANGES_MAX)
		return false;
	while (first <= last)
		vec_push(list, first++);
	return true;
}

int parse_ranges(const char *text, u32 most, u32_list *list, struct error *err)
{
	/* Spaces and newlines separate too: that is how pidof and pgrep print. */
	for (const char *rest = text; take_range(&rest, most, list); rest++) {
		if (!*rest) {
			sort_unique(list);
			return 0;
		}
		if (!strchr(", \n", *rest))
			break;
	}
	return fail_usage(err, "'%s' is not a list of numbers up to %u, such as 0,2-5", text, most);
}

/* Rounds to three significant digits of the first unit in which it stays below `limit`. */
static void out_scaled(struct out *out, u64 value, const struct unit *units, size_t count,
		       u64 limit)
{
	const struct unit *unit = units;
	u64 hundredths, tenths;

	while (unit < units + count - 1 && value >= limit * unit->scale - unit->scale / 2)
		unit++;
	if (unit == units || value / unit->scale >= 100) {
		out_unsigned(out, value / unit->scale + (value % unit->scale * 2 >= unit->scale));
		out_string(out, unit->name);
		return;
	}
	hundredths = ((unsigned __int128)value * 100 + unit->scale / 2) / unit->scale;
	tenths = ((unsigned __int128)value * 10 + unit->scale / 2) / unit->scale;
	if (hundredths < 1000) {
		out_unsigned(out, hundredths / 100);
		out_char(out, '.');
		out_unsigned_in(out, hundredths % 100, 2, '0');
	} else {
		out_unsigned(out, tenths / 10);
		if (tenths < 1000) {
			out_char(out, '.');
			out_unsigned(out, tenths % 10);
		}
	}
	out_string(out, unit->name);
}

void out_duration(struct out *out, u64 ns)
{
	static const struct unit units[] = {
		{ "ns", 1 }, { "us", NS_PER_US }, { "ms", NS_PER_MS }, { "s", NS_PER_SECOND }
	};

	out_scaled(out, ns, units, ARRAY_SIZE(units), 1000);
}

void out_size(struct out *out, u64 bytes)
{
	static const struct unit units[] = {
		{ "B", 1 },
		{ "KiB", 1ULL << 10 },
		{ "MiB", 1ULL << 20 },
		{ "GiB", 1ULL << 30 },
		{ "TiB", 1ULL << 40 },
		{ "PiB", 1ULL << 50 },
		{ "EiB", 1ULL << 60 },
	};

	out_scaled(out, bytes, units, ARRAY_SIZE(units), 1024);
}
