/*
 * Results kept in the kernel. Each is declared with a name and perhaps the type of a key, and
 * updated with that name, a value, and the key or each of its members:
 *
 *	HIST(read_ns);                              hist(read_ns, ns);
 *	COUNT(calls, struct { u32 pid; int fd; });  count(calls, pid, fd);
 *
 * The arguments are evaluated only if the call acts, that is, for the run's target.
 */
#pragma once

#include "cells.h"
#include "stack.h"

#define HIST(name, ...) BTL_AGGREGATE(name, BTL_HIST, 0, 0, 0, __VA_ARGS__)
#define COUNT(name, ...) BTL_AGGREGATE(name, BTL_COUNT, 0, 0, 0, __VA_ARGS__)
#define SUM(name, ...) BTL_AGGREGATE(name, BTL_SUM, 0, 0, 0, __VA_ARGS__)
#define MINIMUM(name, ...) BTL_AGGREGATE(name, BTL_MINIMUM, 0, 0, 0, __VA_ARGS__)
#define MAXIMUM(name, ...) BTL_AGGREGATE(name, BTL_MAXIMUM, 0, 0, 0, __VA_ARGS__)
#define MEAN(name, ...) BTL_AGGREGATE(name, BTL_MEAN, 0, 0, 0, __VA_ARGS__)
#define STATS(name, ...) BTL_AGGREGATE(name, BTL_STATS, 0, 0, 0, __VA_ARGS__)

/* Buckets of width `step` from `low` up to `high`, plus one for underflow and one for overflow. */
#define LINEAR_HIST(name, low, high, step, ...)                                                \
	_Static_assert((__s64)(step) > 0, "the step of " #name " must be more than 0");        \
	_Static_assert((__s64)(low) < (__s64)(high), "the range of " #name " is empty");       \
	_Static_assert(((__u64)(high) - (low)-1) / ((step) ?: -1ULL) < BTL_MAX_LINEAR_BUCKETS, \
		       #name " has more than 10000 buckets: take a larger step");              \
	BTL_AGGREGATE(name, BTL_LINEAR_HIST, low, high, step, __VA_ARGS__)

#define hist(name, value, ...) BTL_UPDATE(name, HIST, value, __VA_ARGS__)
#define count(name, ...) BTL_UPDATE(name, COUNT, 0, __VA_ARGS__)
#define sum(name, value, ...) BTL_UPDATE(name, SUM, value, __VA_ARGS__)
#define minimum(name, value, ...) BTL_UPDATE(name, MINIMUM, value, __VA_ARGS__)
#define maximum(name, value, ...) BTL_UPDATE(name, MAXIMUM, value, __VA_ARGS__)
#define mean(name, value, ...) BTL_UPDATE(name, MEAN, value, __VA_ARGS__)
#define stats(name, value, ...) BTL_UPDATE(name, STATS, value, __VA_ARGS__)

struct btl_no_key {
};

/* A kernel address is the same for all, and so is 0. */
static __always_inline void btl_set_owner(struct btl_key_owner *owner, const struct btl_cell_id *id,
					  __u32 size, __u32 symbol_words)
{
	const btl_word *words = (const void *)(id + 1);
	int is_owned = 0;

#pragma unroll
	for (__u32 i = 0; i < BTL_MAX_KEY / 8; i++)
		if (i < size / 8 && symbol_words >> i & 1 && (__s64)words[i] > 0)
			is_owned = 1;
	if (is_owned)
		*owner = (struct btl_key_owner){ pid(), btl_address_space_id() };
}

#define BTL_AGGREGATE(name, kind, low, high, step, ...)                                        \
	BTL_DECLARE(name, kind, low, high, step, BTL_OR_ELSE(struct btl_no_key, __VA_ARGS__)); \
	const volatile struct btl_direct BTL_DIRECT(name) = {};                                \
	const volatile __u32 BTL_SYMBOL_WORDS(name) = 0;                                       \
	BTL_HASH(BTL_CELLS_MAP, name, 1 /* BPF_F_NO_PREALLOC */, struct btl_cell);             \
	BTL_HASH(BTL_HOT_MAP, name, 0, struct btl_cell)

#define BTL_UPDATE(name, KIND, value, ...)                                                       \
	do {                                                                                     \
		_Static_assert((int)btl_kind_##name == BTL_##KIND ||                             \
				       ((int)btl_kind_##name == BTL_LINEAR_HIST &&               \
					BTL_##KIND == BTL_HIST),                                 \
			       #name " is not declared by " #KIND "()");                         \
		_Static_assert(BTL_KEY_IS(name, struct btl_no_key) __VA_OPT__(== 0),             \
			       "give " #name " a key if, and only if, it is declared with one"); \
		_Static_assert(sizeof(typeof((value) | 0)) <= 8, "a value has at most 64 bits"); \
		if (btl_wanted()) {                                                              \
			const typeof((value) | 0) btl_value = (value);                           \
			BTL_NEW_KEY(name);                                                       \
			__VA_OPT__(BTL_SET_KEY(name, __VA_ARGS__);)                              \
			if (sizeof(btl_key.owner) && BTL_SYMBOL_WORDS(name))                     \
				btl_set_owner(btl_key.owner, &btl_key.id, sizeof(btl_key.key),   \
					      BTL_SYMBOL_WORDS(name));                           \
			btl_update(&BTL_AGGREGATE_STATE(name), &btl_shape_##name,                \
				   sizeof(btl_key.key) ? 0 : &BTL_DIRECT(name),                  \
				   &BTL_CELLS_MAP(name), &BTL_HOT_MAP(name), &btl_key.id,        \
				   btl_value, btl_value < 1 && btl_value != 0);                  \
		}                                                                                \
	} while (0)
