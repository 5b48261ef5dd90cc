/*
 * Each host name that the C library resolves, with the time that it took.
 *
 *	bpftrace-lite run name_lookups --set min_us=10000 -p PID
 */
#include <bpftrace-lite/toolkit.h>

PARAM(u64, min_us, 0);
STOPWATCH(resolving);
PER_THREAD(hosts, const char *);
HIST(lookup_ns);
EVENT(lookup, { char host[256]; });

static int begin(const char *host)
{
	const char **kept = per_thread(hosts);

	/* Without a host, getaddrinfo() only looks up a service. */
	if (kept && host) {
		*kept = host;
		stopwatch_start(resolving);
	}
	return 0;
}

static int end(void *ctx)
{
	const char **host = per_thread(hosts);
	u64 ns;

	if (!stopwatch_stop(resolving, &ns) || !host)
		return 0;
	hist(lookup_ns, ns);
	if (ns >= min_us * 1000)
		emit_span_with(lookup, ns, event)
			read_user_str(event->host, *host);
	return 0;
}

SEC("entry/libc:getaddrinfo")
int ON_ENTRY(enter, const char *host)
{
	return begin(host);
}

SEC("return/libc:getaddrinfo")
int ON_RETURN(leave)
{
	return end(ctx);
}

/* gethostbyname() and gethostbyname2() call these. */
SEC("entry/libc:gethostbyname*_r")
int ON_ENTRY(enter_old, const char *host)
{
	return begin(host);
}

SEC("return/libc:gethostbyname*_r")
int ON_RETURN(leave_old)
{
	return end(ctx);
}
