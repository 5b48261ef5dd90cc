/* The tool's side of progs/gate.bpf.c, which runs a script's program once for each call. */
#pragma once

#include <linux/types.h>

#include "../../../progs/gate.h"
#include "probes/probe.h"

struct order;

struct gate {
	struct bpf_object *object;
	struct bpf_program *program; /* the one to plant */
	struct gate_settings settings;
	const struct bpf_map *stopwatch; /* that of `latency`, or NULL */
	bool has_told_of_strays;
};

/*
 * Loads a gate with these settings in front of the probe's program, which is already loaded.
 * `sibling` is an open one of the same script, or NULL.
 */
int gate_open(struct gate *gate, struct probe *probe, const struct gate *sibling,
	      struct error *err);
void gate_close(struct gate *gate);

/* Reports the calls whose return the script did not see. Some take `checks_calls` to find. */
void gate_report(struct gate *gate, const struct probe *probe, struct order *order, u64 time,
		 bool checks_calls);

/* Fails if the gate has ended the run. */
int gate_check_end(const struct gate *gate, const struct probe *probe, struct error *err);
