#include "records/generic_events.h"

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software_names[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
};

static const char *const cache_names[] = {
	"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node",
};

const char *generic_event_name(u32 type, u64 config)
{
	if (type == PERF_TYPE_HARDWARE)
		return config < ARRAY_SIZE(hardware_names) ? hardware_names[config] : NULL;
	return config < ARRAY_SIZE(software_names) ? software_names[config] : NULL;
}

bool cache_event_name(struct out *out, u64 config)
{
	static const char *const accesses[] = { "loads", "stores", "prefetches" };
	static const char *const misses[] = { "load-misses", "store-misses", "prefetch-misses" };
	const u8 cache = config, operation = config >> 8, missed = config >> 16;

	if (cache >= ARRAY_SIZE(cache_names) || operation >= ARRAY_SIZE(accesses))
		return false;
	out_printf(out, "%s-%s", cache_names[cache],
		   missed ? misses[operation] : accesses[operation]);
	return true;
}
