/*
 * Which CPUs are busy, in samples: 99 a second for one that is never idle.
 *
 *	bpftrace-lite run busy_cpus --interval 1s -p PID
 */
#include <bpftrace-lite.h>

COUNT(samples_on_cpu, u32);

SEC("perf_event/cpu-clock/freq=99/")
int sampled(void *ctx)
{
	const bool is_idle = !bpf_get_current_pid_tgid();

	if (!is_idle)
		count(samples_on_cpu, bpf_get_smp_processor_id());
	return 0;
}
