#include "timeline/machine/mappings.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "records/stream/details.h"

/* An eighth more than the writer remembers, for records that are slightly out of order. */
#define LEARNT_KEPT (FILE_RECORDS_REMEMBERED + FILE_RECORDS_REMEMBERED / 8)
#define LEARNT_MAX (LEARNT_KEPT + FILE_RECORDS_REMEMBERED / 8)

/* The kernel stamps a mapping anew for each ring. */
#define SUBVOLUME_SKEW_NS NS_PER_MS

static int newest_first(const void *a, const void *b)
{
	return COMPARE(((const struct learnt_file *)b)->time,
		       ((const struct learnt_file *)a)->time);
}

static void forget_oldest(struct mapped_files *files)
{
	vec_sort(&files->learnt, newest_first);
	while (files->learnt.count > LEARNT_KEPT)
		free(files->learnt.items[--files->learnt.count].path);
	intern_free(&files->inodes);
	vec_for_each(file, &files->learnt)
		intern_bytes(&files->inodes, &file->key, sizeof(file->key))->value =
			file - files->learnt.items + 1;
}

void mapped_files_learn(struct mapped_files *files, const struct record *record)
{
	const struct file_body *body = record->body;
	struct learnt_file *file;
	struct interned *entry;
	struct file_key key;

	if (record->body_size < sizeof(*body))
		return;
	if (files->learnt.count == LEARNT_MAX)
		forget_oldest(files);
	key = (struct file_key){ body->major, body->minor, body->inode };
	entry = intern_bytes(&files->inodes, &key, sizeof(key));
	if (!entry->value) {
		vec_push(&files->learnt, (struct learnt_file){});
		entry->value = files->learnt.count;
	}
	file = &files->learnt.items[entry->value - 1];
	free(file->path);
	*file = (struct learnt_file){
		.key = key,
		.build_id = build_id_from(body->build_id, body->build_id_size),
		.edition = file->edition + 1,
		.time = record->time,
		.path = xstrndup(body->path, record->body_size - sizeof(*body)),
	};
}

const struct learnt_file *mapped_files_learnt(const struct mapped_files *files,
					      const struct file_key *key)
{
	const struct interned *entry = intern_find(&files->inodes, key, sizeof(*key));

	return entry && key->inode ? &files->learnt.items[entry->value - 1] : NULL;
}

void mapped_files_expect(struct mapped_files *files, const struct record *record)
{
	const struct subvolume_body *body = record->body;

	if (record->body_size >= sizeof(*body))
		files->subvolumes[files->subvolume_count++ % SUBVOLUMES_KEPT] =
			(struct announced_subvolume){ *body, record->pid };
}

/* The nearest in time, since plugins may follow each other at one address. */
static void find_subvolume(const struct mapped_files *files, struct mapped_file *mapped, u64 time)
{
	const u64 count = files->subvolume_count;
	u64 nearest = SUBVOLUME_SKEW_NS;

	for (u64 i = count; i > count - MIN(count, SUBVOLUMES_KEPT); i--) {
		const struct announced_subvolume *each =
			&files->subvolumes[(i - 1) % SUBVOLUMES_KEPT];
		const u64 distance = MAX(each->body.time, time) - MIN(each->body.time, time);

		if (each->body.time < time && distance > nearest)
			return;
		if (each->pid == mapped->pid && each->body.start == mapped->start &&
		    each->body.inode == mapped->key.inode && distance <= nearest) {
			mapped->key.minor = each->body.minor;
			nearest = distance;
		}
	}
}

char *module_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *base = slash ? slash + 1 : path + (*path == '[');
	char *name = xstrndup(base, strcspn(base, ".]"));

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static void index_path(struct mapped_files *files, const char *path, size_t index)
{
	intern_bytes(&files->paths, path, strlen(path))->value = index + 1;
	/* An older perf lists a module by its path, and maps it by its name in brackets. */
	if (strstr(path, ".ko")) {
		AUTO_FREE char *name = module_name(path);
		AUTO_FREE char *alias = xasprintf("[%s]", name);

		intern_bytes(&files->paths, alias, strlen(alias))->value = index + 1;
	}
}

const struct file_build_id *mapped_files_listed(struct mapped_files *files, const char *path)
{
	const struct file_build_id *listed = files->catalog->build_ids.items;
	const struct interned *entry;

	for (; files->paths_indexed < files->catalog->build_ids.count; files->paths_indexed++)
		index_path(files, listed[files->paths_indexed].path, files->paths_indexed);
	entry = intern_find(&files->paths, path, strlen(path));
	return entry ? &listed[entry->value - 1] : NULL;
}

/* Mappings from before the capture have time 0. They are listed within a second of its start. */
static u64 wall_time(const struct catalog *catalog, u64 time)
{
	if (!catalog->reference_wall_ns)
		return 0;
	return catalog->reference_wall_ns +
	       (time ? time - MIN(time, catalog->reference_ns) : NS_PER_SECOND);
}

u64 mapping_time(const struct catalog *catalog, const struct file_identity *identity)
{
	if (!catalog->reference_wall_ns)
		return 0;
	return identity->mapped_wall_ns - catalog->reference_wall_ns + catalog->reference_ns;
}

/*
 * The side-band thread may miss a mapping. If the inode number has gone to another file by then,
 * which its generation shows, what we learnt is about the old file.
 */
