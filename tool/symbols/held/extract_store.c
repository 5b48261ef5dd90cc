#include "symbols/held/extract_store.h"

#include <pthread.h>

#include "base/alloc.h"
#include "base/containers/intern.h"
#include "base/files/cache_store.h"
#include "base/guard.h"
#include "symbols/elf/process_files.h"
#include "symbols/held/extract.h"

/* One run leaves half of the cache to scripts and earlier runs. */
#define SAVED_BYTES_MAX (CACHE_MAX_BYTES / 2)
#define SAVED_FILES_MAX (CACHE_MAX_ENTRIES / 2)

struct shared_extract {
	struct out bytes;
	u64 hash;
	u32 users;
	bool is_saved;
};

struct stored_file {
	struct file_version version;
	struct shared_extract *extract;
	struct stored_file *older, *newer;
	char path[];
};

static struct {
	pthread_mutex_t lock;
	struct table files, extracts; /* by their hashes */
	struct stored_file *oldest, *newest;
	size_t bytes;
	bool overflowed;
} store = { .lock = PTHREAD_MUTEX_INITIALIZER };

static u64 hash_of(const struct file_version *version)
{
	return hash_bytes(&version->key, sizeof(version->key)) +
	       3 * (version->build_id.size ? hash_bytes(version->build_id.bytes, BUILD_ID_MAX) :
					     version->learnt_at);
}

static size_t size_of(const struct stored_file *file)
{
	return sizeof(*file) + strlen(file->path);
}

static void unlink_file(const struct stored_file *file)
{
	*(file->older ? &file->older->newer : &store.oldest) = file->newer;
	*(file->newer ? &file->newer->older : &store.newest) = file->older;
}

static void link_as_newest(struct stored_file *file)
{
	file->older = store.newest;
	file->newer = NULL;
	*(file->older ? &file->older->newer : &store.oldest) = file;
	store.newest = file;
}

static struct shared_extract *share(struct out *bytes, u64 hash)
{
	struct shared_extract *extract = table_get(&store.extracts, hash);

	if (!extract || extract->bytes.size != bytes->size ||
	    memcmp(extract->bytes.data, bytes->data, bytes->size) != 0) {
		extract = NEW(struct shared_extract);
		*extract = (struct shared_extract){ .bytes = *bytes, .hash = hash };
		*bytes = (struct out){};
		table_put(&store.extracts, hash, extract);
		store.bytes += extract->bytes.size;
	}
	extract->users++;
	return extract;
}

static void unshare_extract(struct shared_extract *extract)
{
	if (--extract->users)
		return;
	if (table_get(&store.extracts, extract->hash) == extract)
		table_remove(&store.extracts, extract->hash);
	store.bytes -= extract->bytes.size;
	out_free(&extract->bytes);
	free(extract);
}

static void drop(struct stored_file *file)
{
	table_remove(&store.files, hash_of(&file->version));
	unlink_file(file);
	unshare_extract(file->extract);
	store.bytes -= size_of(file);
	free(file);
}

void extract_store_add(const struct file_version *version, const char *path, struct out *extract)
{
	const u64 hash = hash_bytes(extract->data, extract->size);
	const size_t path_size = strlen(path) + 1;
	struct stored_file *file = xcalloc(1, sizeof(*file) + path_size), *same_hash;

	file->version = *version;
	memcpy(file->path, path, path_size);
	pthread_mutex_lock(&store.lock);
	file->extract = share(extract, hash);
	same_hash = table_get(&store.files, hash_of(version));
	if (same_hash)
		drop(same_hash);
	table_put(&store.files, hash_of(version), file);
	link_as_newest(file);
	store.bytes += size_of(file);
	while (store.oldest &&
	       (store.bytes > EXTRACT_STORE_BYTES || store.files.count > EXTRACT_STORE_FILES)) {
		drop(store.oldest);
		store.overflowed = true;
	}
	pthread_mutex_unlock(&store.lock);
	out_free(extract);
}

static const struct out *use(const struct file_version *version)
{
	struct stored_file *file = table_get(&store.files, hash_of(version));

	if (!file || !file_version_equal(&file->version, version))
		return NULL;
	unlink_file(file);
	link_as_newest(file);
	return &file->extract->bytes;
}

bool extract_store_has(const struct file_version *version)
{
	bool found;

	pthread_mutex_lock(&store.lock);
	found = use(version);
	pthread_mutex_unlock(&store.lock);
	return found;
}

int extract_store_open(const struct file_version *version)
{
	const struct out *extract;
	int fd;

	pthread_mutex_lock(&store.lock);
	extract = use(version);
	fd = extract ? extract_open(cursor_over(extract->data, extract->size)) : -1;
	pthread_mutex_unlock(&store.lock);
	return fd;
}

bool extract_store_overflowed(void)
{
	bool overflowed;

	pthread_mutex_lock(&store.lock);
	overflowed = store.overflowed;
	pthread_mutex_unlock(&store.lock);
	return overflowed;
}

static bool is_at_its_path(const struct stored_file *file)
{
	AUTO_CLOSE int fd = open_in_host(file->path, 0);
	const struct build_id found = build_id_of_file(fd);

	return build_id_equal(&found, &file->version.build_id);
}

void extract_store_save(void)
{
	size_t room = SAVED_BYTES_MAX, count = 0;

	pthread_mutex_lock(&store.lock);
	for (const struct stored_file *file = store.newest; file && count < SAVED_FILES_MAX;
	     file = file->older) {
		struct shared_extract *extract = file->extract;
		AUTO(out_free) struct out key = {};

		if (!file->version.build_id.size || extract->is_saved ||
		    extract->bytes.size > room || is_at_its_path(file))
			continue;
		out_object(&key, file->version.build_id.bytes);
		cache_put(CACHE_EXTRACT, &key, &extract->bytes);
		extract->is_saved = true;
		room -= extract->bytes.size;
		count++;
	}
	pthread_mutex_unlock(&store.lock);
}

int extract_open_saved(const struct build_id *id)
{
	AUTO(out_free) struct out key = {};
	AUTO(out_free) struct out memory = {};
	struct cursor extract;

	out_object(&key, id->bytes);
	return cache_get(CACHE_EXTRACT, &key, &memory, &extract) ? extract_open(extract) : -1;
}

void extract_store_clear(void)
{
	pthread_mutex_lock(&store.lock);
	while (store.oldest)
		drop(store.oldest);
	table_free(&store.files, NULL);
	table_free(&store.extracts, NULL);
	store.overflowed = false;
	pthread_mutex_unlock(&store.lock);
}
