#include "kernel/btf.h"

#include <bpf/btf.h>
#include <unistd.h>

struct btf *kernel_btf_read(const char *path, struct error *err)
{
	struct btf *btf = path ? btf__parse(path, NULL) : btf__load_vmlinux_btf();

	if (btf)
		return btf;
	if (path && access(path, R_OK)) {
		fail_errno(err, "cannot read %s", path);
	} else if (path) {
		fail(err, "%s holds no BTF that libbpf can read", path);
		error_hint(err,
			   "give a copy of " KERNEL_BTF_PATH ", or a vmlinux with a .BTF section");
	} else if (access(KERNEL_BTF_PATH, R_OK)) {
		fail_errno(err, "cannot read the kernel's types (BTF) from " KERNEL_BTF_PATH);
		error_hint(err, "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y (in a container, "
				"mount /sys), or give its types with --btf FILE");
	} else {
		fail(err, "this libbpf cannot read the kernel's types in " KERNEL_BTF_PATH);
		error_hint(err, "the kernel is too new for it: upgrade libbpf");
	}
	return NULL;
}

const struct btf *kernel_btf(struct error *err)
{
	static struct btf *btf;

	if (!btf)
		btf = kernel_btf_read(NULL, err);
	return btf;
}

static void print(void *out, const char *format, va_list args)
{
	out_vprintf(out, format, args);
}

struct btf_dump *btf_printer_create(const struct btf *btf, struct out *out)
{
	return btf_dump__new(btf, print, out, NULL);
}
