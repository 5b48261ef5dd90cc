/*
 * Names for kernel addresses. Code made at run time is known from KSYMBOL records. The rest comes
 * from kallsyms in a live run, from the recording itself if it is ours, and for one of perf's from
 * the running kernel, if that is the same build.
 */
#pragma once

#include "symbols/kernel/running_kernel.h"
#include "timeline/machine/mappings.h"

struct kernel_mapping {
	char *path;
	u64 start, end, offset;
	struct build_id build_id;
};

struct kernel_space {
	struct mapped_files *files; /* set this and `running`; the rest starts as zero */
	struct running_kernel *running;
	u32 generation; /* of `running` */
	u64 changes;	/* grows whenever an address may have got another name */

	struct range_map generated; /* labels, from KSYMBOL records */
	struct history history;	    /* of those */
	struct range_map excerpt;   /* labels, from a recording of ours */
	struct range_map regions;   /* the kernel and its modules in one of perf's */
	struct refcount *image;	    /* the kernel's among those */

	/* Every kernel MMAP record, in order. We may not need them, but perf does. */
	VEC(struct kernel_mapping) mappings;
};

void kernel_space_map(struct kernel_space *space, const struct mapping *mapping);
void kernel_space_ksymbol(struct kernel_space *space, const struct ksymbol_body *symbol, u64 time);
void kernel_space_excerpt(struct kernel_space *space, const void *body, size_t size);

/*
 * Fills in the frame at frame->address, as of `time` or, for 0, now. Returns whether the answer
 * holds until `changes` grows.
 */
bool kernel_space_describe(struct kernel_space *space, u64 time, struct frame *frame);

struct build_id kernel_space_build_id(const struct kernel_space *space, const char *dso);

void kernel_space_free(struct kernel_space *space);
