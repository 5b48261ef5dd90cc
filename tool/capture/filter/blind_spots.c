#include "capture/filter/blind_spots.h"

#include "kernel/privileges.h"

void blind_spots_announce(const struct event_set *set)
{
	bool has_rate = false;

	if (!target_is_tasks(set->target) || set->target->sample_filter >= 0)
		return;
	vec_for_each(source, &set->sources)
		has_rate |= (*source)->role >= ROLE_SAMPLES &&
			    ((*source)->attr.freq || (*source)->attr.sample_period > 1);
	if (event_set_has_thread_events(set))
		notice("%s, each thread has its own events: they %send at a set-uid program",
		       may_trace() ? "on this kernel" : "without root",
		       has_rate ? "miss a thread that is briefer than one sample, and " : "");
}
