/*
 * Who made a block request. A request does not say, and is often issued by a kernel worker and
 * completed in an interrupt. The script must be UNFILTERED().
 */
#pragma once

#include "toolkit.h"

#define BTL_BIOS_MAX 65536

struct submission {
	__u64 time;
	__u32 tid;
	comm_t comm;
};

TABLE(submitted, struct bio *, struct submission, 65536);

/* Call it at the tracepoint block_getrq. */
static __always_inline void note_submission(struct bio *bio)
{
	const struct submission now = { bpf_ktime_get_ns(), tid(), comm() };

	table_put(submitted, &bio, &now);
}

struct btl_bio_search {
	struct bio *bio;
	struct submission first;
};

/* Requests merge, so any of the bios may have begun one. */
static long btl_visit_bio(__u32 index, struct btl_bio_search *search)
{
	struct bio *bio = search->bio;
	struct submission found;

	if (table_take(submitted, &bio, &found) &&
	    (!search->first.time || found.time < search->first.time))
		search->first = found;
	search->bio = BPF_CORE_READ(bio, bi_next);
	return search->bio ? 0 : 1;
}

/* Call it at each block_rq_complete, since it frees the notes. All zero if there was none. */
static __always_inline struct submission take_submission(struct request *request)
{
	struct btl_bio_search search = { BPF_CORE_READ(request, bio) };

	bpf_loop(BTL_BIOS_MAX, btl_visit_bio, &search, 0);
	return search.first;
}
