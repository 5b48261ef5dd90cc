/* Stacks as keys of each kind of aggregate. The values are the ids in workloads/requests.c. */
#include <bpftrace-lite.h>

enum mark {
	BEGINS,
	ENDS,
};

struct place {
	comm_t comm;
	enum mark mark;
	int fd;
	callstack_t stack;
};

COUNT(marks_ns, struct place);
SUM(ids_bytes, struct place);
SUM(ids_us, struct place);
HIST(ids_ms, struct place);

SEC("entry/syscall:lseek")
int ON_ENTRY(mark, int fd, long id, enum mark kind)
{
	if (fd != -77)
		return 0;
	count(marks_ns, comm(), kind, fd, user_stack());
	sum(ids_bytes, id, comm(), kind, fd, user_stack());
	sum(ids_us, 10 * id, comm(), kind, fd, user_stack());
	hist(ids_ms, 100 * id, comm(), kind, fd, user_stack());
	return 0;
}
