/* Spans for workloads/pool.c. */
#include <bpftrace-lite.h>

#define MARK_FD -77

enum mark {
	MARK_BEGIN,
	MARK_END,
	MARK_TURN,
};

STOPWATCH(open_requests);
EVENT(turn, { handoff_t to; });
EVENT(request, { handoff_t id; });

SEC("entry/syscall:lseek")
int ON_ENTRY(mark, int fd, long id, int kind)
{
	u64 ns;

	if (fd != MARK_FD)
		return 0;
	if (kind == MARK_BEGIN)
		stopwatch_start(open_requests, id);
	if (kind != MARK_END)
		emit(turn, .to = id);
	else if (stopwatch_stop(open_requests, &ns, id))
		emit_span(request, ns, .id = id);
	return 0;
}
