#include "kernel/events/uprobe_multi.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

int uprobe_multi_link(int program, const struct uprobe_multi *uprobes)
{
	/* The link_create member of union bpf_attr, as of Linux 6.6. */
	const struct {
		u32 program, target, attach_type, flags;
		u64 path, offsets, semaphores, cookies;
		u32 count, on_return, pid, padding;
	} attr = {
		.program = program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)uprobes->path,
		.offsets = (uintptr_t)uprobes->offsets,
		.semaphores = (uintptr_t)uprobes->semaphores,
		.cookies = (uintptr_t)uprobes->cookies,
		.count = uprobes->count,
		.on_return = uprobes->on_return,
		.pid = uprobes->pid,
	};

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));
}
