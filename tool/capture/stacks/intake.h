/*
 * Pairs each sample with the copy of its stack, as the rings are drained. Whoever made the copy,
 * the result is a sample with just a call chain, and a struct stack_copy. All zeroes is a new
 * intake.
 */
#pragma once

#include "capture/rings/event_set.h"
#include "kernel/events/perf_event.h"
#include "timeline/order/order.h"

/* A struct stack_copy in the making. Its last bytes stay in the ring for as long as they can. */
struct copy_parts {
	struct out start;
	const void *rest;
	u32 rest_size;
};

struct stack_intake {
	VEC(struct pending_copy) pending; /* the pieces so far, by CPU and user */
	struct copy_parts own;		  /* a copy that came in no pieces */
	struct out sample;		  /* without the copy that the kernel had put in it */
	const struct copy_parts *copy;	  /* of the last sample */
};

/*
 * Takes a sample of a source whose `stacks` is set. Returns it in the form of the source's event,
 * valid until the next call, or NULL if it was only a piece of a copy.
 */
const struct perf_event_header *stack_intake_take(struct stack_intake *intake,
						  const struct source *source,
						  const struct perf_event_header *header, u32 cpu);

/*
 * In its place, for a sample that the tool makes up. A kernel thread has NULL for registers. The
 * bytes must last until stack_intake_reserve().
 */
void stack_intake_supply(struct stack_intake *intake, const u64 *saved_registers, const void *bytes,
			 u32 size);

/* order_reserve() for that sample, with its copy placed after the `size` bytes. */
void *stack_intake_reserve(const struct stack_intake *intake, struct order *order, u64 time,
			   size_t size);

/* Adds that sample, of the row BTL_ROW_COUNTED, as a PRIVATE_UNCOUNTED record. */
void stack_intake_add_uncounted(const struct stack_intake *intake, struct order *order,
				const struct sample_start *sample);

/* Call it before the kernel may write over records that this ring has given. */
void stack_intake_leave_ring(struct stack_intake *intake, u32 cpu);

/* The ring has lost records, perhaps the sample that a copy was for. */
void stack_intake_forget(struct stack_intake *intake, u32 cpu);

void stack_intake_free(struct stack_intake *intake);
