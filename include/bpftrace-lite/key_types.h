/*
 * For one-liners, whose aggregates get their keys from their uses. Such an aggregate is declared
 * without a key, and the tool writes hist(name, value, a, b) as
 *
 *	btl_infer(hist, (name, value), (member_a, a), (member_b, b))
 *
 * That declares the key's struct anew in a block of its own, and leaves it in the BTF, in a struct
 * btl_keys_NAME. cli/one_liner/key_types.c then gives it to the maps.
 */
#pragma once

#include "aggregates.h"
#include "print.h"
#include "stopwatch.h"

#define BTL_APPLY(macro, ...) macro(__VA_ARGS__)
#define BTL_ALL(...) __VA_ARGS__
#define BTL_FIRST(first, ...) first
#define BTL_REST(first, ...) __VA_ARGS__
#define BTL_OF_SEVERAL(several, one, first, ...) BTL_FIRST(__VA_OPT__(several, ) one, )

/* An array of char becomes a STRING, and a pointer loses its type. */
#define btl_key_type(n, key)                                                                      \
	btl_print_types(n, BTL_REST key) enum {                                                   \
		btl_text_##n =                                                                    \
			__builtin_types_compatible_p(btl_whole_##n, char[sizeof(btl_whole_##n)]), \
	};                                                                                        \
	typedef typeof(__builtin_choose_expr(                                                     \
		btl_text_##n, btl_some(STRING(sizeof(btl_whole_##n))),                            \
		__builtin_choose_expr(btl_is_pointer(btl_some(btl_value_##n)) && !btl_array_##n,  \
				      btl_some(const void *),                                     \
				      btl_some(btl_whole_##n)))) btl_member_##n;

#define btl_key_member(n, key) btl_member_##n BTL_FIRST key;

/* Two members for each key. The second has a size only if the key is a literal. */
#define btl_key_note(n, key)   \
	btl_whole_##n key_##n; \
	char is_literal_##n[btl_literal_##n];

/* C cannot fill a member from an array. */
#define btl_key_value(n, key)                                                         \
	, __builtin_choose_expr(                                                      \
		  btl_text_##n,                                                       \
		  kernel_str(__builtin_choose_expr(btl_text_##n, (BTL_REST key), ""), \
			     btl_text_##n ? sizeof(btl_whole_##n) : 1),               \
		  (BTL_REST key))

#define btl_values_of_several(...) btl_each(btl_key_value, __VA_ARGS__)
#define btl_value_of_one(key) , BTL_REST key

#define btl_type_of_several(name, ...)                \
	struct {                                      \
		btl_each(btl_key_member, __VA_ARGS__) \
	}

/* A stopwatch takes any number or pointer as it does without a declared key. */
#define btl_type_of_one(name, key)                                                            \
	__builtin_choose_expr((int)btl_kind_##name == BTL_STOPWATCH &&                        \
				      __builtin_classify_type(btl_some(btl_member_1)) < 12 && \
				      !btl_array_1,                                           \
			      btl_some(struct btl_any_key), btl_some(btl_member_1))

#define btl_infer_key(name, ...)                                                     \
	btl_each(btl_key_type, __VA_ARGS__)                                          \
		BTL_DECLARE_KEY(name, (int)btl_kind_##name,                          \
				BTL_OF_SEVERAL(btl_type_of_several, btl_type_of_one, \
					       __VA_ARGS__)(name, __VA_ARGS__));     \
	static struct btl_keys_##name {                                              \
		struct btl_key_##name whole;                                         \
		btl_each(btl_key_note, __VA_ARGS__)                                  \
	} *const btl_keys BTL_NOTE

#define btl_infer(call, head, ...)                                                             \
	({                                                                                     \
		BTL_APPLY(btl_infer_key, BTL_FIRST head, __VA_ARGS__);                         \
		BTL_APPLY(call,                                                                \
			  BTL_ALL head BTL_OF_SEVERAL(btl_values_of_several, btl_value_of_one, \
						      __VA_ARGS__)(__VA_ARGS__));              \
	})
