#include "symbols/elf/locate.h"

#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <time.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/containers/cursor.h"
#include "base/containers/out.h"
#include "base/guard.h"
#include "symbols/debug/debuginfod.h"
#include "symbols/elf/process_files.h"
#include "symbols/held/extract_store.h"
#include "symbols/held/held_files.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define DELETED_MARK " (deleted)"
#define PACKED_SYMBOLS_MAX (256 << 20)
#define DEBUG_FILE_MAX (4 * ELF_SECTION_MAX)

struct binary_search {
	const struct file_identity *identity;
	bool checks_inode;
	bool met_other_build;
	struct elf_file *found;
};

struct debug_search {
	const struct file_sources *sources;
	u32 pid;
	struct build_id build_id;
	u32 checksum; /* from .gnu_debuglink, for a binary without a build id */
	const char *needed;
	struct elf_file *found;
};

static int open_in_symfs(const struct file_sources *sources, const char *path)
{
	AUTO_FREE char *full = xasprintf("%s%s", sources->symfs ? sources->symfs : "", path);

	return open_in_host(full, 0);
}

/* perf record keeps copies of the files that it met. */
static int open_in_perf_cache(const struct file_sources *sources, const struct build_id *id,
			      const char *name)
{
	const char *home = sources->symfs ? sources->symfs : secure_getenv("HOME");
	AUTO_FREE char *entry = build_id_path(id);
	AUTO_FREE char *path = NULL;

	if (!home || !id->size)
		return -1;
	path = xasprintf("%s/.debug/.build-id/%s/%s", home, entry, name);
	return open_in_host(path, 0);
}

static int open_own_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!image)
		return -1;
	return elf_image_fd(image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
}

static bool has_build_id(const struct elf_file *file, const struct build_id *wanted)
{
	const struct build_id id = build_id_of_elf(file);

	return build_id_equal(&id, wanted);
}

static bool is_after(const struct statx_timestamp *stamp, u64 wall_ns)
{
	/* A time in the future tells nothing. */
	return wall_ns && stamp->tv_sec * NS_PER_SECOND + stamp->tv_nsec > wall_ns &&
	       stamp->tv_sec <= time(NULL);
}

/* The birth time catches a reused inode number whose mtime was set back, as by `cp -p`. */
static bool is_the_inode(int fd, const struct file_identity *identity)
{
	struct statx status;

	return !statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MTIME | STATX_BTIME, &status) &&
	       status.stx_ino == identity->mapped.key.inode &&
	       !file_is_in_other_subvolume(fd, &identity->mapped.key) &&
	       !is_after(&status.stx_mtime, identity->mapped_wall_ns) &&
	       !(status.stx_mask & STATX_BTIME &&
		 is_after(&status.stx_btime, identity->mapped_wall_ns));
}

static bool is_the_build(const struct binary_search *search)
{
	const struct file_identity *identity = search->identity;

	if (identity->build_id.size)
		return has_build_id(search->found, &identity->build_id);
	return !search->checks_inode || is_the_inode(search->found->fd, identity);
}

static bool try_binary(struct binary_search *search, int fd)
{
	if (!elf_file_open(search->found, fd))
		return false;
	if (is_the_build(search))
		return true;
	search->met_other_build = true;
	elf_file_close(search->found);
	return false;
}

static bool try_vdso(struct binary_search *search, const struct file_sources *sources)
{
	const struct build_id *id = &search->identity->build_id;
	/* A 32-bit process has another one. */
	const bool is_like_ours =
		sources->same_release && search->identity->mapped.start > UINT32_MAX;

	return ((id->size || is_like_ours) && try_binary(search, open_own_vdso())) ||
	       try_binary(search, open_in_perf_cache(sources, id, "vdso"));
}

/* A file that was deleted while mapped, as by an upgrade, may be back at its path. */
static char *path_on_disk(const struct file_identity *identity)
{
	const char *path = identity->mapped.path;
	const size_t length = strlen(path), mark = strlen(DELETED_MARK);
	const bool deleted = length > mark && !strcmp(path + length - mark, DELETED_MARK);

	return xstrndup(path, deleted && identity->build_id.size ? length - mark : length);
}

static bool try_held(struct binary_search *search)
{
	const struct file_identity *identity = search->identity;
	const struct file_version version = { identity->mapped.key, identity->build_id,
					      identity->learnt_at };

	return elf_file_open(search->found, held_files_open(&version));
}

