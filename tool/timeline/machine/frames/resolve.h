/* From an address in a sample to its frame, through the machine's cache. */
#pragma once

#include "timeline/machine/state.h"

/* Keeps the kernel's keys in the frame cache apart from those of processes. */
#define KERNEL_VERSION_BIT (1ULL << 63)
#define CALLER_VERSION_BIT (1ULL << 62)

enum side {
	SIDE_USER,
	SIDE_KERNEL,
	SIDE_FOREIGN, /* a guest or a hypervisor */
};

/* What a sample's addresses are resolved against. */
struct scope {
	struct machine *machine;
	const struct record *sample;
	const struct process *process; /* or NULL */
};

/*
 * A call that never returns may be its function's last instruction, so a caller is named by the
 * byte before its return address. The kernel's chains also hold addresses that no call left there.
 */
bool frame_is_past_caller(const struct frame *frame, const char *callee);

/* These go past the cache. The first fills in the frame at frame->address. */
void scope_describe_in(const struct scope *scope, const struct range_map *mappings,
		       struct frame *frame);
void scope_look_up(const struct scope *scope, enum side side, u64 version, u64 address,
		   struct frame *frame);

/* The current version of that side's address space; 0 if we know nothing of it. */
static inline u64 scope_version(const struct scope *scope, enum side side)
{
	if (side == SIDE_KERNEL)
		return scope->machine->kernel.changes | KERNEL_VERSION_BIT;
	return side == SIDE_USER && scope->process ? scope->process->version : 0;
}

static ALWAYS_INLINE void scope_resolve(const struct scope *scope, enum side side, u64 address,
					bool is_caller, struct frame *frame)
{
	u64 version = scope_version(scope, side);
	const struct frame *known = NULL;

	if (likely(version)) {
		version |= is_caller ? CALLER_VERSION_BIT : 0;
		known = frame_cache_find(&scope->machine->frames, version, address);
	}
	if (likely(known))
		*frame = *known;
	else
		scope_look_up(scope, side, version, address, frame);
}