static void check_generation(struct mapped_files *files, const struct file_key *key, u64 generation,
			     u64 time)
{
	struct learnt_file *file = (struct learnt_file *)mapped_files_learnt(files, key);

	if (!file || !generation)
		return;
	if (file->generation && file->generation != generation) {
		file->build_id = (struct build_id){};
		file->edition++;
		file->time = time;
	}
	file->generation = generation;
}

/* For a mapping whose record has no build id. */
static void identify(struct mapped_files *files, struct file_identity *identity, u64 time)
{
	const struct learnt_file *learnt = mapped_files_learnt(files, &identity->mapped.key);
	const struct file_build_id *listed =
		learnt ? NULL : mapped_files_listed(files, identity->mapped.path);

	identity->learnt_at = learnt ? learnt->time : time;
	if (learnt) {
		identity->build_id = learnt->build_id;
		identity->edition = learnt->build_id.size ? 0 : learnt->edition;
		identity->mapped_wall_ns = wall_time(files->catalog, time ?: learnt->time);
	} else if (listed) {
		identity->build_id = build_id_from(listed->bytes, listed->size);
	}
}

bool path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[stack", "[heap]", "[anon",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(path, prefixes[i]))
			return true;
	return !*path;
}

struct mapping mapping_read(struct mapped_files *files, const struct record *record)
{
	const struct mmap_body *body = record->body;
	const struct mmap2_body *more = record->body;
	const bool has_more = record->header->type == PERF_RECORD_MMAP2;
	struct mapping mapping = {
		.identity.mapped = { .path = has_more ? more->path : body->path,
				     .pid = body->pid,
				     .start = body->start,
				     .end = body->start + MIN(body->length, ~body->start) },
		.identity.mapped_wall_ns = wall_time(files->catalog, record->time),
		.offset = body->offset,
		.is_code = !(record->header->misc & PERF_RECORD_MISC_MMAP_DATA),
	};
	struct mapped_file *mapped = &mapping.identity.mapped;

	if (has_more && record->header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		mapping.identity.build_id = build_id_from(more->build_id, more->build_id_size);
	else if (has_more)
		mapped->key = (struct file_key){ more->major, more->minor, more->inode };
	if (mapped->key.inode && !mapped->key.major)
		find_subvolume(files, mapped, record->time);
	if (has_more && mapped->key.inode)
		check_generation(files, &mapped->key, more->inode_generation, record->time);
	if (!mapping.identity.build_id.size)
		identify(files, &mapping.identity, record->time);
	mapping.is_anonymous = path_is_anonymous(mapped->path);
	return mapping;
}

/*
 * A forked child's JIT code is named by its parent's map. machine_synthesize() writes such a
 * mapping with the path of that map and no inode. NULL for any other mapping.
 */
static struct dso *inherited_jit(struct mapped_files *files, const struct mapped_file *mapped)
{
	const u32 pid = mapped->key.inode ? 0 : jit_map_pid(mapped->path);
	struct dso *last = files->inherited_jit;

	if (!pid)
		return NULL;
	if (last && last->jit.pid == pid)
		return last;
	if (last)
		refcount_put(&last->refs);
	return files->inherited_jit = dso_set_new_jit(&files->dsos, pid);
}

static void release_data_file(struct refcount *object)
{
	free(container_of(object, struct data_file, refs));
}

static void keep_for_perf(struct process *process, const struct mapping *mapping)
{
	const struct mapped_file *mapped = &mapping->identity.mapped;
	const size_t size = strlen(mapped->path) + 1;
	struct data_file *file;

	if (!process || !mapped->key.inode)
		return;
	file = xcalloc(1, sizeof(*file) + size);
	*file = (struct data_file){ { .owners = 1, .release = release_data_file }, mapped->key };
	memcpy(file->path, mapped->path, size);
	range_map_set(&process->file_data,
		      (struct range){ mapped->start, mapped->end, mapped->start - mapping->offset,
				      &file->refs, 0 });
	refcount_put(&file->refs);
}

void mapping_apply(struct mapped_files *files, struct tasks *tasks, const struct mapping *mapping,
		   u64 time)
{
	const struct mapped_file *mapped = &mapping->identity.mapped;
	struct range range = { .start = mapped->start, .end = mapped->end };
	struct process *process;
	struct dso *jit;

	/* We record data mappings only for perf. The live run has none, and a replay must match. */
	if (!mapping->is_code && !files->catalog->has_data_mappings) {
		keep_for_perf(tasks_find_process(tasks, mapped->pid), mapping);
		return;
	}
	process = tasks_process(tasks, mapped->pid);
	if (mapping->is_anonymous && mapping->is_code) {
		if (!process->jit)
			process->jit = &dso_set_new_jit(&files->dsos, mapped->pid)->refs;
		range.object = refcount_get(process->jit);
	} else if ((jit = inherited_jit(files, mapped))) {
		range.object = refcount_get(&jit->refs);
	} else {
		/* The offset that the kernel gives for the vDSO means nothing. */
		range.bias =
			mapped->start - (strcmp(mapped->path, VDSO_NAME) ? mapping->offset : 0);
		range.object = &dso_set_file(&files->dsos, &mapping->identity)->refs;
	}
	tasks_map(tasks, process, range, time);
	refcount_put(range.object);
}

void mapped_files_free(struct mapped_files *files)
{
	if (files->inherited_jit)
		refcount_put(&files->inherited_jit->refs);
	dso_set_free(&files->dsos);
	intern_free(&files->inodes);
	intern_free(&files->paths);
	vec_for_each(file, &files->learnt)
		free(file->path);
	vec_free(&files->learnt);
}