static bool try_file(struct binary_search *search, const struct file_sources *sources)
{
	const struct mapped_file *mapped = &search->identity->mapped;
	const struct build_id *id = &search->identity->build_id;
	AUTO_FREE char *path = path_on_disk(search->identity);

	search->checks_inode = sources->check_inodes && !sources->symfs && mapped->key.inode;
	return (sources->live && !sources->symfs &&
		(try_held(search) || try_binary(search, mapped_file_open(mapped)))) ||
	       try_binary(search, open_in_symfs(sources, path)) ||
	       /* The recorded process may still be running, in a container. */
	       (id->size && !sources->symfs &&
		try_binary(search, open_in_process(mapped->pid, path, 0))) ||
	       try_binary(search, open_in_perf_cache(sources, id, "elf")) ||
	       (id->size && !sources->live && !sources->symfs &&
		try_binary(search, extract_open_saved(id))) ||
	       (!sources->live && try_binary(search, debuginfod_fetch(FETCH_BINARY, id, path)));
}

enum locate_result locate_binary(const struct file_sources *sources,
				 const struct file_identity *identity, struct elf_file *binary)
{
	struct binary_search search = { .identity = identity, .found = binary };
	const char *path = identity->mapped.path;

	if (*path == '/' ? try_file(&search, sources) :
			   !strcmp(path, VDSO_NAME) && try_vdso(&search, sources))
		return LOCATE_FOUND;
	return search.met_other_build ? LOCATE_OTHER_BUILD : LOCATE_ABSENT;
}

static bool has_checksum(const struct elf_file *file, u32 wanted)
{
	u8 block[64 << 10];
	struct stat status;
	ssize_t got;
	u32 sum = 0;

	if (fstat(file->fd, &status) || (u64)status.st_size > DEBUG_FILE_MAX)
		return false;
	for (off_t at = 0; at < status.st_size; at += got) {
		got = pread(file->fd, block, sizeof(block), at);
		if (got <= 0)
			return false;
		sum = crc32(sum, block, got);
	}
	return sum == wanted;
}

static bool try_debug_file(const struct debug_search *search, int fd)
{
	struct elf_section section;

	if (!elf_file_open(search->found, fd))
		return false;
	if (elf_section_named(search->found, search->needed, &section) &&
	    section.header.sh_type != SHT_NOBITS &&
	    (search->build_id.size ? has_build_id(search->found, &search->build_id) :
				     has_checksum(search->found, search->checksum)))
		return true;
	elf_file_close(search->found);
	return false;
}

/* Frees the path. */
static bool try_debug_path(const struct debug_search *search, char *path)
{
	const struct file_sources *sources = search->sources;
	const bool found =
		try_debug_file(search, open_in_symfs(sources, path)) ||
		(!sources->symfs && try_debug_file(search, open_in_process(search->pid, path, 0)));

	free(path);
	return found;
}

static bool try_build_id(const struct debug_search *search)
{
	AUTO_FREE char *entry = build_id_path(&search->build_id);

	return try_debug_path(search, xasprintf(DEBUG_ROOT "/.build-id/%s.debug", entry));
}

static bool try_debuglink(struct debug_search *search, const struct elf_file *binary,
			  const char *path)
{
	const char *slash = strrchr(path, '/');
	const int length = slash ? (int)(slash - path) : 0;
	struct elf_section section;
	const Elf_Data *data;
	struct cursor cursor;
	const char *name;

	if (!elf_section_named(binary, ".gnu_debuglink", &section))
		return false;
	data = elf_section_data(&section);
	if (!data)
		return false;
	cursor = cursor_over(data->d_buf, data->d_size);
	name = cursor_string(&cursor);
	cursor_take(&cursor, 3 - strlen(name) % 4);
	search->checksum = cursor_u32(&cursor);
	return !cursor.failed && !strchr(name, '/') &&
	       (try_debug_path(search, xasprintf("%.*s/%s", length, path, name)) ||
		try_debug_path(search, xasprintf("%.*s/.debug/%s", length, path, name)) ||
		try_debug_path(search, xasprintf(DEBUG_ROOT "%.*s/%s", length, path, name)));
}

bool locate_debug_file(const struct file_sources *sources, const struct file_identity *identity,
		       const struct elf_file *binary, const char *needed, struct elf_file *debug)
{
	struct debug_search search = {
		.sources = sources,
		.pid = identity->mapped.pid,
		.build_id = build_id_of_elf(binary),
		.needed = needed,
		.found = debug,
	};
	AUTO_FREE char *path = path_on_disk(identity);

	if (try_debuglink(&search, binary, path))
		return true;
	return search.build_id.size &&
	       (try_build_id(&search) ||
		try_debug_path(&search, xasprintf(DEBUG_ROOT "%s.debug", path)) ||
		try_debug_path(&search, xasprintf(DEBUG_ROOT "%s", path)) ||
		try_debug_file(&search, open_in_perf_cache(sources, &search.build_id, "debug")) ||
		/* Any stray address lacks an unwind rule, which is not worth a download. */
		(strcmp(needed, ".debug_frame") != 0 &&
		 try_debug_file(&search,
				debuginfod_fetch(FETCH_DEBUG_FILE, &search.build_id, path))));
}

