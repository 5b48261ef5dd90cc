/* The BPF side of whole stacks: see include/bpftrace-lite/stack_copy.h. All zeroes has none. */
#pragma once

#include <linux/types.h>

#include <bpftrace-lite/stack_copy_abi.h>

#include "base/error.h"

struct bpf_map;
struct bpf_object;
struct bpf_program;

struct copier {
	struct bpf_object *object;
	struct bpf_map *outputs;
	struct bpf_program *at_sample, *at_switch; /* NULL unless they were asked for */
	struct btl_copy_advice *advice;
};

/* Without it, as for a user without privileges, the kernel copies stacks by itself. */
bool copier_is_possible(void);

struct copier_options {
	u32 cpu_slots;
	bool for_samples, for_switches;
	int control_map; /* by which those programs test the target, or -1 */
};

int copier_open(struct copier *copier, const struct copier_options *options, struct error *err);
void copier_close(struct copier *copier);
