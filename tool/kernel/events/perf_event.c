#include "kernel/events/perf_event.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/files/file.h"
#include "kernel/privileges.h"

void perf_attr_for_stream(struct perf_event_attr *attr)
{
	attr->size = PERF_ATTR_SIZE_VER7;
	attr->sample_type |= STREAM_SAMPLE_FIELDS;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

struct perf_event_attr perf_attr_dummy(void)
{
	/* Excluding the kernel needs less privilege, and does not affect side-band records. */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	perf_attr_for_stream(&attr);
	return attr;
}

int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	return syscall(SYS_perf_event_open, attr, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr perf_attr_bpf_output(void)
{
	/* PERF_SAMPLE_PERIOD would be 0 in these samples, and perf would give them no weight. */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_type = PERF_SAMPLE_RAW,
		.sample_period = 1,
	};

	perf_attr_for_stream(&attr);
	return attr;
}

bool perf_can_open(const struct perf_event_attr *attr)
{
	struct perf_event_attr trial = *attr;
	int fd;

	trial.size = PERF_ATTR_SIZE_VER7;
	trial.disabled = 1;
	fd = perf_open(&trial, 0, -1, 0);
	return fd >= 0 && close(fd) == 0;
}

static int explain_unsupported(const struct perf_event_attr *attr, const char *name,
			       struct error *err)
{
	const int code = err->code;

	if (attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT)
		return error_hint(err, "`bpftrace-lite check` shows what this kernel allows");
	fail(err, "this machine cannot sample %s: it has no PMU, or one without this event%s", name,
	     attr->precise_ip ? " or precision" : "");
	err->code = code;
	return error_hint(err,
			  "-e cpu-clock samples on a timer instead; `bpftrace-lite list` shows "
			  "the events that there are");
}

int perf_open_failed(const struct perf_event_attr *attr, const char *name, struct error *err)
{
	fail_errno(err, "cannot open the event %s", name);
	switch (err->code) {
	case EACCES:
	case EPERM:
		explain_denial(err);
		return error_hint(
			err,
			"kernel.perf_event_paranoid is %lld; above 2, only CAP_SYS_ADMIN will do",
			read_number("/proc/sys/kernel/perf_event_paranoid", 2));
	case ENOENT:
	case EOPNOTSUPP:
	case EINVAL:
		return explain_unsupported(attr, name, err);
	case ENOSYS:
		return error_hint(err, "this kernel was built without CONFIG_PERF_EVENTS");
	case EBUSY:
		return error_hint(err, "another program has the PMU to itself");
	default:
		return -1;
	}
}
