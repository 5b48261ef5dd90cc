/* What plain_ring.h and plain_printk.h share with the tool. Compiled objects depend on it. */
#pragma once

/* The tool replaces each load of this number with a load of the program's context. */
#define BTL_CONTEXT_MARK 0x5fc7b71ec047e875

/* The most slots of btl_scratch that a CPU has. The tool gives it fewer if they are large. */
#define BTL_SLOTS_MAX 64

#define BTL_PRINTK_ARGUMENTS 12
#define BTL_PRINTK_STRING 256

/*
 * What a bpf_printk() sends, as the tool works it out from the format: the arguments, 8 bytes each,
 * and then what some of them point at.
 */
struct btl_printk_plan {
	__u32 count; /* of arguments */
	__u32 size;
	__u16 reads[BTL_PRINTK_ARGUMENTS]; /* 0, 4 or 16 bytes, or BTL_PRINTK_STRING */
};
