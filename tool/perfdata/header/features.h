/* A recording's feature sections, as raw bytes. */
#pragma once

#include "base/containers/out.h"
#include "perfdata/layout.h"
#include "records/stream/catalog.h"

/* The most that all of a recording's features may take. */
#define FEATURES_SIZE_MAX (256U << 20)

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CPUDESC,
	FEATURE_CPUID,
	FEATURE_TOTAL_MEM,
	FEATURE_CMDLINE,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESC,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEM_TOPOLOGY,
	FEATURE_CLOCKID,
	FEATURE_DIR_FORMAT,
	FEATURE_BPF_PROG_INFO,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURES
};

/* All zeroes is an empty set. */
struct features {
	u64 present;
	bool swapped;
	bool ours; /* bpftrace-lite wrote the recording, and perf did not */
	struct out contents[FEATURES];
};

static inline bool features_have(const struct features *features, enum feature feature)
{
	return features->present >> feature & 1;
}

/* Empty if the feature is absent. */
static inline struct wire features_get(const struct features *features, enum feature feature)
{
	const struct out *content = &features->contents[feature];

	return (struct wire){ cursor_over(content->data, content->size), features->swapped };
}

/* Marks the feature as present, and returns its buffer, emptied, for the caller to fill. */
struct out *features_start(struct features *features, enum feature feature);

/* Ignores a feature that we do not know. */
void features_set(struct features *features, u64 feature, struct cursor content);

void features_free(struct features *features);
