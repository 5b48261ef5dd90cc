/*
 * The time between two probes, for each thread or for each key:
 *
 *	STOPWATCH(in_read);  stopwatch_start(in_read);     stopwatch_stop(in_read, &ns);
 *	STOPWATCH(on_disk);  stopwatch_start(on_disk, rq);  stopwatch_stop(on_disk, &ns, rq);
 *
 * A key is any integer or pointer, or is of the type that follows the name in the declaration. A
 * thread's key is the address of its task, which exec does not change. The tool deletes that key as
 * the task is freed (progs/stopwatch.bpf.c).
 */
#pragma once

#include "calls.h"
#include "keys.h"

/* Preallocated, since wake-ups and completions come in bursts with interrupts off. */
#define STOPWATCH(name, ...)                                                                     \
	BTL_DECLARE(name, BTL_STOPWATCH, 0, 0, 0, BTL_OR_ELSE(struct btl_any_key, __VA_ARGS__)); \
	BTL_HASH(BTL_CELLS_MAP, name, 0, struct btl_watch)

/* Starts it, or restarts it if it was running. */
#define stopwatch_start(name, ...)                                                            \
	do {                                                                                  \
		if (btl_wanted()) {                                                           \
			BTL_WATCH_KEY(name, __VA_ARGS__);                                     \
			btl_start(&BTL_AGGREGATE_STATE(name), &BTL_CELLS_MAP(name), &btl_key, \
				  BTL_OR_ELSE(btl_timed_ids(btl_goroutine), __VA_OPT__(0)));  \
		}                                                                             \
	} while (0)

/* Returns whether it was running. If so, stops it and sets *ns to the elapsed time. */
#define stopwatch_stop(name, ns, ...)                                                           \
	({                                                                                      \
		_Static_assert(sizeof(*(ns)) == 8, "a stopwatch's time needs 64 bits");         \
		const int btl_acts = btl_wanted();                                              \
		int btl_ran = 0;                                                                \
		if (btl_acts || btl_filters_cpus()) {                                           \
			BTL_WATCH_KEY(name, __VA_ARGS__);                                       \
			btl_ran = btl_stop(&BTL_CELLS_MAP(name), &btl_key, (btl_word *)(ns)) && \
				  btl_acts;                                                     \
		}                                                                               \
		btl_ran;                                                                        \
	})

#define BTL_WATCH_KEY(name, ...)                                              \
	_Static_assert((int)btl_kind_##name == BTL_STOPWATCH,                 \
		       #name " is not declared by STOPWATCH()");              \
	_Static_assert(BTL_KEY_IS(name, struct btl_any_key) __VA_OPT__(|| 1), \
		       #name " is declared with a key");                      \
	BTL_NEW_KEY(name);                                                    \
	BTL_SET_KEY(name, BTL_OR_ELSE(btl_goroutine ?: bpf_get_current_task(), __VA_ARGS__))

/* The current process and, unless a goroutine is being timed, the current thread. */
static __always_inline __u64 btl_timed_ids(__u64 is_goroutine)
{
	return bpf_get_current_pid_tgid() & (is_goroutine ? ~0ULL << 32 : ~0ULL);
}

/* Under -C, a stop on an untraced CPU must still delete the start, or a later stop would use it. */
static __always_inline int btl_filters_cpus(void)
{
	volatile struct btl_control *control = btl_control_block();

	return control && control->filter & BTL_BY_CPU;
}

static __always_inline struct btl_watch btl_watch_from_now(__u64 ids)
{
	return (struct btl_watch){ .pid = ids >> 32, .tid = ids, .start = bpf_ktime_get_ns() };
}

static __always_inline int btl_start(struct btl_aggregate *aggregate, void *map, const void *key,
				     __u64 ids)
{
	const struct btl_watch watch = btl_watch_from_now(ids);
	const int error = bpf_map_update_elem(map, key, &watch, 0 /* BPF_ANY */);

	if (error)
		btl_count_lost(aggregate, error);
	return !error;
}

static __always_inline int btl_stop(void *map, const void *key, btl_word *ns)
{
	const volatile struct btl_watch *found = bpf_map_lookup_elem(map, key);
	__u64 start;

	if (!found)
		return 0;
	start = found->start;
	*ns = bpf_ktime_get_ns() - start;
	return (int)bpf_map_delete_elem(map, key) != -BTL_ENOENT;
}
