/*
 * What the current process has mapped at an address. This walks the kernel's maple tree of mappings
 * without a lock: bpf_find_vma() would contend with the target for its mmap lock, and with
 * interrupts off it answers only once.
 */
#pragma once

#include "macros.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct timespec64___btl_code {
	__s64 tv_sec;
	long tv_nsec;
};

struct inode___btl_code {
	unsigned long i_ino;
	long long i_size;
	__u32 i_generation;
	struct timespec64___btl_code i_mtime;	/* before Linux 6.7 */
	struct timespec64___btl_code __i_mtime; /* before Linux 6.11 */
	__u32 i_mtime_nsec;
};

struct file___btl_code {
	struct inode___btl_code *f_inode;
};

struct maple_tree___btl_code {
	void *ma_root;
};

struct mm_struct___btl_code {
	struct maple_tree___btl_code mm_mt;
	unsigned long start_code, end_code;
};

struct vm_area_struct___btl_code {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct mm_struct___btl_code *vm_mm;
	struct file___btl_code *vm_file;
};
#pragma clang attribute pop

/* From include/linux/maple_tree.h. A node is a word for its parent, its pivots, and its slots. */
#define BTL_MAPLE_WORDS 32
#define BTL_MAPLE_PIVOTS 15
#define BTL_MAPLE_LEAF 1
#define BTL_MAPLE_WITH_GAPS 3
#define BTL_MAPLE_HEIGHT 8
#define BTL_VM_EXEC 4

struct btl_code_search {
	const struct mm_struct___btl_code *mm;
	__u64 program_start, program_end;
	__u64 start, end; /* of the code that was found last */
	__u64 hash;	  /* takes in the identity of each file that is found */
	__u64 node[BTL_MAPLE_WORDS];
};

static __always_inline void btl_mix(__u64 *hash, __u64 value)
{
	const __u64 product = (*hash ^ value) * 0x9e3779b97f4a7c15ULL;

	*hash = product ^ product >> 29;
}

static __always_inline void btl_start_search(struct btl_code_search *search,
					     const struct mm_struct___btl_code *mm)
{
	search->mm = mm;
	search->program_start = BPF_CORE_READ(mm, start_code);
	search->program_end = BPF_CORE_READ(mm, end_code);
	search->start = search->end = 0;
}

/*
 * How many of the node's pivots lie below an address of under 2^63. After the first, a 0 ends them.
 * With a branch for each, a program that takes a stack would take ten times as long to verify.
 */
static __always_inline __u64 btl_pivots_below(const __u64 *node, __u64 address)
{
	__u64 count = 0, all_below = 1;

#pragma clang loop unroll(full)
	for (int i = 0; i < BTL_MAPLE_PIVOTS; i++) {
		const __u64 pivot = node[1 + i] - !!i; /* a 0 wraps, and so is not below */
		__u64 sign = (pivot - (address - !!i)) & ~pivot;

		asm("" : "+r"(sign));
		all_below &= sign >> 63;
		count += all_below;
	}
	return count;
}

/* The entry for the address: 0 if nothing is mapped there, and 1 if the tree made no sense. */
static __always_inline __u64 btl_maple_find(struct btl_code_search *search, __u64 address)
{
	const struct mm_struct___btl_code *mm = search->mm;
	__u64 entry;

	if (!bpf_core_field_exists(mm->mm_mt))
		return 1;
	if (address >> 63)
		return 0;
	entry = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
#pragma clang loop unroll(disable)
	for (int level = 0; level < BTL_MAPLE_HEIGHT; level++) {
		const __u64 type = entry >> 3 & 15;
		const __u64 pivots = type == BTL_MAPLE_WITH_GAPS ? 9 : BTL_MAPLE_PIVOTS;
		__u64 below;

		if (!type || type > BTL_MAPLE_WITH_GAPS ||
		    bpf_probe_read_kernel(search->node, sizeof(search->node),
					  (void *)(entry & ~255ULL)))
			return 1;
		below = btl_pivots_below(search->node, address);
		if (below > pivots)
			below = pivots;
		entry = search->node[(1 + pivots + below) % BTL_MAPLE_WORDS];
		if (type == BTL_MAPLE_LEAF)
			return entry;
	}
	return 1;
}

/* The time and size tell a file from what it held before it was written over. */
static __always_inline void btl_mix_file(__u64 *hash, const struct inode___btl_code *inode)
{
	btl_mix(hash, (__u64)inode);
	btl_mix(hash, BPF_CORE_READ(inode, i_ino));
	btl_mix(hash, BPF_CORE_READ(inode, i_generation));
	btl_mix(hash, BPF_CORE_READ(inode, i_size));
	if (bpf_core_field_exists(inode->i_mtime))
		btl_mix(hash, BPF_CORE_READ(inode, i_mtime.tv_nsec));
	else if (bpf_core_field_exists(inode->__i_mtime))
		btl_mix(hash, BPF_CORE_READ(inode, __i_mtime.tv_nsec));
	else if (bpf_core_field_exists(inode->i_mtime_nsec))
		btl_mix(hash, BPF_CORE_READ(inode, i_mtime_nsec));
}

/* Whether there is code at the address. If so, search->hash now depends on whose code it is. */
static __always_inline int btl_find_code(struct btl_code_search *search, __u64 address)
{
	const struct vm_area_struct___btl_code *vma;
	const struct file___btl_code *file;
	__u64 start, end;

	if ((address >= search->program_start && address < search->program_end) ||
	    (address >= search->start && address < search->end))
		return 1;
	vma = (void *)btl_maple_find(search, address);
	if (!vma)
		return 0;
	start = (__u64)vma > 1 ? BPF_CORE_READ(vma, vm_start) : 0;
	end = start ? BPF_CORE_READ(vma, vm_end) : 0;
	if (address < start || address >= end || BPF_CORE_READ(vma, vm_mm) != search->mm) {
		/* Another thread was changing the tree. This hit gets a stack of its own. */
		btl_mix(&search->hash, bpf_ktime_get_ns());
		return 1;
	}
	if (!(BPF_CORE_READ(vma, vm_flags) & BTL_VM_EXEC))
		return 0;
	search->start = start;
	search->end = end;
	file = BPF_CORE_READ(vma, vm_file);
	if (file) {
		btl_mix(&search->hash, start + BPF_CORE_READ(vma, vm_pgoff));
		btl_mix_file(&search->hash, BPF_CORE_READ(file, f_inode));
	}
	return 1;
}
