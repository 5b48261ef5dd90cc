#include "kernel/btf.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "base/files/cache_store.h"
#include "base/guard.h"
#include "kernel/types/excerpt.h"

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct btf *whole;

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
	const struct btf *btf;

	pthread_mutex_lock(&lock);
	btf = whole = whole ?: kernel_btf_read(NULL, err);
	pthread_mutex_unlock(&lock);
	return btf;
}

void kernel_btf_forget(void)
{
	pthread_mutex_lock(&lock);
	btf__free(TAKE(whole));
	pthread_mutex_unlock(&lock);
}

static bool make_key(const struct intern *wanted, struct out *key)
{
	out_printf(key, "%s\n", libbpf_version_string());
	cache_key_add_file(key, "/proc/self/exe");
	cache_key_add_file(key, KERNEL_BTF_PATH);
	vec_for_each(type, &wanted->entries)
		out_bytes(key, (*type)->bytes, (*type)->size + 1);
	return cache_key_add_boot(key);
}

/* An empty entry says that the kernel lacks one of the types. */
bool kernel_btf_excerpt(const struct intern *wanted, struct out *raw)
{
	AUTO(out_free) struct out key = {}, entry = {};
	const bool has_key = make_key(wanted, &key);
	const struct btf *btf;
	struct error ignored;
	struct cursor value;

	if (has_key && cache_get(CACHE_KERNEL_TYPES, &key, &entry, &value)) {
		out_bytes(raw, value.at, cursor_left(&value));
		return raw->size;
	}
	pthread_mutex_lock(&lock);
	btf = kernel_btf(&ignored);
	if (btf)
		excerpt_make(btf, wanted, raw);
	pthread_mutex_unlock(&lock);
	if (btf && has_key)
		cache_put(CACHE_KERNEL_TYPES, &key, raw);
	return raw->size;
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

/* Kept, since a caller asks for several members, or once for each probe. NULL if there is none. */
static const struct btf *excerpt_of(u32 kind, const char *name)
{
	static struct table excerpts;
	static struct intern names;
	AUTO(intern_free) struct intern wanted = {};
	AUTO(out_free) struct out raw = {};
	struct interned *known;
	struct btf *excerpt;

	excerpt_want(&wanted, kind, name);
	pthread_mutex_lock(&lock);
	known = intern_bytes(&names, wanted.entries.items[0]->bytes, wanted.entries.items[0]->size);
	if (!known->value++ && kernel_btf_excerpt(&wanted, &raw) &&
	    (excerpt = btf__new(raw.data, raw.size)))
		table_put(&excerpts, known->index, excerpt);
	excerpt = table_get(&excerpts, known->index);
	pthread_mutex_unlock(&lock);
	return excerpt;
}

s64 kernel_member_offset(const char *type_name, const char *path)
{
	const struct btf *btf = excerpt_of(BTF_KIND_STRUCT, type_name);
	const int id = btf ? btf__find_by_name_kind(btf, type_name, BTF_KIND_STRUCT) : -1;

	return id > 0 ? offset_of(btf, id, path) : -1;
}

const struct btf_type *kernel_resolve_typedef(const char *name)
{
	const struct btf *btf = excerpt_of(BTF_KIND_TYPEDEF, name);
	int id = btf ? btf__find_by_name_kind(btf, name, BTF_KIND_TYPEDEF) : -1;

	if (id > 0)
		id = btf__resolve_type(btf, id);
	return id > 0 ? btf__type_by_id(btf, id) : NULL;
}

/* Newer libbpf will not parse this excerpt, whose function has no prototype. */
bool kernel_defines_function(const char *name)
{
	AUTO(intern_free) struct intern wanted = {};
	AUTO(out_free) struct out raw = {};

	excerpt_want(&wanted, BTF_KIND_FUNC, name);
	return kernel_btf_excerpt(&wanted, &raw);
}

static void print(void *out, const char *format, va_list args)
{
	out_vprintf(out, format, args);
}

struct btf_dump *btf_printer_create(const struct btf *btf, struct out *out)
{
	return btf_dump__new(btf, print, out, NULL);
}
