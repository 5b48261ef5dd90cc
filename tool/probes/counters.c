#include "probes/counters.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "bpftrace-lite/probe_abi.h"
#include "probes/misses.h"
#include "script/object/globals.h"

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
		const char *event = name ? global_find(&script->globals, constant, &size) : NULL;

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
			probe_report_loss(order, time, LOSS_PROBE_MISSED, failures,
					  counter_name(counter->map),
					  "the PMU was busy, or a context switch was not traced");
	}
}
