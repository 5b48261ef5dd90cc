/*
 * For a trial compile of a one-liner, after bpftrace-lite.h. An update then only leaves the types
 * of its keys in the BTF, as a struct btl_keys_NAME (cli/one_liner/key_types.c).
 */
#pragma once

/* The real compile gives the warnings. */
#pragma clang diagnostic ignored "-Weverything"
#pragma clang diagnostic error "-Wimplicit-function-declaration"

/* Two members for each key. The second has a size only if the key is a literal. */
#define btl_key_members(n, argument)                                         \
	typeof(__builtin_choose_expr(btl_array_##n, btl_some(btl_whole_##n), \
				     btl_some(btl_value_##n))) key_##n;      \
	char is_literal_##n[btl_literal_##n];

#define btl_note_keys(name, value, ...)                                                  \
	({                                                                               \
		btl_each(btl_print_types, ##__VA_ARGS__) static struct btl_keys_##name { \
			btl_each(btl_key_members, ##__VA_ARGS__)                         \
		} *const btl_keys BTL_NOTE;                                              \
		(void)sizeof((value) + 0);                                               \
		0;                                                                       \
	})

#undef BTL_UPDATE
#undef stopwatch_start
#undef stopwatch_stop
#define BTL_UPDATE(name, KIND, value, ...) btl_note_keys(name, value __VA_OPT__(, ) __VA_ARGS__)
#define stopwatch_start(name, ...) btl_note_keys(name, 0, ##__VA_ARGS__)
#define stopwatch_stop(name, ns, ...) btl_note_keys(name, ns, ##__VA_ARGS__)
