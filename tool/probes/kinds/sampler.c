/* What needs perf events of the capture's: programs that run on samples, and PMU counters. */
#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "bpftrace-lite/probe_abi.h"
#include "probes/probe.h"
#include "script/object/globals.h"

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

const sampler_list *probes_samplers(const struct script *script)
{
	return &script->probes->samplers;
}

const counter_list *probes_counters(const struct script *script)
{
	return &script->probes->counters;
}

static const char *counter_name(const struct bpf_map *map)
{
	const char *name = bpf_map__name(map);
	const size_t length = strlen(BTL_COUNTER_PREFIX);

	return strncmp(name, BTL_COUNTER_PREFIX, length) ? NULL : name + length;
}

void counters_find(struct script *script, const struct script_host *host)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, script->object) {
		const char *name = counter_name(map);
		AUTO_FREE char *constant = name ? xasprintf(BTL_COUNTED_PREFIX "%s", name) : NULL;
		size_t size = 0;
		const char *event = name ? global_find(script->object, constant, &size) : NULL;

		if (!event || !memchr(event, '\0', size))
			continue;
		bpf_map__set_max_entries(map, host->cpu_slots);
		vec_push(&script->probes->counters, (struct script_counter){ map, xstrdup(event) });
	}
}

void counters_report_failures(const struct script *script, struct order *order, u64 time)
{
	vec_for_each(counter, &script->probes->counters) {
		AUTO_FREE char *name =
			xasprintf(BTL_UNREAD_PREFIX "%s", counter_name(counter->map));
		const int map = bpf_object__find_map_fd_by_name(script->object, name);
		const u32 zero = 0;
		u64 failures = 0;

		if (!bpf_map_lookup_elem(map, &zero, &failures))
			probe_report_loss(
				order, time, LOSS_PROBE_MISSED, failures,
				counter_name(counter->map),
				"the counter could not be read: free the PMU of other events");
	}
}
