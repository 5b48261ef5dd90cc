/*
 * printf(). The format and the string literals stay in the object. The other arguments are sent as
 * a struct, against whose BTF the tool checks the format.
 */
#pragma once

#include "buffer.h"
#include "strings.h"

#define BTL_PRINT_STRING 256

/* Applies step(n, argument) to each argument. */
#define btl_each_0(step)
#define btl_each_1(step, a) step(1, a)
#define btl_each_2(step, a, ...) step(2, a) btl_each_1(step, __VA_ARGS__)
#define btl_each_3(step, a, ...) step(3, a) btl_each_2(step, __VA_ARGS__)
#define btl_each_4(step, a, ...) step(4, a) btl_each_3(step, __VA_ARGS__)
#define btl_each_5(step, a, ...) step(5, a) btl_each_4(step, __VA_ARGS__)
#define btl_each_6(step, a, ...) step(6, a) btl_each_5(step, __VA_ARGS__)
#define btl_each_7(step, a, ...) step(7, a) btl_each_6(step, __VA_ARGS__)
#define btl_each_8(step, a, ...) step(8, a) btl_each_7(step, __VA_ARGS__)
#define btl_each_9(step, a, ...) step(9, a) btl_each_8(step, __VA_ARGS__)
#define btl_each_10(step, a, ...) step(10, a) btl_each_9(step, __VA_ARGS__)
#define btl_each_11(step, a, ...) step(11, a) btl_each_10(step, __VA_ARGS__)
#define btl_each_12(step, a, ...) step(12, a) btl_each_11(step, __VA_ARGS__)
#define btl_each_13(step, a, ...) step(13, a) btl_each_12(step, __VA_ARGS__)
#define btl_each_14(step, a, ...) step(14, a) btl_each_13(step, __VA_ARGS__)
#define btl_each_15(step, a, ...) step(15, a) btl_each_14(step, __VA_ARGS__)
#define btl_each_16(step, a, ...) step(16, a) btl_each_15(step, __VA_ARGS__)
#define btl_each_over(step, ...) _Static_assert(0, "printf takes 16 arguments at most");
#define btl_each_pick(_, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, \
		      count, ...)                                                                \
	btl_each_##count
#define btl_each(step, ...)                                                                     \
	btl_each_pick(_, ##__VA_ARGS__, over, over, over, over, over, over, over, over, 16, 15, \
		      14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, )(step, ##__VA_ARGS__)

/* typeof() refuses a bit-field. A comma expression avoids that, but makes an array decay. */
#define btl_print_types(n, argument)                                                              \
	typedef typeof(((void)0, (argument))) btl_value_##n;                                      \
	typedef typeof(__builtin_choose_expr(btl_is_pointer(btl_some(btl_value_##n)), (argument), \
					     btl_some(btl_value_##n))) btl_whole_##n;             \
	enum {                                                                                    \
		btl_array_##n = !__builtin_types_compatible_p(btl_value_##n, btl_whole_##n),      \
		btl_literal_##n = btl_array_##n && __builtin_constant_p(argument),                \
	};

#define btl_print_member(n, argument)                                                              \
	typeof(__builtin_choose_expr(btl_literal_##n, btl_some(char[0]),                           \
				     __builtin_choose_expr(btl_array_##n, btl_some(btl_whole_##n), \
							   btl_some(btl_value_##n)))) a##n;

#define btl_print_literal_member(n, argument) \
	char a##n[btl_literal_##n ? sizeof(btl_whole_##n) : 1];
#define btl_print_literal(n, argument) .a##n = __builtin_choose_expr(btl_literal_##n, argument, ""),

/* The array may be in kernel memory, so it needs a probe read. */
static __always_inline void btl_copy_array(void *to, __u32 size, const volatile void *from)
{
	if (size && bpf_probe_read_kernel(to, size, (const void *)from))
		btl_mark_unreadable(to, size);
}

#define btl_print_store(n, argument)                                                            \
	{                                                                                       \
		void *const btl_place = (void *)&((struct btl_arguments *)btl_buffer)->a##n;    \
		enum {                                                                          \
			btl_size = sizeof(btl_some(struct btl_arguments).a##n),                 \
			btl_place_size = btl_is_struct(btl_some(btl_value_##n)) ? btl_size : 0, \
		};                                                                              \
		__builtin_choose_expr(                                                          \
			btl_array_##n,                                                          \
			btl_copy_array(                                                         \
				btl_place, btl_size,                                            \
				__builtin_choose_expr(btl_array_##n, (argument), btl_place)),   \
			(void)(*(btl_value_##n *)btl_place = (argument)));                      \
	}

#define printf(format_literal, ...)                                                             \
	do {                                                                                    \
		enum {                                                                          \
			btl_string_size = BTL_PRINT_STRING                                      \
		};                                                                              \
		btl_each(btl_print_types, ##__VA_ARGS__) struct btl_arguments {                 \
			btl_each(btl_print_member, ##__VA_ARGS__)                               \
		};                                                                              \
		static const volatile struct {                                                  \
			BTL_CALL_MEMBERS(struct btl_arguments);                                 \
			__u32 stamp;                                                            \
			char format[sizeof("" format_literal)];                                 \
			struct {                                                                \
				btl_each(btl_print_literal_member, ##__VA_ARGS__)               \
			} literals;                                                             \
		} BTL_CALL BTL_NOTE = { BTL_CALL_VALUES, .format = format_literal,              \
					.literals = {                                           \
						btl_each(btl_print_literal, ##__VA_ARGS__) } }; \
                                                                                                \
		btl_with_buffer(struct btl_arguments) {                                         \
			btl_fill(struct btl_arguments, 0);                                      \
			btl_each(btl_print_store, ##__VA_ARGS__)                                \
				btl_send_call(struct btl_arguments);                            \
		}                                                                               \
	} while (0)
