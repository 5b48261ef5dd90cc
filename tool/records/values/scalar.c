#include "records/values/scalar.h"

#include <arpa/inet.h>
#include <math.h>

#include "bpftrace-lite/abi.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "bit-fields are read from the low end");

u128 scalar_load_wide(const struct field *field, const u8 *at)
{
	const u32 size = MIN(field->size, sizeof(u128));
	const u32 spare = (128 - (field->bit_size ?: size * 8)) % 128;
	u128 value = 0;

	for (u32 i = 0; i < size; i++)
		value |= (u128)at[i] << 8 * i;
	value = value >> field->bit_offset << spare;
	return field->is_signed ? (u128)((s128)value >> spare) : value >> spare;
}

double scalar_load_float(const struct field *field, const u8 *at)
{
	double wide = NAN;
	float narrow;

	if (field->size == sizeof(narrow)) {
		memcpy(&narrow, at, sizeof(narrow));
		return narrow;
	}
	if (field->size == sizeof(wide))
		memcpy(&wide, at, sizeof(wide));
	return wide;
}

bool string_is_unreadable(const u8 *at, size_t size)
{
	const size_t mark_size = sizeof(BTL_UNREADABLE) - 1;

	return size >= mark_size && !memcmp(at, BTL_UNREADABLE, mark_size);
}

void out_integer128(struct out *out, u128 value, bool is_signed)
{
	const u64 piece = 10000000000000000000ULL;
	const u32 piece_digits = 19;
	u64 low[2];
	u32 count = 0;

	if (is_signed && (s128)value < 0) {
		out_char(out, '-');
		value = -value;
	}
	for (; count < ARRAY_SIZE(low) && value >= piece; value /= piece)
		low[count++] = value % piece;
	out_unsigned(out, value);
	while (count)
		out_unsigned_in(out, low[--count], piece_digits, '0');
}

void out_pointer(struct out *out, u64 address)
{
	out_string(out, "0x");
	out_hex(out, address);
}

static const char *errno_name(u64 code)
{
	/* User space never sees these, but a probe does. */
	static const char *const internal[] = {
		"ERESTARTSYS",
		"ERESTARTNOINTR",
		"ERESTARTNOHAND",
		"ENOIOCTLCMD",
		"ERESTART_RESTARTBLOCK",
		"EPROBE_DEFER",
		"EOPENSTALE",
		"ENOPARAM",
		NULL,
		"EBADHANDLE",
		"ENOTSYNC",
		"EBADCOOKIE",
		"ENOTSUPP",
		"ETOOSMALL",
		"ESERVERFAULT",
		"EBADTYPE",
		"EJUKEBOX",
		"EIOCBQUEUED",
		"ERECALLCONFLICT",
		"ENOGRACE",
	};
	const u64 first_internal = 512;

	if (code < first_internal)
		return strerrorname_np((int)code);
	return code - first_internal < ARRAY_SIZE(internal) ? internal[code - first_internal] :
							      NULL;
}

void out_errno(struct out *out, s64 result)
{
	const char *name = result < 0 ? errno_name(-(u64)result) : NULL;

	if (name) {
		out_char(out, '-');
		out_string(out, name);
	} else {
		out_signed(out, result);
	}
}

void out_ip_address(struct out *out, const u8 *bytes, size_t size)
{
	char text[INET6_ADDRSTRLEN];
	struct in6_addr address;

	if (size == sizeof(address)) {
		memcpy(&address, bytes, sizeof(address));
		out_string(out, inet_ntop(AF_INET6, &address, text, sizeof(text)));
		return;
	}
	for (size_t i = 0; i < size; i++) {
		if (i)
			out_char(out, '.');
		out_unsigned(out, bytes[i]);
	}
}

void out_symbol(struct out *out, const struct payload_context *context, u64 address,
		bool with_offset, escaper escape)
{
	u64 offset = 0;
	const char *name =
		context && context->symbol ? context->symbol(context, address, &offset) : NULL;

	if (!name) {
		out_pointer(out, address);
		return;
	}
	escape(out, name, strlen(name));
	if (with_offset) {
		out_char(out, '+');
		out_pointer(out, offset);
	}
}
