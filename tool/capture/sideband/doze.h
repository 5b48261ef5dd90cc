/*
 * Under COMMAND or -p the side-band thread's rings get the records of every process, and the kernel
 * cannot wake it for the target's alone. So while only outsiders are busy, it dozes: it reads the
 * rings on a timer. A BPF program ends that by ringing a bell at each fork and exec in the target.
 * All zeroes never dozes.
 */
#pragma once

#include "capture/rings/ring.h"

/* A ring lasts for one doze of a process that does nothing but map code. */
#define DOZE_NS (5 * NS_PER_MS)
#define DOZE_RING_SIZE (128 << 10)

struct bpf_map;

struct doze {
	struct ring_buffer *bell;
	u64 alert_until;
	bool has_records; /* since the last doze_is_due() */
};

int doze_open(struct doze *doze, const struct bpf_map *bell, struct error *err);

/* After ring_begin(). */
void doze_note_ring(struct doze *doze, const struct ring *ring);

/* For a while. Call it at each record that calls for haste. */
void doze_stay_alert(struct doze *doze);

/* Whether to wait for doze_descriptor(), at most DOZE_NS, rather than for the rings. */
bool doze_is_due(struct doze *doze);
int doze_descriptor(const struct doze *doze);

void doze_close(struct doze *doze);
