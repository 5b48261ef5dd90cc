/* Strings: as values, for printf(), fields and keys, and read in place. */
#pragma once

#include "control.h"
#include "macros.h"
#include "string_reads.h"

/*
 * Wrapping an array in a struct lets it be assigned and returned. The tool recognises the member's
 * name. Do not generate these with a macro: clang would then embed no source for this file in the
 * debug info, and fail on asm().
 */
/* clang-format off */
struct btl_string_16 { char btl_text[16]; } __attribute__((aligned(8)));
struct btl_string_32 { char btl_text[32]; } __attribute__((aligned(8)));
struct btl_string_64 { char btl_text[64]; } __attribute__((aligned(8)));
struct btl_string_128 { char btl_text[128]; } __attribute__((aligned(8)));
struct btl_string_256 { char btl_text[256]; } __attribute__((aligned(8)));
struct btl_string_1024 { char btl_text[1024]; } __attribute__((aligned(8)));
struct btl_string_4096 { char btl_text[4096]; } __attribute__((aligned(8)));
/* clang-format on */
BTL_DECLARED(btl_some(struct btl_string_16).BTL_STRING_MEMBER);

#define btl_string_or(size, limit, larger) \
	__builtin_choose_expr((size) <= limit, btl_some(struct btl_string_##limit), larger)

/* The smallest of those types that has `size` bytes. */
/* clang-format off */
#define STRING(size)                                                                         \
	typeof(btl_string_or(size, 16, btl_string_or(size, 32, btl_string_or(size, 64,       \
	       btl_string_or(size, 128, btl_string_or(size, 256, btl_string_or(size, 1024,   \
	       btl_some(struct btl_string_4096))))))))
/* clang-format on */

typedef struct btl_string_16 btl_comm_t;
typedef struct btl_string_64 btl_str_t;
#define comm_t btl_comm_t
#define str_t btl_str_t

#define btl_room(field)                                                                      \
	({                                                                                   \
		_Static_assert(!__builtin_types_compatible_p(typeof(field),                  \
							     typeof(((void)0, (field)))) ||  \
				       btl_is_struct(field),                                 \
			       "a string is read into an array or a STRING, not a pointer"); \
		sizeof(field);                                                               \
	})

/* These fill an array of char or a STRING, such as a field in the block of emit_with(). */
#define read_user_str(field, pointer) \
	btl_read_string((char *)&(field), btl_room(field), (const void *)(pointer), 1)
#define read_kernel_str(field, pointer) \
	btl_read_string((char *)&(field), btl_room(field), (const void *)(pointer), 0)
#define read_comm(field) bpf_get_current_comm(&(field), btl_room(field))

/*
 * printf() shadows these three names, so that a string is read straight into its payload and can be
 * longer than the stack allows.
 */
enum {
	btl_string_size = sizeof(str_t),
	btl_place_size = 0
};
static void *const btl_place __attribute__((unused));

#define btl_string_value(user, pointer, size, ...)                                           \
	__builtin_choose_expr(                                                               \
		sizeof(STRING(size)) == btl_place_size,                                      \
		*(btl_read_string(btl_place, btl_place_size, (const void *)(pointer), user), \
		  (STRING(size) *)btl_place),                                                \
		({                                                                           \
			_Static_assert((size) <= 4096, "a string has 4096 bytes at most");   \
			_Static_assert((size) <= 128 || btl_string_size != sizeof(str_t),    \
				       "too long for the stack: use emit_with() and "        \
				       "read_user_str() or read_kernel_str()");              \
			STRING(size) btl_string = {};                                        \
			btl_read_string(btl_string.btl_text, sizeof(btl_string),             \
					(const void *)(pointer), user);                      \
			btl_string;                                                          \
		}))

/* The string at a pointer, as a str_t; or as a STRING(size), given a size too. */
#define user_str(...) btl_string_value(1, __VA_ARGS__, btl_string_size, )
#define kernel_str(...) btl_string_value(0, __VA_ARGS__, btl_string_size, )

/* The name of the current task, as a comm_t. */
#define comm()                       \
	({                           \
		comm_t btl_comm;     \
		read_comm(btl_comm); \
		btl_comm;            \
	})

static __always_inline int btl_same_bytes(const volatile char *a, const volatile char *b,
					  __u32 size)
{
	for (__u32 i = 0; i < size; i++) {
		const char c = a[i];

		if (c != b[i])
			return 0;
		if (!c)
			break;
	}
	return 1;
}

#define btl_chars(string)                                                                       \
	__builtin_choose_expr(                                                                  \
		btl_is_struct(string),                                                          \
		__builtin_choose_expr(btl_is_struct(string), string, btl_some(str_t)).btl_text, \
		string)

/* Each side is a string value, a literal, or an array in the script's own memory. */
#define str_equal(a, b) \
	btl_same_bytes(btl_chars(a), btl_chars(b), btl_lesser(btl_room(a), btl_room(b)))
#define str_starts_with(string, literal)               \
	(btl_room(string) >= sizeof("" literal) - 1 && \
	 btl_same_bytes(btl_chars(string), literal, sizeof(literal) - 1))