struct debug_owner debug_owner_of(const struct file_sources *sources,
				  const struct file_identity *identity)
{
	return (struct debug_owner){ sources->symfs, path_on_disk(identity), identity->mapped.pid };
}

struct offer {
	const struct debug_owner *owner;
	file_acceptor *accept;
	void *context;
};

static bool offer_file(const struct offer *to, int fd)
{
	AUTO(elf_file_close) struct elf_file file = {};

	return elf_file_open(&file, fd) && to->accept(&file, to->context);
}

/* Frees the path. */
static bool offer_path(const struct offer *to, char *path)
{
	const struct file_sources sources = { .symfs = to->owner->symfs };
	const bool found =
		*path == '/' &&
		(offer_file(to, open_in_symfs(&sources, path)) ||
		 (!sources.symfs && offer_file(to, open_in_process(to->owner->pid, path, 0))));

	free(path);
	return found;
}

static char *path_beside(const char *file, const char *name)
{
	const char *slash = strrchr(file, '/');

	return xasprintf("%.*s/%s", slash ? (int)(slash - file) : 0, file, name);
}

/* A debug file is often reached through a link, and its paths count from where it really is. */
static bool offer_relative(const struct offer *to, const struct elf_file *from, const char *name)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", from->fd);
	const struct debug_owner unprefixed = { .pid = to->owner->pid };
	char real[PATH_MAX] = "";

	return (readlink(link, real, sizeof(real) - 1) > 0 &&
		offer_path(&(struct offer){ &unprefixed, to->accept, to->context },
			   path_beside(real, name))) ||
	       offer_path(to, path_beside(to->owner->path, name));
}

bool locate_supplement(const struct debug_owner *owner, const struct elf_file *from,
		       const char *path, const struct build_id *id, file_acceptor *accept,
		       void *context)
{
	const struct offer to = { owner, accept, context };
	AUTO_FREE char *entry = build_id_path(id);

	return offer_path(&to, xasprintf(DEBUG_ROOT "/.build-id/%s.debug", entry)) ||
	       (*path == '/' ? offer_path(&to, xstrdup(path)) : offer_relative(&to, from, path)) ||
	       offer_file(&to, debuginfod_fetch(FETCH_DEBUG_FILE, id, owner->path));
}

bool locate_package(const struct debug_owner *owner, file_acceptor *accept, void *context)
{
	const struct offer to = { owner, accept, context };

	return offer_path(&to, xasprintf("%s.dwp", owner->path)) ||
	       offer_path(&to, xasprintf(DEBUG_ROOT "%s.dwp", owner->path));
}

bool locate_split_unit(const struct debug_owner *owner, const char *folder, const char *name,
		       file_acceptor *accept, void *context)
{
	const struct offer to = { owner, accept, context };
	const char *slash = strrchr(name, '/');

	return offer_path(&to, *name == '/' ? xstrdup(name) : xasprintf("%s/%s", folder, name)) ||
	       offer_path(&to, path_beside(owner->path, name)) ||
	       (slash && offer_path(&to, path_beside(owner->path, slash + 1)));
}

static bool unpack_xz(const Elf_Data *packed, struct out *out)
{
	const size_t step = 64 << 10;
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, PACKED_SYMBOLS_MAX, 0);

	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (status == LZMA_OK && out->size < PACKED_SYMBOLS_MAX) {
		stream.next_out = (u8 *)out_reserve(out, step);
		stream.avail_out = step;
		status = lzma_code(&stream, LZMA_FINISH);
		out->size += step - stream.avail_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

bool locate_packed_symbols(const struct elf_file *binary, struct elf_file *packed)
{
	AUTO(out_free) struct out image = {};
	struct elf_section section;
	const Elf_Data *data;

	if (!elf_section_named(binary, ".gnu_debugdata", &section))
		return false;
	data = elf_section_data(&section);
	return data && unpack_xz(data, &image) &&
	       elf_file_open(packed, elf_image_fd(image.data, image.size));
}

u64 debug_file_bias(const struct elf_file *binary, const struct elf_file *debug)
{
	struct elf_section ours, theirs;

	if (!elf_section_named(binary, ".text", &ours) ||
	    !elf_section_named(debug, ".text", &theirs))
		return 0;
	return ours.header.sh_addr - theirs.header.sh_addr;
}
