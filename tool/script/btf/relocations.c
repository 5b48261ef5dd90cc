#include "script/btf/relocations.h"

#include <bpf/btf.h>
#include <linux/bpf.h>
#include <pthread.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/btf.h"
#include "kernel/types/excerpt.h"
#include "script/btf/ext.h"

#define HEADERS_FLAVOR "___btl"

struct needs {
	struct btf *btf; /* the object's */
	struct intern types;
	bool has_relocations, has_others; /* than those of the header */
};

static void needs_free(struct needs *needs)
{
	btf__free(needs->btf);
	intern_free(&needs->types);
}

/* An excerpt has its own type ids, and its pointers lead nowhere. */
static bool excerpt_serves(enum bpf_core_relo_kind kind, const struct btf_type *type)
{
	const bool has_tag = btf_is_composite(type) || btf_is_any_enum(type);

	if (kind == BPF_CORE_TYPE_EXISTS || kind == BPF_CORE_TYPE_SIZE)
		return has_tag;
	return (kind <= BPF_CORE_FIELD_RSHIFT_U64 || kind == BPF_CORE_ENUMVAL_EXISTS ||
		kind == BPF_CORE_ENUMVAL_VALUE) &&
	       (has_tag || btf_is_typedef(type));
}

static bool note_need(struct ext_record record, void *context)
{
	struct needs *needs = context;
	struct bpf_core_relo relocation;
	const struct btf_type *type;
	const char *name;

	needs->has_relocations = true;
	cursor_copy(&record.bytes, &relocation, sizeof(relocation));
	if (relocation.kind == BPF_CORE_TYPE_ID_LOCAL)
		return true;
	type = btf__type_by_id(needs->btf, relocation.type_id);
	name = type ? btf__name_by_offset(needs->btf, type->name_off) : NULL;
	if (!name || !*name || !excerpt_serves(relocation.kind, type))
		return false;
	needs->has_others |= !strstr(name, HEADERS_FLAVOR);
	excerpt_want(&needs->types, btf_kind(type), name);
	return true;
}

/* libbpf takes only a path, and reads it when the object is loaded. Equal excerpts share a file. */
static const char *path_of(const struct out *excerpt)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct intern descriptors, paths;
	AUTO_FREE char *path = NULL;
	const char *kept = NULL;
	struct interned *known;

	pthread_mutex_lock(&lock);
	known = intern_bytes(&descriptors, excerpt->data, excerpt->size);
	if ((int)known->value <= 0)
		known->value = elf_image_fd(excerpt->data, excerpt->size);
	path = xasprintf("/proc/self/fd/%d", (int)known->value);
	if (!access(path, R_OK))
		kept = intern_string(&paths, path);
	pthread_mutex_unlock(&lock);
	return kept;
}

struct relocations relocations_of(const void *image, size_t size)
{
	AUTO(elf_file_close) struct elf_file file = { .fd = -1 };
	AUTO(needs_free) struct needs needs = {};
	AUTO(out_free) struct out excerpt = {};

	if (!elf_image_open(&file, image, size) || !(needs.btf = object_btf_read(&file)) ||
	    !ext_each_record(&file, EXT_RELOCATIONS, note_need, &needs) || !needs.has_relocations)
		return (struct relocations){};
	/* A type that the kernel lacks may be a module's, and only libbpf's own search finds those.
	 */
	return (struct relocations){
		kernel_btf_excerpt(&needs.types, &excerpt) ? path_of(&excerpt) : NULL,
		!needs.has_others,
	};
}
