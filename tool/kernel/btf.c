#include "kernel/btf.h"

#include <bpf/btf.h>
#include <limits.h>
#include <string.h>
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

static s64 offset_of(const struct btf *btf, u32 id, const char *path)
{
	const struct btf_type *type = btf__type_by_id(btf, btf__resolve_type(btf, id));
	const size_t length = strcspn(path, ".");

	for (u32 i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *name = btf__name_by_offset(btf, member->name_off);
		s64 inner = -1;

		if (!*name)
			inner = offset_of(btf, member->type, path);
		else if (strlen(name) == length && !strncmp(name, path, length))
			inner = path[length] ? offset_of(btf, member->type, path + length + 1) : 0;
		if (inner >= 0)
			return btf_member_bit_offset(type, i) / CHAR_BIT + inner;
	}
	return -1;
}

s64 kernel_member_offset(const char *type_name, const char *path)
{
	struct error ignored;
	const struct btf *btf = kernel_btf(&ignored);
	const int id = btf ? btf__find_by_name_kind(btf, type_name, BTF_KIND_STRUCT) : -1;

	return id > 0 ? offset_of(btf, id, path) : -1;
}

static void print(void *out, const char *format, va_list args)
{
	out_vprintf(out, format, args);
}

struct btf_dump *btf_printer_create(const struct btf *btf, struct out *out)
{
	return btf_dump__new(btf, print, out, NULL);
}
