#include "capture/opening.h"

#include <errno.h>
#include <unistd.h>

#include "base/files/file_limit.h"
#include "capture/target/family.h"

#define RING_DESPERATE (16 << 10)

#define SPARE_DESCRIPTORS 24
#define OPEN_ATTEMPTS 5

static size_t default_ring_size(const struct event_set *set)
{
	vec_for_each(source, &set->sources)
		if ((*source)->event && (*source)->role != ROLE_SIDEBAND)
			return MAX(ring_usual_size(set->target->online_cpus.count),
				   set->wanted_ring_size);
	return MAX(RING_LEAST, set->wanted_ring_size);
}

static void set_ring_size(struct event_set *set, size_t least)
{
	for (set->ring_size = sysconf(_SC_PAGESIZE); set->ring_size < least;)
		set->ring_size *= 2;
	/* Wake early: the rest of the ring has to last until we get a CPU. */
	set->watermark = set->ring_size / 8;
}

static int check_descriptors(const struct event_set *set, const struct event_set *sideband,
			     struct error *err)
{
	u32_list open = {};
	u64 needed;

	list_numbered("/proc/self/fd", &open);
	needed = open.count + SPARE_DESCRIPTORS + event_set_descriptors(set) +
		 event_set_descriptors(sideband);
	vec_free(&open);
	return file_limit_require(needed, err);
}

/* Without root, locked memory may be short. Unless -m set the size, try smaller rings. */
static int open_main_events(struct event_set *set, u64 ring_size, struct error *err)
{
	const size_t wanted = ring_size ?: default_ring_size(set);
	const size_t least = MAX(RING_DESPERATE, sysconf(_SC_PAGESIZE));

	for (set_ring_size(set, wanted); event_set_open(set, err);
	     set_ring_size(set, set->ring_size / 2))
		if (ring_size || set->ring_size <= least ||
		    (err->code != EPERM && err->code != ENOMEM))
			return -1;
	if (set->ring_size < MIN(wanted, RING_LEAST))
		notice("locked memory is short, so the rings have only %zu KiB; raise `ulimit -l`",
		       set->ring_size >> 10);
	return 0;
}

/*
 * A thread that starts while we open may or may not inherit its parent's events, so opening it too
 * could count it twice. The only safe way is to start over.
 */
int open_event_sets(struct target *target, struct event_set *set, struct event_set *sideband,
		    u64 ring_size, struct error *err)
{
	const bool per_thread =
		event_set_has_thread_events(set) || event_set_has_thread_events(sideband);

	if (per_thread && target->kind == TARGET_PIDS)
		family_list_threads(target);
	for (int attempt = 1;; attempt++) {
		if (check_descriptors(set, sideband, err) ||
		    (sideband->sources.count && event_set_open(sideband, err)) ||
		    open_main_events(set, ring_size, err))
			return -1;
		if (!per_thread || target->kind != TARGET_PIDS || !family_list_threads(target))
			return 0;
		if (attempt == OPEN_ATTEMPTS) {
			notice("the target keeps starting threads: one begun just now may lack "
			       "the events that are opened for each thread");
			return 0;
		}
		event_set_close(set);
		event_set_close(sideband);
	}
}
