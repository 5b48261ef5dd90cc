#include "capture/sideband/doze.h"

#include <bpf/libbpf.h>

#include "base/clock.h"

/* A target that has just started a program or mapped code is likely to map more. */
#define ALERT_NS (250 * NS_PER_MS)

static int hear(void *context, void *pid, size_t size)
{
	(void)context;
	(void)pid;
	(void)size;
	return 0;
}

int doze_open(struct doze *doze, const struct bpf_map *bell, struct error *err)
{
	doze->bell = ring_buffer__new(bpf_map__fd(bell), hear, NULL, NULL);
	return doze->bell ? 0 : fail_errno(err, "cannot map a BPF ring");
}

void doze_stay_alert(struct doze *doze)
{
	doze->alert_until = monotonic_ns() + ALERT_NS;
}

void doze_note_ring(struct doze *doze, const struct ring *ring)
{
	doze->has_records |= ring->head != ring->tail;
	if (ring->head - ring->tail > ring->size / 4)
		doze_stay_alert(doze);
}

bool doze_is_due(struct doze *doze)
{
	const bool had_records = doze->has_records;

	doze->has_records = false;
	if (!doze->bell || !had_records || monotonic_ns() < doze->alert_until)
		return false;
	/* Only now is it emptied, since a bell that has rung costs the target no more wake-ups. */
	if (!ring_buffer__consume(doze->bell))
		return true;
	doze_stay_alert(doze);
	return false;
}

int doze_descriptor(const struct doze *doze)
{
	return ring_buffer__epoll_fd(doze->bell);
}

void doze_close(struct doze *doze)
{
	ring_buffer__free(doze->bell);
}
