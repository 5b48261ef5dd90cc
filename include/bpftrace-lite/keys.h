/* What aggregates and stopwatches have in common: a hash map, its keys, and its lost updates. */
#pragma once

#include "aggregate_abi.h"
#include "control.h"

/* The tool chooses the size. */
#define BTL_HASH(map, name, flags, value_type)           \
	struct {                                         \
		__uint(type, 1 /* BPF_MAP_TYPE_HASH */); \
		__uint(map_flags, flags);                \
		__type(key, struct btl_key_##name);      \
		__type(value, value_type);               \
	} map##name SEC(".maps")

/* The first arguments fill a struct btl_shape; the rest are the key's type, commas and all. */
#define BTL_DECLARE(name, kind, low, high, step, ...)                    \
	struct btl_key_##name {                                          \
		struct btl_cell_id id;                                   \
		typeof(__VA_ARGS__) key;                                 \
	};                                                               \
	_Static_assert(sizeof(BTL_KEY_OF(name)) <= BTL_MAX_KEY,          \
		       "the key of " #name " is larger than 192 bytes"); \
	enum {                                                           \
		btl_kind_##name = kind                                   \
	};                                                               \
	static const struct btl_shape btl_shape_##name                   \
		__attribute__((unused)) = { kind, low, high, step };     \
	struct btl_aggregate btl_aggregate_##name SEC(                   \
		".data") = { .shape = { kind, low, high, step } }

#define BTL_KEY_OF(name) (((struct btl_key_##name *)0)->key)
#define BTL_KEY_IS(name, type) __builtin_types_compatible_p(typeof(BTL_KEY_OF(name)), type)
#define BTL_KEY_IS_STRING(name) BTL_KEY_IS(name, char[sizeof(BTL_KEY_OF(name))])
#define BTL_KEY_IS_STRUCT(name) (__builtin_classify_type(BTL_KEY_OF(name)) >= 12)

/* The arguments after the first, or if there are none, the first. */
#define BTL_OR_ELSE(fallback, ...) BTL_OR_ELSE_##__VA_OPT__(GIVEN)(fallback, __VA_ARGS__)
#define BTL_OR_ELSE_(fallback, ...) fallback
#define BTL_OR_ELSE_GIVEN(fallback, ...) __VA_ARGS__

/* How much of a string to copy, with its NUL: a full array has none, and must not be overrun. */
#define BTL_KEY_ROOM(name, text)                                           \
	(__builtin_types_compatible_p(typeof(text), char[sizeof(text)]) && \
			 sizeof(text) < sizeof(BTL_KEY_OF(name)) ?         \
		 sizeof(text) + 1 :                                        \
		 sizeof(BTL_KEY_OF(name)))

/*
 * Sets btl_key.key from one value of its type, or from one for each member. The pragmas make an
 * error of a member too many or too few, and of an array that would become one byte of a pointer.
 */
/* clang-format off */
#define BTL_SET_KEY(name, first, ...)                                                             \
	_Pragma("clang diagnostic push")                                                          \
	_Pragma("clang diagnostic ignored \"-Wmissing-braces\"")                                  \
	_Pragma("clang diagnostic error \"-Wmissing-field-initializers\"")                        \
	_Pragma("clang diagnostic error \"-Wexcess-initializers\"")                               \
	_Pragma("clang diagnostic error \"-Wint-conversion\"")                                    \
	const struct btl_key_##name btl_given = {                                                 \
		{}, __builtin_choose_expr(BTL_KEY_IS_STRING(name), 0, first), __VA_ARGS__         \
	};                                                                                        \
	const void *const btl_text = __builtin_choose_expr(BTL_KEY_IS_STRING(name), first, 0L);   \
	_Pragma("clang diagnostic pop")                                                           \
	asm volatile("" : : "r"(&btl_key) : "memory"); /* the zeroes stay, even under padding */  \
	if (BTL_KEY_IS_STRING(name))                                                              \
		bpf_probe_read_kernel_str(&btl_key.key, BTL_KEY_ROOM(name,                        \
			__builtin_choose_expr(BTL_KEY_IS_STRING(name), first, 0L)), btl_text);    \
	else                                                                                      \
		__builtin_memcpy((void *)&btl_key.key, &btl_given.key, sizeof(btl_key.key));      \
	if (BTL_KEY_IS_STRUCT(name) && !BTL_KEY_IS_STRING(name))                                  \
		btl_clear_padding(&btl_key.id, sizeof(btl_key), &btl_aggregate_##name)
/* clang-format on */

/* Declares btl_key, all zeroes: an initializer would leave its last bytes undefined. */
#define BTL_NEW_KEY(name)              \
	struct btl_key_##name btl_key; \
	__builtin_memset(&btl_key, 0, sizeof(btl_key))

static __always_inline void btl_clear_padding(struct btl_cell_id *id, __u32 size,
					      const struct btl_aggregate *aggregate)
{
	__u64 __attribute__((may_alias)) *words = (void *)(id + 1);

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
