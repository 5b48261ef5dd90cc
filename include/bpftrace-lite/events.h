/* Typed events: EVENT(), emit() and its variants. */
#pragma once

#include "buffer.h"

/* The tool shows the members of a span's inner struct at the same level as `duration`. */
#define EVENT(name, ...)                                   \
	struct btl_event_##name __VA_ARGS__;               \
	struct btl_span_##name {                           \
		__u64 duration;                            \
		struct btl_event_##name BTL_FIELDS_MEMBER; \
	}

/* The type of an event's fields, for a function that fills them. */
#define EVENT_TYPE(name) struct btl_event_##name

/*
 * Fills the buffer from an initializer, with its padding zeroed. C leaves padding undefined, but
 * clang clears the whole object if the initializer is mostly zeroes and not constant: that is what
 * the members `zeroes` and `live` are for. The optimizer splits the draft into the words that are
 * copied out, so it takes no stack.
 *
 * The pragmas reject an array given to `.field =`, which would set only the first element.
 */
/* clang-format off */
#define btl_initialize(type, ...)                                                            \
	({                                                                                   \
		_Pragma("clang diagnostic push")                                             \
		_Pragma("clang diagnostic error \"-Wint-conversion\"")                       \
		_Pragma("clang diagnostic error \"-Wmissing-braces\"")                       \
		_Pragma("clang diagnostic error \"-Wexcess-initializers\"")                  \
		struct {                                                                     \
			type payload;                                                        \
			char zeroes[4 * sizeof(type) + 64];                                  \
			void *live;                                                          \
		} btl_draft = { .payload = __VA_ARGS__, .live = btl_buffer };                \
		_Pragma("clang diagnostic pop")                                              \
		btl_fill(type, ((btl_word *)&btl_draft)[btl_i]);                             \
		(type *)btl_buffer;                                                          \
	})
/* clang-format on */

#define btl_send_event(type, kind, name)                                 \
	({                                                               \
		static const volatile struct {                           \
			BTL_CALL_MEMBERS(type);                          \
			__u32 stamp;                                     \
			char kind[sizeof(name)];                         \
		} BTL_CALL BTL_NOTE = { BTL_CALL_VALUES, .kind = name }; \
		btl_send_call(type);                                     \
	})

#define btl_emit(type, name, pointer, ...)                                           \
	btl_with_buffer(type)                                                        \
		for (type *pointer = btl_initialize(type, { __VA_ARGS__ }); pointer; \
		     btl_send_event(type, event, name), pointer = 0)

#define btl_emit_span(type, name, ns, pointer, ...)                                               \
	btl_with_buffer(type)                                                                     \
		for (typeof(btl_some(type).BTL_FIELDS_MEMBER) *pointer =                          \
			     &btl_initialize(type, { (ns), { __VA_ARGS__ } })->BTL_FIELDS_MEMBER; \
		     pointer; btl_send_event(type, span, name), pointer = 0)

/* Sends an event. Fields that are left out are zero. */
#define emit(name, ...)                                                           \
	do {                                                                      \
		btl_emit(struct btl_event_##name, #name, btl_event, __VA_ARGS__); \
	} while (0)

/* The same, for something that ends now and has lasted `ns`. */
#define emit_span(name, ns, ...)                                                          \
	do {                                                                              \
		btl_emit_span(struct btl_span_##name, #name, ns, btl_event, __VA_ARGS__); \
	} while (0)

/*
 * These take a block, in which `pointer` points at the event, and send it when the block ends.
 * After `break`, `goto` or `return` nothing is sent.
 */
#define emit_with(name, pointer, ...) btl_emit(struct btl_event_##name, #name, pointer, __VA_ARGS__)
#define emit_span_with(name, ns, pointer, ...) \
	btl_emit_span(struct btl_span_##name, #name, ns, pointer, __VA_ARGS__)
