/*
 * Each file name that the directory cache lacks. Needs kprobes or fentry.
 *
 *	bpftrace-lite run lookup_misses -- make
 */
#include <bpftrace-lite.h>

EVENT(miss, {
	char filesystem[16];
	char folder[48]; /* the last part of its path */
	char name[256];
});

/* This makes the entry that the file system is then asked to fill. */
SEC("entry/d_alloc_parallel")
int ON_ENTRY(missed, struct dentry *folder, struct qstr *name)
{
	emit_with(miss, event) {
		read_kernel_str(event->filesystem, BPF_CORE_READ(folder, d_sb, s_type, name));
		read_kernel_str(event->folder, BPF_CORE_READ(folder, d_name.name));
		/* The name is a part of the whole path, so no NUL ends it. */
		bpf_probe_read_kernel(event->name, BPF_CORE_READ(name, len) & 255,
				      BPF_CORE_READ(name, name));
	}
	return 0;
}
