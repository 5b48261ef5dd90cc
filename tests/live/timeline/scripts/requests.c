/* Spans for workloads/requests.c, which marks them with calls of lseek(2) that fail. */
#include <bpftrace-lite.h>

#define MARK_FD -77

enum mark {
	MARK_BEGIN,
	MARK_END,
	MARK_END_FOR_THREAD, /* the id is that of the span's subject */
};

STOPWATCH(open_requests);
EVENT(request, { u32 id; });
EVENT(errand, { subject_t thread; });

SEC("entry/syscall:lseek")
int ON_ENTRY(mark, int fd, long id, int kind)
{
	u64 ns;

	if (fd != MARK_FD)
		return 0;
	if (kind == MARK_BEGIN)
		stopwatch_start(open_requests, id);
	else if (!stopwatch_stop(open_requests, &ns, id))
		return 0;
	else if (kind == MARK_END)
		emit_span(request, ns, .id = id);
	else
		emit_span(errand, ns, .thread = id);
	return 0;
}
