/*
 * The timing of latency.h under --label, which the tool compiles as it runs. It defines
 * LABEL_VARIABLES, includes one of latency*.bpf.c, and ends with LABEL(EXPR).
 *
 * The label is kept in the stopwatch's entry, so that it goes wherever that does.
 */
#pragma once

#define LABEL_ROOM 1024

struct labelled_watch {
	struct btl_watch watch;
	btl_word label[LABEL_ROOM / 8];
};

/* An entry is too large for the stack, so it is made blank and filled in place. */
const struct labelled_watch btl_blank = {};

BTL_DECLARE(calls, BTL_STOPWATCH, 0, 0, 0, struct btl_any_key);
BTL_HASH(BTL_CELLS_MAP, calls, 0, struct labelled_watch);

static __always_inline void take_label(void *btl_context, void *btl_label);
static __always_inline void send_label(void *btl_context, __u64 btl_ns, long btl_returned,
				       __u32 btl_function, const void *btl_label);

static __always_inline int start_timing(void *ctx, __u64 id, __u64 ids)
{
	struct labelled_watch *entry;
	int error;

	BTL_WATCH_KEY(calls, id);
	error = bpf_map_update_elem(&BTL_CELLS_MAP(calls), &btl_key, &btl_blank, 0 /* BPF_ANY */);
	if (error)
		btl_count_lost(&BTL_AGGREGATE_STATE(calls), error);
	entry = error ? 0 : bpf_map_lookup_elem(&BTL_CELLS_MAP(calls), &btl_key);
	if (!entry)
		return 0;
	take_label(ctx, entry->label);
	entry->watch = btl_watch_from_now(ids);
	return 1;
}

/* Another CPU may reuse an entry as soon as it is deleted, so that comes last. */
static __always_inline int end_timing(void *ctx, __u64 id, long result, __u32 function)
{
	const struct labelled_watch *entry = 0;
	__u64 ns;

	BTL_WATCH_KEY(calls, id);
	if (!btl_wanted())
		return stopwatch_stop(calls, &ns, id);
	entry = bpf_map_lookup_elem(&BTL_CELLS_MAP(calls), &btl_key);
	if (!entry)
		return 0;
	ns = bpf_ktime_get_ns() - entry->watch.start;
	add_latency(ns, function);
	sample_call(ctx, ns);
	if (ns >= threshold_ns)
		send_label(ctx, ns, result, function, entry->label);
	bpf_map_delete_elem(&BTL_CELLS_MAP(calls), &btl_key);
	return 1;
}

/*
 * The code that the tool adds to read arguments needs a real cookie, which a program that uses
 * cookies.h does not get. None is needed here, since the probe is then not moved past the prologue.
 */
#define entry_call_id(ctx, is_go) user_call_id_at(ctx, is_go, btl_stack_pointer(ctx))

/* An array of char, such as a tracepoint's comm, becomes a string value. */
#define label_is_text(value)                                    \
	(__builtin_types_compatible_p(typeof(value), char[]) || \
	 __builtin_types_compatible_p(typeof(value), const char[]))

/* clang-format off */
#define LABEL_TYPES(...)                                                                         \
	enum { btl_string_size = BTL_PRINT_STRING };                                             \
	btl_print_types(0, (__VA_ARGS__))                                                        \
	enum { btl_is_text = label_is_text(btl_some(btl_whole_0)) };                             \
	typedef typeof(__builtin_choose_expr(btl_is_text,                                        \
					     btl_some(STRING(sizeof(btl_whole_0) + !btl_literal_0)), \
					     btl_some(btl_value_0))) btl_label_t

#define LABEL(...)                                                                               \
	static __always_inline void take_label(void *btl_context, void *btl_label)               \
	{                                                                                        \
		LABEL_VARIABLES                                                                  \
		LABEL_TYPES(__VA_ARGS__);                                                        \
		void *const btl_place = btl_label;                                               \
		enum { btl_place_size = btl_is_struct(btl_some(btl_value_0)) ? sizeof(btl_label_t) : 0 }; \
		_Static_assert(!__builtin_types_compatible_p(btl_value_0, void),                 \
			       "a label is a string or a number");                               \
		_Static_assert(sizeof(btl_label_t) <= LABEL_ROOM,                                \
			       "a label has 1024 bytes at most");                                \
		__builtin_choose_expr(btl_is_text,                                               \
			btl_copy_array(btl_place, sizeof(btl_whole_0),                           \
				       __builtin_choose_expr(btl_is_text, (__VA_ARGS__), btl_place)), \
			(void)(*(btl_value_0 *)btl_place = (__VA_ARGS__)));                      \
	}                                                                                        \
                                                                                                 \
	static __always_inline void send_label(void *ctx, __u64 btl_ns, long btl_returned,       \
					       __u32 btl_function, const void *btl_label)        \
	{                                                                                        \
		typedef typeof(({                                                                \
			void *btl_context = 0;                                                   \
			LABEL_VARIABLES                                                          \
			LABEL_TYPES(__VA_ARGS__);                                                \
			btl_some(btl_label_t);                                                   \
		})) btl_sent_t;                                                                  \
		EVENT(slow_call, { btl_sent_t label; IF_EACH(probe_t function;) __s64 result; }); \
                                                                                                 \
		emit_span_with(slow_call, btl_ns, event,                                         \
			       IF_EACH(.function = btl_function, ) .result = btl_returned)       \
			bpf_probe_read_kernel(&event->label, sizeof(event->label), btl_label);   \
	}
/* clang-format on */
