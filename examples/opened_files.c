/*
 * Each file that is opened, with the descriptor or the error.
 *
 *	bpftrace-lite run opened_files.c -- ls /
 */
#include <bpftrace-lite.h>

EVENT(open, {
	errno_t result;
	char path[4096];
});

/* The path is read at the return: at the entry its page may not be present yet. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, const char *);
} paths SEC(".maps");

TRACEPOINT(syscalls, sys_enter_openat)
{
	const char **path = bpf_task_storage_get(&paths, bpf_get_current_task_btf(), NULL,
						 BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (path)
		*path = ctx->filename;
	return 0;
}

TRACEPOINT(syscalls, sys_exit_openat)
{
	const char **path = bpf_task_storage_get(&paths, bpf_get_current_task_btf(), NULL, 0);

	emit_with(open, event, .result = ctx->ret)
		read_user_str(event->path, path ? *path : NULL);
	return 0;
}
