/*
 * An entry holds a checksum of the rest, the key's size, the key and the value. It is written under
 * a temporary name and then renamed.
 */
#include "base/clock.h"
#include "base/files/cache_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/containers/intern.h"
#include "base/files/cache_folder.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/text.h"

#define MAX_ENTRY_BYTES (CACHE_MAX_BYTES / 4)

static const char *const prefixes[CACHE_KINDS] = {
	[CACHE_SCRIPT] = "script-",  [CACHE_KERNEL_SYMBOLS] = "kernel-",
	[CACHE_EXTRACT] = "binary-", [CACHE_KERNEL_TYPES] = "types-",
	[CACHE_HEADER] = "header-",
};

struct kept {
	char *name;
	u64 size, used;
};

static char *entry_name(enum cache_kind kind, const struct out *key)
{
	return xasprintf("%s%016llx", prefixes[kind], hash_bytes(key->data, key->size));
}

static bool is_entry(const char *name)
{
	for (u32 kind = 0; kind < CACHE_KINDS; kind++)
		if (starts_with(name, prefixes[kind]))
			return strspn(name + strlen(prefixes[kind]), "0123456789abcdef") == 16;
	return false;
}

static int open_folder(void)
{
	struct error ignored;

	return cache_folder_open(&ignored);
}

void cache_key_add_file(struct out *key, const char *path)
{
	struct stat status = {};

	stat(path, &status);
	out_printf(key, "%s %lu %lu %ld %ld.%ld\n", path, status.st_dev, status.st_ino,
		   status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

bool cache_key_add_boot(struct out *key)
{
	AUTO_FREE char *boot = read_setting("/proc/sys/kernel/random/boot_id");
	struct utsname kernel = {};

	uname(&kernel);
	out_printf(key, "%s %s %s\n", kernel.release, kernel.version, boot ?: "");
	return boot;
}

void cache_add_part(struct out *whole, const struct out *part)
{
	const u64 size = part->size;

	out_object(whole, size);
	out_bytes(whole, part->data, size);
}

struct cursor cache_take_part(struct cursor *whole)
{
	const u64 size = cursor_u64(whole);
	const void *part = cursor_take(whole, size);

	return cursor_over(part, part ? size : 0);
}

static bool unpack(const struct out *contents, const struct out *key, struct cursor *value)
{
	struct cursor its_key;
	u64 checksum;

	*value = cursor_over(contents->data, contents->size);
	checksum = cursor_u64(value);
	if (checksum != hash_bytes(value->at, cursor_left(value)))
		return false;
	its_key = cache_take_part(value);
	return its_key.at && cursor_left(&its_key) == key->size &&
	       !memcmp(its_key.at, key->data, key->size);
}

bool cache_get(enum cache_kind kind, const struct out *key, struct out *memory,
	       struct cursor *value)
{
	AUTO_FREE char *name = entry_name(kind, key);
	AUTO_CLOSE int folder = open_folder();
	AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || !is_private(fd) || read_fd(fd, MAX_ENTRY_BYTES, memory) ||
	    !unpack(memory, key, value))
		return false;
	futimens(fd, NULL); /* eviction goes by mtime */
	return true;
}

static int newest_first(const void *a, const void *b)
{
	return COMPARE(((const struct kept *)b)->used, ((const struct kept *)a)->used);
}

/* Makes room for one more entry. Temporary files left by killed runs are evicted too. */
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
		if (is_entry(file->d_name) &&
		    !fstatat(folder, file->d_name, &status, AT_SYMLINK_NOFOLLOW))
			vec_push(&entries, (struct kept){ xstrdup(file->d_name), status.st_size,
							  nanoseconds_of(&status.st_mtim) });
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

static void write_entry(int folder, const char *name, const struct out *entry)
{
	AUTO_FREE char *draft = xasprintf("%s.%d", name, getpid());
	AUTO_CLOSE int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 &&
	    (write_all(fd, entry->data, entry->size) || renameat(folder, draft, folder, name)))
		unlinkat(folder, draft, 0);
}

void cache_put(enum cache_kind kind, const struct out *key, const struct out *value)
{
	AUTO(out_free) struct out entry = {};
	AUTO_FREE char *name = entry_name(kind, key);
	AUTO_CLOSE int folder = open_folder();
	u64 checksum = 0;

	if (folder < 0)
		return;
	out_object(&entry, checksum);
	cache_add_part(&entry, key);
	out_bytes(&entry, value->data, value->size);
	if (entry.size > MAX_ENTRY_BYTES)
		return;
	checksum = hash_bytes(entry.data + sizeof(checksum), entry.size - sizeof(checksum));
	memcpy(entry.data, &checksum, sizeof(checksum));
	evict(folder, entry.size);
	write_entry(folder, name, &entry);
}
