/* A recording's feature sections, as raw bytes. */
#pragma once

#include "base/containers/out.h"
#include "perfdata/layout.h"
#include "records/stream/catalog.h"

/* The most that all of a recording's features may take. */
#define FEATURES_SIZE_MAX (256U << 20)

/* By perf's names. */
enum header_feature {
	HEADER_TRACING_DATA = 1,
	HEADER_BUILD_ID,
	HEADER_HOSTNAME,
	HEADER_OSRELEASE,
	HEADER_VERSION,
	HEADER_ARCH,
	HEADER_NRCPUS,
	HEADER_CPUDESC,
	HEADER_CPUID,
	HEADER_TOTAL_MEM,
	HEADER_CMDLINE,
	HEADER_EVENT_DESC,
	HEADER_CPU_TOPOLOGY,
	HEADER_NUMA_TOPOLOGY,
	HEADER_BRANCH_STACK,
	HEADER_PMU_MAPPINGS,
	HEADER_GROUP_DESC,
	HEADER_AUXTRACE,
	HEADER_STAT,
	HEADER_CACHE,
	HEADER_SAMPLE_TIME,
	HEADER_MEM_TOPOLOGY,
	HEADER_CLOCKID,
	HEADER_DIR_FORMAT,
	HEADER_BPF_PROG_INFO,
	HEADER_BPF_BTF,
	HEADER_COMPRESSED,
	HEADER_CPU_PMU_CAPS,
	HEADER_CLOCK_DATA,
	HEADER_HYBRID_TOPOLOGY,
	HEADER_PMU_CAPS,
	HEADER_FEATURES
};

/* All zeroes is an empty set. */
struct features {
	u64 present;
	bool swapped;
	bool ours; /* bpftrace-lite wrote the recording, and perf did not */
	struct out contents[HEADER_FEATURES];
};

static inline bool features_have(const struct features *features, enum header_feature feature)
{
	return features->present >> feature & 1;
}

/* Empty if the feature is absent. */
static inline struct wire features_get(const struct features *features, enum header_feature feature)
{
	const struct out *content = &features->contents[feature];

	return (struct wire){ cursor_over(content->data, content->size), features->swapped };
}

/* Marks the feature as present, and returns its buffer, emptied, for the caller to fill. */
struct out *features_start(struct features *features, enum header_feature feature);

/* Ignores a feature that we do not know. */
void features_set(struct features *features, u64 feature, struct cursor content);

void features_free(struct features *features);
