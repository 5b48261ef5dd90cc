/*
 * Calls of read(2) that took at least min_us, as spans, with the file that each was reading.
 *
 *	bpftrace-lite run slow_reads.c --set min_us=5000 -- ./server
 *
 * To see why they were slow, add:
 *
 *	-F 999 -g --during slow_read --off-cpu --format flamegraph -o why.svg
 */
#include <bpftrace-lite.h>

PARAM(u64, min_us, 1000);
STOPWATCH(in_read);
EVENT(slow_read, {
	errno_t bytes;
	u32 fd;
	char filesystem[16];
	char file[48]; /* the last part of its path; a pipe has none */
});

/* A return probe does not get the arguments, so each thread keeps its own here. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, u32);
} descriptors SEC(".maps");

/* BPF_CORE_READ() follows a chain of kernel pointers, wherever this kernel has those fields. */
static struct file *file_of(struct task_struct *task, u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return file;
}

SEC("entry/syscall:read")
int ON_ENTRY(enter, u32 fd)
{
	u32 *kept = bpf_task_storage_get(&descriptors, bpf_get_current_task_btf(), NULL,
					 BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (kept)
		*kept = fd;
	stopwatch_start(in_read);
	return 0;
}

SEC("return/syscall:read")
int ON_RETURN(leave, long bytes)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct file *file;
	u32 *fd;
	u64 ns;

	/* Quick reads end here. Only the slow ones pay for looking up the file. */
	if (!stopwatch_stop(in_read, &ns) || ns < min_us * 1000)
		return 0;
	fd = bpf_task_storage_get(&descriptors, task, NULL, 0);
	file = fd ? file_of(task, *fd) : NULL;
	emit_span_with(slow_read, ns, event, .bytes = bytes, .fd = fd ? *fd : -1) {
		read_kernel_str(event->filesystem,
				BPF_CORE_READ(file, f_inode, i_sb, s_type, name));
		read_kernel_str(event->file, BPF_CORE_READ(file, f_path.dentry, d_name.name));
	}
	return 0;
}
