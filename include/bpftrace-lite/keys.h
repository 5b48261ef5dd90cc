/* What aggregates and stopwatches have in common: a hash map, its keys, and its lost updates. */
#pragma once

#include "aggregate_abi.h"
#include "strings.h"

/* The tool chooses the size. */
#define BTL_HASH(map, name, flags, value_type)           \
	struct {                                         \
		__uint(type, 1 /* BPF_MAP_TYPE_HASH */); \
		__uint(map_flags, flags);                \
		__type(key, struct btl_key_##name);      \
		__type(value, value_type);               \
	} map(name) SEC(".maps")

/* C cannot see a typedef, so this only rules out what is too narrow, a string or a stack. */
#define BTL_MAY_HOLD_SYMBOL(type)                                                        \
	(_Alignof(type) >= 8 && !__builtin_types_compatible_p(type, struct btl_stack) && \
	 !__builtin_types_compatible_p(type, STRING(sizeof(type))))

/* The key follows the id without a gap, even if it has an __int128. */
#define BTL_DECLARE_KEY(name, kind, ...)                                                           \
	typedef typeof(__VA_ARGS__) btl_keytype_##name;                                            \
	typedef btl_keytype_##name btl_placed_##name __attribute__((aligned(8)));                  \
	struct btl_key_##name {                                                                    \
		struct btl_cell_id id;                                                             \
		btl_placed_##name key;                                                             \
		struct btl_key_owner                                                               \
			owner[(kind) != BTL_STOPWATCH && BTL_MAY_HOLD_SYMBOL(btl_keytype_##name)]; \
	};                                                                                         \
	_Static_assert(sizeof(BTL_KEY_OF(name)) <= BTL_MAX_KEY,                                    \
		       "the key of " #name " is larger than 192 bytes")

/* The first arguments fill a struct btl_shape; the rest are the key's type, commas and all. */
#define BTL_DECLARE(name, kind, low, high, step, ...)                \
	BTL_DECLARE_KEY(name, kind, __VA_ARGS__);                    \
	enum {                                                       \
		btl_kind_##name = kind                               \
	};                                                           \
	static const struct btl_shape btl_shape_##name               \
		__attribute__((unused)) = { kind, low, high, step }; \
	struct btl_aggregate BTL_AGGREGATE_STATE(name)               \
		SEC(".data") = { .shape = { kind, low, high, step } }

#define BTL_KEY_OF(name) (((struct btl_key_##name *)0)->key)
#define BTL_KEY_IS(name, type) __builtin_types_compatible_p(typeof(BTL_KEY_OF(name)), type)
#define BTL_KEY_IS_STRING(name)                              \
	(BTL_KEY_IS(name, char[sizeof(BTL_KEY_OF(name))]) || \
	 BTL_KEY_IS(name, STRING(sizeof(BTL_KEY_OF(name)))))
#define BTL_KEY_IS_STRUCT(name) (__builtin_classify_type(BTL_KEY_OF(name)) >= 12)

/* The arguments after the first, or if there are none, the first. */
#define BTL_OR_ELSE(fallback, ...) BTL_OR_ELSE_##__VA_OPT__(GIVEN)(fallback, __VA_ARGS__)
#define BTL_OR_ELSE_(fallback, ...) fallback
#define BTL_OR_ELSE_GIVEN(fallback, ...) __VA_ARGS__

/* The key of a stopwatch that is declared without one: any integer or pointer. */
struct btl_any_key {
	__u64 number;
};

/* `room` includes the NUL. A string value is copied whole, to keep a BTL_UNREADABLE marker. */
static __always_inline void btl_set_text_key(char *key, __u32 room, const void *given, int is_value)
{
	if (is_value) {
		for (__u32 i = 0; i < room - 1; i++)
			key[i] = ((const char *)given)[i];
	} else if (bpf_probe_read_kernel_str(key, room, *(const void *const *)given) < 0) {
		btl_mark_unreadable(key, room);
	}
}

/*
 * Sets btl_key.key from one value of its type, from one value for each member, or from any kind of
 * string. The arguments are never split, since a compound literal may contain commas. The pragmas
 * reject too many or too few members, and an array that would be truncated to one byte of its
 * address. A char array that is full has no NUL, so the copy is limited to its size.
 */
/* clang-format off */
#define BTL_SET_KEY(name, ...)                                                                    \
	_Pragma("clang diagnostic push")                                                          \
	_Pragma("clang diagnostic ignored \"-Wmissing-braces\"")                                  \
	_Pragma("clang diagnostic ignored \"-Wunused-value\"")                                    \
	_Pragma("clang diagnostic error \"-Wmissing-field-initializers\"")                        \
	_Pragma("clang diagnostic error \"-Wexcess-initializers\"")                               \
	_Pragma("clang diagnostic error \"-Wint-conversion\"")                                    \
	typedef typeof(((void)0, __VA_ARGS__)) btl_last;                                          \
	enum {                                                                                    \
		btl_is_number = BTL_KEY_IS(name, struct btl_any_key),                             \
		btl_is_text = BTL_KEY_IS_STRING(name) && !BTL_KEY_IS(name, btl_last),             \
		btl_is_value = __builtin_types_compatible_p(btl_last, STRING(sizeof(btl_last))),  \
	};                                                                                        \
	typedef typeof(__builtin_choose_expr(                                                     \
		btl_is_pointer(btl_some(btl_last)), (__VA_ARGS__), btl_some(btl_last))) btl_whole;\
	enum {                                                                                    \
		btl_is_array = !__builtin_types_compatible_p(btl_whole, btl_last),                \
		btl_limit = btl_is_array || btl_is_value ? sizeof(btl_whole) + 1 : BTL_MAX_KEY,   \
	};                                                                                        \
	_Static_assert(!btl_is_text || btl_is_value || btl_is_pointer(btl_some(btl_last)),        \
		       "the key of " #name " is a string");                                       \
	_Static_assert(!btl_is_number || !(btl_is_array || btl_is_struct(btl_some(btl_last))),    \
		       "a key that is no integer or pointer needs its type: "                     \
		       "STOPWATCH(" #name ", KEY_TYPE)");                                         \
	const struct {                                                                            \
		struct btl_cell_id id;                                                            \
		typeof(__builtin_choose_expr(btl_is_number || btl_is_text, btl_some(btl_last),    \
					     BTL_KEY_OF(name))) key;                              \
	} btl_given = { {}, __VA_ARGS__ };                                                        \
	_Pragma("clang diagnostic pop")                                                           \
	asm volatile("" : : "r"(&btl_key) : "memory"); /* keep the zeroes in the padding */  \
	if (btl_is_number)                                                                        \
		*(btl_word *)&btl_key.key =                                                       \
			(__u64)__builtin_choose_expr(btl_is_number, btl_given.key, 0);            \
	else if (btl_is_text)                                                                     \
		btl_set_text_key((char *)&btl_key.key, btl_lesser(sizeof(btl_key.key), btl_limit),\
				 &btl_given.key, btl_is_value);                                   \
	else                                                                                      \
		__builtin_memcpy((void *)&btl_key.key, &btl_given.key,                            \
				 btl_lesser(sizeof(btl_key.key), sizeof(btl_given.key)));         \
	if (BTL_KEY_IS_STRUCT(name) && !BTL_KEY_IS_STRING(name) && !btl_is_number)                \
		btl_clear_padding(&btl_key.id, sizeof(btl_key), &BTL_AGGREGATE_STATE(name))
/* clang-format on */

/* Declares btl_key, all zeroes: an initializer would leave its last bytes undefined. */
#define BTL_NEW_KEY(name)              \
	struct btl_key_##name btl_key; \
	__builtin_memset(&btl_key, 0, sizeof(btl_key))

static __always_inline void btl_clear_padding(struct btl_cell_id *id, __u32 size,
					      const struct btl_aggregate *aggregate)
{
	btl_word *words = (void *)(id + 1);

#pragma unroll
	for (__u32 i = 0; i < BTL_MAX_KEY / 8; i++)
		if (sizeof(*id) + i * 8 < size)
			words[i] &= ~aggregate->padding[i];
}

#define BTL_ENOENT 2
#define BTL_E2BIG 7
#define BTL_ENOMEM 12

/* `error` is an int: some kernels leave the upper half of a map helper's result undefined. */
static __always_inline void btl_count_lost(struct btl_aggregate *aggregate, int error)
{
	if (error == -BTL_E2BIG)
		__sync_fetch_and_add(&aggregate->lost[BTL_MAP_FULL], 1);
	else if (error == -BTL_ENOMEM)
		__sync_fetch_and_add(&aggregate->lost[BTL_NO_MEMORY], 1);
	else
		__sync_fetch_and_add(&aggregate->lost[BTL_MAP_BUSY], 1);
}
