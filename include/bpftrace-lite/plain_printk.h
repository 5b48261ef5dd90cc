/*
 * bpf_printk() and an iterator's output, on the perf ring. Nothing is formatted in the kernel: the
 * tool reads the format before loading, and plans what to send (tool/script/plain/printk.c).
 */
#pragma once

#include "plain.h"
#include "plain_context.h"
#include "string_reads.h"

/* As in the kernel's own printk, the address tells whose memory it is. */
static __always_inline void btl_read_argument(char *to, __u64 size, __u64 from)
{
	/* The barriers differ, or clang would merge the calls into an indirect one. */
	if (size == BTL_PRINTK_STRING && (__s64)from < 0) {
		btl_read_string(to, BTL_PRINTK_STRING, (void *)from, 0);
		asm volatile("# kernel string");
	} else if (size == BTL_PRINTK_STRING) {
		btl_read_string(to, BTL_PRINTK_STRING, (void *)from, 1);
		asm volatile("# user string");
	} else if ((__s64)from < 0) {
		bpf_probe_read_kernel(to, size, (void *)from);
		asm volatile("# kernel bytes");
	} else {
		bpf_probe_read_user(to, size, (void *)from);
	}
}

/* The plan is constant, so the verifier knows each offset and size. */
static __attribute__((noinline, unused)) long
btl_printk_reading(void *ctx, __u32 first, const volatile struct btl_printk_plan *plan,
		   const __u64 *words)
{
	btl_word *payload = btl_take_zeroed(plan->size, 1);
	__u64 at = plan->count * sizeof(*words);
	long result;

	if (!payload)
		return -BTL_ENOBUFS;
#pragma clang loop unroll(disable)
	for (__u64 i = 0; i < plan->count; i++) {
		const __u64 size = plan->reads[i];

		payload[i] = words[i];
		if (size)
			btl_read_argument((char *)payload + at, size, payload[i]);
		at += size;
	}
	result = btl_send(ctx, &btl_output, first, payload, plan->size);
	btl_give_back(payload);
	return result;
}

static __always_inline long btl_printk(__u32 first, const volatile struct btl_printk_plan *plan,
				       const __u64 *words, __u32 count)
{
	if (!btl_wanted())
		return 0;
	if (count && plan->size > count * sizeof(*words))
		return btl_printk_reading(btl_program_context(), first, plan, words);
	return btl_send(btl_program_context(), &btl_output, first, words, count * sizeof(*words));
}

/* A byte for each record lets the tool, by how much it reads, keep an iterator behind the ring. */
static __always_inline long btl_pace(void *seq)
{
	long (*const write)(void *, const void *, __u32) = (void *)127;
	const char zero = 0;

	return write(seq, &zero, 1);
}

/* These need the macros with which libbpf has counted and stored arguments since release 0.6. */
#ifdef ___bpf_fill

/* clang-format off */
#define btl_print_line(format, arguments...)                                               \
	({                                                                                 \
		static const volatile struct {                                             \
			BTL_CALL_MEMBERS(char);                                            \
			struct btl_printk_plan plan;                                       \
			char printk[sizeof(format)];                                       \
		} BTL_CALL BTL_NOTE = { BTL_CALL_VALUES, .printk = format,                 \
					.plan.count = ___bpf_narg(arguments) };            \
		__u64 btl_values[___bpf_narg(arguments) ?: 1] = {};                        \
                                                                                           \
		_Pragma("clang diagnostic push")                                           \
		_Pragma("clang diagnostic ignored \"-Wint-conversion\"")                   \
		___bpf_fill(btl_values, arguments);                                        \
		_Pragma("clang diagnostic pop")                                            \
		btl_printk(BTL_CALL.first, &BTL_CALL.plan, btl_values,                     \
			   ___bpf_narg(arguments));                                        \
	})
/* clang-format on */

/* The tool defines this if a program that cannot send would call it. */
#ifndef BTL_KERNEL_PRINTK
#undef bpf_printk
#define bpf_printk(...) btl_print_line(__VA_ARGS__)
#endif

#undef BPF_SEQ_PRINTF
#define BPF_SEQ_PRINTF(seq, ...) (btl_print_line(__VA_ARGS__), btl_pace(seq))

#endif

#define bpf_seq_write(seq, data, size)                                                           \
	(btl_plain_output(__COUNTER__, ring, "seq", btl_program_context(), &btl_output, 0, data, \
			  size),                                                                 \
	 btl_pace(seq))
