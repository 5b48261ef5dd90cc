/*
 * Reads and writes of regular files: bytes by file, and latency by file system.
 *
 *	bpftrace-lite run file_io --top 10 --interval 5s
 *
 * It sees the read() and write() families, and so not mmap(), sendfile(), AIO or io_uring.
 */
#include <bpftrace-lite/toolkit.h>

#define IS_REGULAR(mode) (((mode)&0170000) == 0100000)

enum direction {
	reading,
	writing
};

struct access {
	comm_t comm;
	enum direction direction;
	str_t file; /* the last part of its path */
};

struct operation {
	STRING(16) filesystem;
	enum direction direction;
};

PARAM(u64, min_ms, 10);
STOPWATCH(in_call);
SUM(moved_bytes, struct access);
HIST(call_ns, struct operation);
EVENT(slow_io, {
	enum direction direction;
	errno_t bytes;
	char file[64];
});

static void account(void *ctx, u64 ns, long bytes, enum direction direction)
{
	struct file *file = file_of_fd(syscall_argument(0));

	if (!IS_REGULAR(BPF_CORE_READ(file, f_inode, i_mode)))
		return;
	hist(call_ns, ns, kernel_str(file_system(file), 16), direction);
	if (bytes > 0)
		sum(moved_bytes, bytes, comm(), direction, kernel_str(file_name(file)));
	if (ns >= min_ms * 1000000)
		emit_span_with(slow_io, ns, event, .direction = direction, .bytes = bytes)
			read_kernel_str(event->file, file_name(file));
}

TIME_SYSCALLS(read, "read,readv,pread*", in_call, account(ctx, ns, result, reading));
TIME_SYSCALLS(write, "write*,pwrite*", in_call, account(ctx, ns, result, writing));
