/* An address, with all that is known of it. */
#pragma once

#include "base/types.h"

#define STACK_FRAMES_MAX 1024

/* Serials step by this much, which leaves room for a frame's inlined calls. */
#define FRAME_SERIAL_STEP 256

enum frame_kind {
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_BPF,
};

struct source_line {
	const char *path; /* NULL if unknown */
	u32 number;
};

struct frame {
	u64 address;	    /* as it was in memory */
	const char *symbol; /* demangled but not escaped, or NULL */
	u64 offset;	    /* from the start of the symbol */
	const char *dso;    /* as perf names it, or NULL */
	enum frame_kind kind;
	bool inlined; /* into the next frame, whose address and offset it has */

	u64 serial; /* frames with equal serials have the same address and names; 0: none */

	/* For finding its source line. */
	bool after_call;  /* a return address: the call is just before it */
	u32 unnamed;	  /* not 0 if a JIT compiler may yet name it: see user_names_find_late() */
	struct dso *file; /* of a user frame, or NULL */
	u64 file_offset;
	const struct source_line *call_site; /* if the frame before it was inlined there */
};

/* The outermost frame of a stack that could not be finished. */
#define TRUNCATED_FRAME ((struct frame){ .symbol = "[truncated]" })

struct stack {
	const struct frame *frames; /* the leaf first */
	u32 depth;
};

/* The frame's slot in a cache of 1 << bits entries. New frames get consecutive slots. */
static inline u32 frame_slot(const struct frame *frame, u32 bits)
{
	const u64 scatter = 311; /* any odd number that takes inlined calls far from their frame */

	return (frame->serial / FRAME_SERIAL_STEP + frame->serial % FRAME_SERIAL_STEP * scatter) %
	       (1U << bits);
}

/* On x86-64 and arm64. A call chain marks the side of each frame itself. */
static inline bool is_kernel_address(u64 address)
{
	return address >> 63;
}
