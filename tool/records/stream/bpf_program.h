/* What is known of a loaded BPF program: the bodies of PRIVATE_BPF_PROGRAM and PRIVATE_BPF_BTF. */
#pragma once

#include <linux/bpf.h>

#include "base/containers/out.h"

/* The arrays of struct bpf_prog_info, numbered as in perf.data. */
enum bpf_array {
	BPF_ARRAY_JITED_CODE,
	BPF_ARRAY_TRANSLATED_CODE, /* never kept */
	BPF_ARRAY_MAP_IDS,	   /* never kept */
	BPF_ARRAY_ADDRESSES,	   /* a u64 for each function */
	BPF_ARRAY_LENGTHS,	   /* a u32 for each function */
	BPF_ARRAY_FUNC_INFO,
	BPF_ARRAY_LINE_INFO,
	BPF_ARRAY_LINE_ADDRESSES, /* a u64 for each line */
	BPF_ARRAY_TAGS,		  /* 8 bytes for each function */
	BPF_ARRAYS
};

/* perf refuses a bpf_prog_info that is larger than its own. */
#define BPF_INFO_SIZE 232

/*
 * A PRIVATE_BPF_PROGRAM body is one entry of perf's BPF_PROG_INFO feature, to the byte: this, then
 * the bpf_prog_info with its pointers turned into offsets in the data, then the data. The record
 * comes after that of its BTF, and no later than the program's first KSYMBOL.
 */
struct bpf_program_head {
	u32 info_size, data_size;
	u64 arrays; /* a bit for each enum bpf_array that is there */
};

/* A PRIVATE_BPF_BTF body is one entry of perf's BPF_BTF feature: this, then the raw BTF. */
struct bpf_btf_head {
	u32 id, size;
};

struct bpf_program_details {
	struct bpf_prog_info info; /* its pointers mean nothing */
	struct bpf_program_array {
		const u8 *items; /* within the body, possibly unaligned; NULL if absent */
		u32 count, item_size;
	} arrays[BPF_ARRAYS];
};

/* Trusts nothing: every array lies within the body, and its items have their least size. */
bool bpf_program_decode(const void *body, size_t size, struct bpf_program_details *details);

/* NULL past the end of the array. */
static inline const void *bpf_program_item(const struct bpf_program_details *details,
					   enum bpf_array which, u32 index)
{
	const struct bpf_program_array *array = &details->arrays[which];

	return index < array->count ? array->items + (size_t)index * array->item_size : NULL;
}

/* These ask the kernel, and append a body. They return -1 with errno set. */
int bpf_program_describe(int program_fd, struct out *body);
int bpf_btf_describe(u32 id, struct out *body);
