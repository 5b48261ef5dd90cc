/* SEC("perf_event"): programs that run on samples. The capture opens their events. */
#include "probes/probe.h"

static int prepare_sampler(struct probe *probe, struct error *err)
{
	const struct script_sampler sampler = { .program = probe->program, .event = probe->target };

	(void)err;
	vec_push(&probe->script->probes->samplers, sampler);
	return 0;
}

const struct probe_family sampler_family = {
	.type = BPF_PROG_TYPE_PERF_EVENT,
	.prepare = prepare_sampler,
};
