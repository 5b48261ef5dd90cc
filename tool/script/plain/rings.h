/* Calls to the BPF ring buffer: the tool's side of include/bpftrace-lite/plain_ring.h. */
#pragma once

#include "script/object/output_calls.h"

/* A bpf_ringbuf_output(), or an iterator's bpf_seq_write(). */
int rings_add_output(struct script *script, const struct constant *call,
		     const struct output_options *options, struct error *err);

/* All calls that reserve and submit, since any of the one kind may pair with any of the other. */
int rings_add_reservations(struct script *script, const struct output_options *options,
			   struct error *err);

/*
 * After all calls are added: sees to it that no ring buffer is created. An object that was compiled
 * elsewhere keeps its own, and is refused if it sends nothing else.
 */
int rings_retire(const struct script *script, struct error *err);
