#include "symbols/dso_set.h"

#include "base/alloc.h"
#include "base/containers/intern.h"

static struct dso *create(struct dso_set *set, const char *name, void (*release)(struct refcount *))
{
	const size_t size = strlen(name) + 1;
	struct dso *dso = xcalloc(1, sizeof(*dso) + size);

	dso->refs = (struct refcount){ .owners = 1, .release = release };
	dso->set = set;
	dso->sources = &set->sources;
	memcpy(dso->name, name, size);
	return dso;
}

static void destroy(struct refcount *object)
{
	struct dso *dso = container_of(object, struct dso, refs);

	dso_unload(dso);
	free(dso);
}

static void leave_idle(struct dso_set *set, struct dso *dso)
{
	*(dso->older ? &dso->older->newer : &set->oldest_idle) = dso->newer;
	*(dso->newer ? &dso->newer->older : &set->newest_idle) = dso->older;
	set->idle_count--;
}

static void drop_oldest_idle(struct dso_set *set)
{
	struct dso *dso = set->oldest_idle;
	struct dso *first = table_remove(&set->by_hash, dso->hash);
	struct dso **link = &first;

	while (*link != dso)
		link = &(*link)->same_hash;
	*link = dso->same_hash;
	if (first)
		table_put(&set->by_hash, dso->hash, first);
	leave_idle(set, dso);
	destroy(&dso->refs);
}

static void become_idle(struct refcount *object)
{
	struct dso *dso = container_of(object, struct dso, refs);
	struct dso_set *set = dso->set;

	dso->older = set->newest_idle;
	dso->newer = NULL;
	*(dso->older ? &dso->older->newer : &set->oldest_idle) = dso;
	set->newest_idle = dso;
	if (++set->idle_count > IDLE_DSOS_MAX)
		drop_oldest_idle(set);
}

static bool is_same_file(const struct file_identity *a, const struct file_identity *b)
{
	return !memcmp(&a->mapped.key, &b->mapped.key, sizeof(a->mapped.key)) &&
	       build_id_equal(&a->build_id, &b->build_id) && a->edition == b->edition &&
	       !strcmp(a->mapped.path, b->mapped.path) &&
	       /* The vDSOs of 32-bit and 64-bit processes differ in nothing else. */
	       (a->mapped.path[0] == '/' ||
		(a->mapped.start > UINT32_MAX) == (b->mapped.start > UINT32_MAX));
}

struct dso *dso_set_file(struct dso_set *set, const struct file_identity *identity)
{
	const struct mapped_file *mapped = &identity->mapped;
	const u64 hash = hash_bytes(mapped->path, strlen(mapped->path)) +
			 3 * hash_bytes(&mapped->key, sizeof(mapped->key)) +
			 5 * hash_bytes(identity->build_id.bytes, BUILD_ID_MAX) + identity->edition;
	struct dso *dso = table_get(&set->by_hash, hash);

	while (dso && !is_same_file(&dso->identity, identity))
		dso = dso->same_hash;
	if (!dso) {
		dso = create(set, mapped->path, become_idle);
		dso->runtime = runtime_of_file(mapped->path);
		dso->hash = hash;
		dso->same_hash = table_put(&set->by_hash, hash, dso);
	} else if (refcount_get(&dso->refs)->owners == 1) {
		leave_idle(set, dso);
	}
	/* The file vanished with an earlier process, but this one may still have it open. */
	if (dso->is_absent && set->sources.live) {
		dso->has_symbols = dso->symbols.symbols.count;
		dso->has_cfi = dso->is_unwindable;
		dso->is_absent = false;
	}
	dso->identity = *identity;
	dso->identity.mapped.path = dso->name;
	return dso;
}

struct dso *dso_set_new_jit(struct dso_set *set, u32 pid)
{
	char *name = xasprintf("/tmp/perf-%u.map", pid);
	struct dso *dso = create(set, name, destroy);

	free(name);
	jit_code_start(&dso->jit, &set->sources, pid);
	return dso;
}

void dso_set_free(struct dso_set *set)
{
	while (set->idle_count)
		drop_oldest_idle(set);
	table_free(&set->by_hash, NULL);
}
