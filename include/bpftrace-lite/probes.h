/* Ways to declare a program, beside libbpf's own. */
#pragma once

#include "arguments.h"
#include "calls.h"
#include "control.h"
#include "probe_number.h"

/*
 * BEGIN(name) { ... } runs once when tracing starts, END(name) when it ends, and EVERY(name, "1s")
 * in between. They run on the tool's thread, whatever the target, and return nothing.
 */
#define BEGIN(name) BTL_OWN_CALL(name, "btl.begin")
#define END(name) BTL_OWN_CALL(name, "btl.end")
#define EVERY(name, period) BTL_OWN_CALL(name, "btl.every/" period)

#define BTL_OWN_CALL(name, section)                                         \
	static __always_inline void btl_body_##name(void *ctx);             \
	SEC(section) int name(void *ctx)                                    \
	{                                                                   \
		volatile struct btl_control *control = btl_control_block(); \
                                                                            \
		if (!control)                                               \
			return 0;                                           \
		control->own_call_tid = (__u32)bpf_get_current_pid_tgid();  \
		btl_body_##name(ctx);                                       \
		control->own_call_tid = 0;                                  \
		return 0;                                                   \
	}                                                                   \
	static __always_inline void btl_body_##name(void *ctx)

/*
 * TRACEPOINT(system, name) { ... } is a program named after its tracepoint, whose fields are those
 * of ctx. The tool makes the type from the tracepoint's format.
 */
#define TRACEPOINT(system, name)             \
	SEC("tracepoint/" #system "/" #name) \
	int on_##name(struct tracepoint__##system##__##name *ctx)

/* The kernel address of a __data_loc field's contents. ctx->field.size is their size. */
#define tracepoint_data(field)                                                           \
	({                                                                               \
		const __u32 btl_place = *(volatile __u32 *)&ctx->field;                  \
		const __u32 btl_base =                                                   \
			_Generic(ctx->field, struct btl_data_loc : 0, struct btl_rel_loc \
				 : __builtin_offsetof(typeof(*ctx), field) + 4);         \
                                                                                         \
		(const char *)ctx + btl_base + (btl_place & 0xffff);                     \
	})

/*
 * SEC("entry/vfs_read") int ON_ENTRY(name, struct file *file, ...) takes up to six arguments, and
 * SEC("return/vfs_read") int ON_RETURN(name, long result) its results, from whichever probe the
 * tool chooses. Pointers are plain numbers to the verifier: follow them with BPF_CORE_READ().
 */
#define ON_ENTRY(name, ...) BTL_FUNCTION(name, btl_argument, ##__VA_ARGS__)
#define ON_RETURN(name, ...) BTL_FUNCTION(name, btl_result, ##__VA_ARGS__)

#define BTL_FUNCTION(name, read, ...)                                                       \
	name(void *ctx);                                                                    \
	const volatile __u8 btl_form_##name = BTL_FORM_REGISTERS;                           \
	const volatile __s8 btl_result_size_##name = 8;                                     \
	const volatile struct btl_call_form btl_call_form_##name = {};                      \
	static __always_inline int btl_body_##name(BTL_BODY_PARAMETERS, ##__VA_ARGS__);     \
	int name(void *ctx)                                                                 \
	{                                                                                   \
		_Pragma("clang diagnostic push");                                           \
		_Pragma("clang diagnostic ignored \"-Wint-conversion\"");                   \
		return btl_body_##name(ctx, btl_goroutine_id(ctx, &btl_call_form_##name)    \
						    BTL_VALUES(read, name, ##__VA_ARGS__)); \
		_Pragma("clang diagnostic pop");                                            \
	}                                                                                   \
	static __always_inline int btl_body_##name(BTL_BODY_PARAMETERS, ##__VA_ARGS__)

#define BTL_BODY_PARAMETERS void *ctx, const __u64 btl_goroutine __attribute__((unused))
