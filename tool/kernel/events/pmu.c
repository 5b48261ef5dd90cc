#include "kernel/events/pmu.h"

#include <glob.h>
#include <string.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/units.h"

#define PMU_ROOT "/sys/bus/event_source/devices"

int pmu_type(const char *pmu)
{
	AUTO_FREE char *path = xasprintf(PMU_ROOT "/%s/type", pmu);

	return (int)read_number(path, -1);
}

static u64 *config_named(struct perf_event_attr *attr, const char *name)
{
	if (strcmp(name, "config") == 0)
		return &attr->config;
	if (strcmp(name, "config1") == 0)
		return &attr->config1;
	return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

int pmu_apply_format(char *format, const char *term, u64 value, struct perf_event_attr *attr,
		     struct error *err)
{
	u64 *config = config_named(attr, strsep(&format, ":"));
	u32_list bits = {};

	if (!config || !format || parse_ranges(format, 63, &bits, err)) {
		vec_free(&bits);
		return fail(err, "the term %s has a format that this tool does not know", term);
	}
	vec_for_each(bit, &bits) {
		*config = (*config & ~(1ULL << *bit)) | (value & 1) << *bit;
		value >>= 1;
	}
	vec_free(&bits);
	return value ? fail(err, "the value of %s is too large for this PMU", term) : 0;
}

static int apply_term(const char *pmu, char *term, struct perf_event_attr *attr, struct error *err)
{
	const char *name = strsep(&term, "=");
	AUTO_FREE char *format = pmu ? read_setting(PMU_ROOT "/%s/format/%s", pmu, name) : NULL;
	const bool is_rate = strcmp(name, "period") == 0 || strcmp(name, "freq") == 0;
	u64 value = 1;

	if (term && parse_unsigned(term, is_rate, is_rate ? INT64_MAX : UINT64_MAX, &value, err))
		return -1;
	if (is_rate) {
		attr->freq = name[0] == 'f';
		attr->sample_period = value;
	} else if (config_named(attr, name)) {
		*config_named(attr, name) = value;
	} else if (format) {
		return pmu_apply_format(format, name, value, attr, err);
	} else {
		fail(err, "'%s' is not a term or an event of %s", name, pmu ?: "this PMU");
		return error_hint(err, "every event takes period=N and freq=N; " PMU_ROOT
				       "/*/format has each PMU's own terms");
	}
	return 0;
}

static int apply_each(const char *pmu, char *terms, struct perf_event_attr *attr, struct error *err)
{
	for (char *term; (term = strsep(&terms, ","));)
		if (*term && apply_term(pmu, term, attr, err))
			return -1;
	return 0;
}

int pmu_apply_terms(const char *pmu, const char *terms, struct perf_event_attr *attr,
		    struct error *err)
{
	AUTO_FREE char *copy = xstrdup(terms);
	char *rest = copy;

	if (pmu)
		attr->type = pmu_type(pmu);
	for (char *term; (term = strsep(&rest, ","));) {
		AUTO_FREE char *meaning =
			pmu ? read_setting(PMU_ROOT "/%s/events/%s", pmu, term) : NULL;

		if (apply_each(pmu, meaning ?: term, attr, err))
			return -1;
	}
	return 0;
}

void pmu_each_event(void (*visit)(const char *pmu, const char *event, void *context), void *context)
{
	glob_t found = {};

	glob(PMU_ROOT "/*/events/*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char *pmu = found.gl_pathv[i] + sizeof(PMU_ROOT);
		const char *event = strrchr(pmu, '/') + 1;

		pmu[strcspn(pmu, "/")] = '\0';
		/* Skip NAME.scale and NAME.unit, which are not events. */
		if (!strchr(event, '.'))
			visit(pmu, event, context);
	}
	globfree(&found);
}

bool pmu_has_event(const char *pmu, const char *event)
{
	AUTO_FREE char *terms = read_setting(PMU_ROOT "/%s/events/%s", pmu, event);

	return terms;
}

bool pmu_is_core(const char *pmu)
{
	AUTO_FREE char *cpus = read_setting(PMU_ROOT "/%s/cpus", pmu);

	return cpus || strcmp(pmu, "cpu") == 0;
}

/* Never cached: x86 lists only the CPUs that are online now. */
bool pmu_covers_cpu(const char *pmu, u32 cpu)
{
	AUTO_FREE char *text = read_setting(PMU_ROOT "/%s/cpus", pmu);
	struct error ignored;
	u32_list cpus = {};
	const bool covered = !text || (!parse_ranges(text, MAX_CPUS - 1, &cpus, &ignored) &&
				       sorted_has(&cpus, cpu));

	vec_free(&cpus);
	return covered;
}

void pmu_each_with_cpus(void (*visit)(const char *pmu, void *context), void *context)
{
	static glob_t found;
	static bool searched;

	if (!searched) {
		glob(PMU_ROOT "/*/cpus", 0, NULL, &found);
		for (size_t i = 0; i < found.gl_pathc; i++)
			*strrchr(found.gl_pathv[i], '/') = '\0';
	}
	searched = true;
	for (size_t i = 0; i < found.gl_pathc; i++)
		visit(found.gl_pathv[i] + sizeof(PMU_ROOT), context);
}
