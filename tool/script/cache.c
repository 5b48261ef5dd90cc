/*
 * An entry is a checksum of the rest, then four parts, each after its size: the key, the inputs,
 * clang's messages and the object. It is written under another name, and renamed when whole.
 */
#include "script/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/guard.h"
#include "script/cache_folder.h"

#define PREFIX "script-"
#define MAX_ENTRY_BYTES (CACHE_MAX_BYTES / 4)
#define MAX_INPUT_BYTES (256 << 20)
#define ABSENT 0

struct kept {
	char *name;
	u64 size, used;
};

static u64 nanoseconds(const struct timespec *time)
{
	return time->tv_sec * NS_PER_SECOND + time->tv_nsec;
}

static char *entry_name(const struct out *key)
{
	return xasprintf(PREFIX "%016llx", hash_bytes(key->data, key->size));
}

static int open_folder(void)
{
	struct error ignored;

	return cache_folder_open(&ignored);
}

static u64 fingerprint(const char *path)
{
	AUTO_CLOSE int fd = open_regular(AT_FDCWD, path);
	AUTO(out_free) struct out text = {};

	if (fd < 0 || read_fd(fd, MAX_INPUT_BYTES, &text))
		return ABSENT;
	return hash_bytes(text.data, text.size) | 1;
}

static struct cursor take_part(struct cursor *entry)
{
	const u64 size = cursor_u64(entry);
	const void *part = cursor_take(entry, size);

	return cursor_over(part, part ? size : 0);
}

static bool inputs_are_unchanged(struct cursor inputs)
{
	while (cursor_left(&inputs)) {
		const u64 expected = cursor_u64(&inputs);

		if (fingerprint(cursor_string(&inputs)) != expected)
			return false;
	}
	return !inputs.failed;
}

static bool unpack(const struct out *contents, const struct out *key, struct compiled *compiled)
{
	struct cursor entry = cursor_over(contents->data, contents->size);
	const u64 checksum = cursor_u64(&entry);
	const bool is_whole = checksum == hash_bytes(entry.at, cursor_left(&entry));
	const struct cursor its_key = take_part(&entry), inputs = take_part(&entry);
	const struct cursor messages = take_part(&entry), object = take_part(&entry);

	if (!is_whole || entry.failed || !its_key.at || cursor_left(&its_key) != key->size ||
	    memcmp(its_key.at, key->data, key->size) != 0 || !inputs_are_unchanged(inputs))
		return false;
	out_bytes(&compiled->messages, messages.at, cursor_left(&messages));
	out_bytes(&compiled->object, object.at, cursor_left(&object));
	return true;
}

bool cache_find(const struct out *key, struct compiled *compiled)
{
	AUTO_FREE char *name = entry_name(key);
	AUTO_CLOSE int folder = open_folder();
	AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	AUTO(out_free) struct out contents = {};

	if (fd < 0 || !is_private(fd) || read_fd(fd, MAX_ENTRY_BYTES, &contents) ||
	    !unpack(&contents, key, compiled))
		return false;
	futimens(fd, NULL); /* the least recently used go first */
	return true;
}

static int newest_first(const void *a, const void *b)
{
	return COMPARE(((const struct kept *)b)->used, ((const struct kept *)a)->used);
}

/* Makes room for one more entry. What a killed run left half written ages like any other. */
static void evict(int folder, u64 bytes)
{
	DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	VEC(struct kept) entries = {};
	const struct dirent *file;
	struct stat status;
	u32 count = 1;

	if (!listing)
		return;
	while ((file = readdir(listing)))
		if (!strncmp(file->d_name, PREFIX, strlen(PREFIX)) &&
		    strspn(file->d_name + strlen(PREFIX), "0123456789abcdef") == 16 &&
		    !fstatat(folder, file->d_name, &status, AT_SYMLINK_NOFOLLOW))
			vec_push(&entries, (struct kept){ xstrdup(file->d_name), status.st_size,
							  nanoseconds(&status.st_mtim) });
	closedir(listing);
	vec_sort(&entries, newest_first);
	vec_for_each(entry, &entries) {
		bytes += entry->size;
		if (++count > CACHE_MAX_ENTRIES || bytes > CACHE_MAX_BYTES)
			unlinkat(folder, entry->name, 0);
		free(entry->name);
	}
	vec_free(&entries);
}

/* False if a file changed while clang ran: which version it read is then unknown. */
static bool list_inputs(const struct intern *inputs, u64 start, struct out *list)
{
	vec_for_each(input, &inputs->entries) {
		const char *path = (*input)->bytes;
		const u64 print = fingerprint(path);
		struct timespec now;
		struct stat status;

		clock_gettime(CLOCK_REALTIME, &now);
		if (print != ABSENT &&
		    (stat(path, &status) || (nanoseconds(&status.st_ctim) > start &&
					     nanoseconds(&status.st_ctim) <= nanoseconds(&now))))
			return false;
		out_object(list, print);
		out_bytes(list, path, strlen(path) + 1);
	}
	return true;
}

static void pack(struct out *entry, const struct out *const *parts, size_t count)
{
	u64 checksum = 0;

	out_object(entry, checksum);
	for (size_t i = 0; i < count; i++) {
		const u64 size = parts[i]->size;

		out_object(entry, size);
		out_bytes(entry, parts[i]->data, size);
	}
	checksum = hash_bytes(entry->data + sizeof(checksum), entry->size - sizeof(checksum));
	memcpy(entry->data, &checksum, sizeof(checksum));
}

static void write_entry(int folder, const char *name, const struct out *entry)
{
	AUTO_FREE char *draft = xasprintf("%s.%d", name, getpid());
	AUTO_CLOSE int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 &&
	    (write_all(fd, entry->data, entry->size) || renameat(folder, draft, folder, name)))
		unlinkat(folder, draft, 0);
}

void cache_store(const struct out *key, const struct intern *inputs, const struct timespec *start,
		 const struct compiled *compiled)
{
	AUTO(out_free) struct out list = {}, entry = {};
	const struct out *const parts[] = { key, &list, &compiled->messages, &compiled->object };
	AUTO_FREE char *name = entry_name(key);
	AUTO_CLOSE int folder = open_folder();

	if (folder < 0 || !list_inputs(inputs, nanoseconds(start), &list))
		return;
	pack(&entry, parts, ARRAY_SIZE(parts));
	if (entry.size > MAX_ENTRY_BYTES)
		return;
	evict(folder, entry.size);
	write_entry(folder, name, &entry);
}
