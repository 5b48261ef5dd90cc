#include "probes/kinds/own_call.h"

#include <bpf/bpf.h>

#include "base/text/units.h"
#include "probes/probe.h"

#define MIN_PERIOD_NS NS_PER_MS

static int prepare_own_call(struct probe *probe, struct error *err)
{
	if (probe_is(probe, PROBE_BEGIN | PROBE_END))
		return 0;
	if (parse_duration(probe->target, &probe->period_ns, err)) {
		err->usage = probe->requested;
		return -1;
	}
	if (probe->period_ns >= MIN_PERIOD_NS)
		return 0;
	fail(err, "the period %s is shorter than 1ms", probe->target);
	return error_hint(err, "SEC(\"perf_event/cpu-clock/freq=HZ/\") can run more often");
}

static int run(const struct probe *probe, struct error *err)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	if (!bpf_prog_test_run_opts(bpf_program__fd(probe->program), &options))
		return 0;
	fail_errno(err, "cannot run it");
	return probe_blame(probe, err);
}

static int run_each(const struct script *script, u32 moment, struct error *err)
{
	vec_for_each(probe, &script->probes->all)
		if (probe->chosen && probe_is(probe, moment) && run(probe, err))
			return -1;
	return 0;
}

int probes_run_begin(struct script *script, struct error *err)
{
	const u64 now = monotonic_ns();

	vec_for_each(probe, &script->probes->all)
		probe->due = now + probe->period_ns;
	return run_each(script, PROBE_BEGIN, err);
}

int probes_run_end(struct script *script, struct error *err)
{
	return run_each(script, PROBE_END, err);
}

int probes_run_periodic(struct script *script, u64 now, u64 *next, struct error *err)
{
	vec_for_each(probe, &script->probes->all) {
		if (!probe->chosen || !probe->period_ns)
			continue;
		if (probe->due <= now) {
			if (run(probe, err))
				return -1;
			/* After a stall, skip the missed periods and stay on the same schedule. */
			probe->due = now + probe->period_ns - (now - probe->due) % probe->period_ns;
		}
		*next = MIN(*next, probe->due);
	}
	return 0;
}

const struct probe_family own_call_family = {
	.type = BPF_PROG_TYPE_RAW_TRACEPOINT,
	.example = "1s",
	.prepare = prepare_own_call,
};
