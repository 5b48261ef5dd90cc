/*
 * Included after bpf_helpers.h in every script. It wraps bpf_perf_event_output(), so that what a
 * plain libbpf script sends has a known type, is limited to the target, and is counted if it is
 * lost. The tool's side is tool/script/plain/outputs.c.
 */
#pragma once

#include "output_call.h"

#define BTL_EMSGSIZE 90

/* The number of map slots for each payload type: one per possible CPU. The tool sets it. */
const volatile __u32 btl_cpu_slots = 0;
BTL_DECLARED(BTL_CPU_SLOTS_CONSTANT);

/* The tool defines this as pointers to the types that --type names, which brings them into BTF. */
#ifdef BTL_NAMED_TYPES
BTL_NAMED_TYPES
#endif

/* The kernel pads a payload without saying by how much, so each size modulo 8 has its own row. */
static __always_inline long btl_send_any_size(void *ctx, void *map, __u32 first, const void *data,
					      __u64 size)
{
	if (size <= BTL_MAX_PAYLOAD)
		return btl_send(ctx, map, first + size % 8 * btl_cpu_slots, data, size);
	btl_count_failure(BTL_EMSGSIZE);
	return -BTL_EMSGSIZE;
}

/* The pointer type of `data`. For an array, a pointer to the whole array. */
#define btl_pointer_type(data)                                                         \
	typeof(__builtin_choose_expr(                                                  \
		__builtin_types_compatible_p(typeof(data), typeof(((void)0, (data)))), \
		((void)0, (data)), (typeof(data) *)0))

#define btl_size_if_fixed(bytes) __builtin_choose_expr(__builtin_constant_p(bytes), (bytes), -1)

/*
 * Declares the call's description. `role` is the name of the member that holds `text`. The
 * payload's type may be void or incomplete, so a separate pointer variable records it.
 */
#define btl_describe_call(number, role, text, data, bytes)                               \
	static btl_pointer_type(data) const volatile BTL_CALL_TYPE(number) BTL_NOTE = 0; \
	static const volatile struct {                                                   \
		BTL_CALL_MEMBERS(char);                                                  \
		__u32 type_number, size;                                                 \
		char role[sizeof(text)];                                                 \
	} BTL_CALL BTL_NOTE = { BTL_CALL_VALUES, .type_number = number, .role = text,    \
				.size = btl_size_if_fixed(bytes) }

#define btl_plain_output(number, role, text, context, map_pointer, flags, data, bytes)        \
	({                                                                                    \
		btl_describe_call(number, role, text, data, bytes);                           \
		enum {                                                                        \
			btl_is_fixed = __builtin_constant_p(bytes)                            \
		};                                                                            \
		void *const btl_context = (context), *const btl_map = (map_pointer);          \
		const void *const btl_data = (data);                                          \
		const __u64 btl_bytes = (bytes);                                              \
                                                                                              \
		(void)(flags);                                                                \
		!btl_wanted() ?                                                               \
			0 :                                                                   \
		btl_is_fixed ?                                                                \
			btl_send(btl_context, btl_map, BTL_CALL.first, btl_data, btl_bytes) : \
			btl_send_any_size(btl_context, btl_map, BTL_CALL.first, btl_data,     \
					  btl_bytes);                                         \
	})

#define bpf_perf_event_output(context, events, flags, data, size) \
	btl_after_output(__COMPAT_BPF_H)                          \
		btl_plain_output(__COUNTER__, map, #events, context, events, flags, data, size)

/*
 * bcc's compat.bpf.h sends through a function, submit_buf(), whose void pointer hides the type.
 * This macro replaces its calls and keeps the type. It must not be defined until that function is,
 * so push_macro hides it. The function's own use of bpf_perf_event_output(), recognised by
 * compat.bpf.h's include guard, brings it back.
 */
#define submit_buf(context, data, size) \
	btl_plain_output(__COUNTER__, map, "&events", context, &events, 0, data, size)
#pragma push_macro("submit_buf")
#undef submit_buf
#define btl_after_output(guard) btl_after_output_expanded(guard)
#define btl_after_output_expanded(guard) BTL_AFTER_OUTPUT_##guard
#define BTL_AFTER_OUTPUT_ _Pragma("pop_macro(\"submit_buf\")") _Pragma("push_macro(\"submit_buf\")")
#define BTL_AFTER_OUTPUT___COMPAT_BPF_H
