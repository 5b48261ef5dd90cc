/* The threads that exist now, as the kernel has them: the tool's side of progs/threads.bpf.c. */
#pragma once

#include "../../../progs/threads.h"
#include "base/error.h"

struct bpf_link;
struct bpf_object;

struct thread_listing {
	struct bpf_object *object;
	struct bpf_link *link;
};

/* thread_listing_close() copes with a failure, and with a listing that is all zeroes. */
int thread_listing_open(struct thread_listing *listing, int control_map, struct error *err);
void thread_listing_close(struct thread_listing *listing);

/* The kernel looks at each thread shortly before `visit` gets it. */
int thread_listing_read(const struct thread_listing *listing,
			void (*visit)(const struct listed_thread *thread, void *context),
			void *context, struct error *err);
