#include "symbols/held/held_files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/containers/vec.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "base/thread.h"
#include "symbols/held/extract.h"
#include "symbols/held/extract_store.h"

/* How often the files that stay open are checked: less often when they are many. */
#define REVIEW_PERIOD_NS (250 * NS_PER_MS)
#define REVIEW_PERIOD_PER_FILE_NS NS_PER_MS

/* And less often when all are settled, so that none can keep a file system from being unmounted. */
#define SETTLED_REVIEW_PERIOD_NS (2 * NS_PER_SECOND)

/* A file that has changed this recently may well be written over next. */
#define SETTLING_SECONDS 600

/* A larger extract is made only once the process has unmapped the file. */
#define EAGER_EXTRACT_MAX (16 << 20)
#define EXTRACT_MAX (EXTRACT_STORE_BYTES / 2)

/* The thread must keep up with a target that fills its disk on every CPU. */
#define NICENESS (-10)

struct held_file {
	struct file_version version;
	struct mapped_file mapped; /* owns the path */
	int fd;
	u64 size, modified_ns; /* when the version was learnt */
	u64 last_use;
	bool is_new;	      /* the thread has yet to see it */
	bool waits_for_unmap; /* the process pins the file anyway, so we may too */
	bool is_settled;      /* as of its last review */
	bool in_review;	      /* only the thread may change or free it */
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	VEC(struct held_file *) files;
	VEC(struct mapped_file) unopened; /* owns the paths */
	u64 uses;
	bool has_new, overflowed, quit;

	/* These change only while there is no thread. */
	pthread_t thread;
	bool is_running, with_dwarf;
	size_t capacity;
	struct statx own_mounts[2];
} held = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

/* Call it without the lock: the last close of a deleted file frees its blocks, which is slow. */
static void release(struct held_file *file)
{
	if (!file)
		return;
	close(file->fd);
	free((char *)file->mapped.path);
	free(file);
}

static struct held_file *take_out(struct held_file **slot)
{
	struct held_file *file = *slot;

	*slot = held.files.items[--held.files.count];
	return file;
}

static struct held_file *take_out_oldest(void)
{
	struct held_file **oldest = NULL;

	vec_for_each(slot, &held.files)
		if (!(*slot)->in_review && (!oldest || (*slot)->last_use < (*oldest)->last_use))
			oldest = slot;
	held.overflowed = true;
	return oldest ? take_out(oldest) : NULL;
}

static bool has_status(const struct held_file *file, const struct stat *status)
{
	return (u64)status->st_size == file->size &&
	       nanoseconds_of(&status->st_mtim) == file->modified_ns;
}

static bool is_unchanged(const struct held_file *file, int fd)
{
	struct stat status;

	return !fstat(fd, &status) && has_status(file, &status);
}

static struct held_file *find(const struct file_version *version)
{
	struct held_file *newest = NULL;

	vec_for_each(slot, &held.files)
		if (file_version_equal(&(*slot)->version, version) &&
		    (!newest || (*slot)->last_use > newest->last_use))
			newest = *slot;
	return newest;
}

void held_files_add(int fd, const struct stat *status, const struct file_version *version,
		    const struct mapped_file *mapped, bool is_old)
{
	struct held_file *file = NEW(struct held_file), *known, *spare = NULL;

	*file = (struct held_file){
		.version = *version,
		.mapped = *mapped,
		.fd = fd,
		.size = status->st_size,
		.modified_ns = nanoseconds_of(&status->st_mtim),
		.is_new = true,
		.waits_for_unmap = is_old,
	};
	file->mapped.path = xstrdup(mapped->path);
	pthread_mutex_lock(&held.lock);
	known = find(version);
	if (known && has_status(known, status)) {
		known->last_use = ++held.uses;
		spare = file;
	} else {
		if (held.files.count >= held.capacity)
			spare = take_out_oldest();
		file->last_use = ++held.uses;
		vec_push(&held.files, file);
		held.has_new = true;
		pthread_cond_signal(&held.changed);
	}
	pthread_mutex_unlock(&held.lock);
	release(spare);
}

void held_files_add_unopened(const struct mapped_file *mapped)
{
	struct mapped_file copy = *mapped;

	copy.path = xstrdup(mapped->path);
	pthread_mutex_lock(&held.lock);
	vec_push(&held.unopened, copy);
	pthread_cond_signal(&held.changed);
	pthread_mutex_unlock(&held.lock);
}

int held_files_open_inode(const struct file_key *key)
{
	int fd = -1;

	pthread_mutex_lock(&held.lock);
	vec_for_each(slot, &held.files)
		if (fd < 0 && !memcmp(&(*slot)->version.key, key, sizeof(*key)))
			fd = fcntl((*slot)->fd, F_DUPFD_CLOEXEC, 0);
	pthread_mutex_unlock(&held.lock);
	return fd;
}

int held_files_open(const struct file_version *version)
{
	AUTO_CLOSE int fd = -1;
	const struct held_file *file;
	struct held_file expected = {};
	const int extract = extract_store_open(version);

	if (extract >= 0)
		return extract;
	pthread_mutex_lock(&held.lock);
	file = find(version);
	if (file) {
		expected =
			(struct held_file){ .size = file->size, .modified_ns = file->modified_ns };
		fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	}
	pthread_mutex_unlock(&held.lock);
	/* The thread may have swapped it just now. It stores the extract before it closes. */
	return is_unchanged(&expected, fd) ? take_fd(&fd) : extract_store_open(version);
}

bool held_files_overflowed(void)
{
	bool overflowed;

	pthread_mutex_lock(&held.lock);
	overflowed = held.overflowed;
	pthread_mutex_unlock(&held.lock);
	return overflowed || extract_store_overflowed();
}

/* Never asks a file server. The result is zeroed on failure. */
static struct statx status_of(int dir, const char *path)
{
	struct statx status;

	if (statx(dir, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		  STATX_NLINK | STATX_CTIME | STATX_MNT_ID, &status))
		return (struct statx){};
	return status;
}

/* Our own root folder and libraries keep these mounts busy in any case. */
static bool is_on_own_mount(const struct statx *status)
{
	for (size_t i = 0; i < ARRAY_SIZE(held.own_mounts); i++)
		if (status->stx_mnt_id == held.own_mounts[i].stx_mnt_id)
			return true;
	return false;
}

/* A service with a mount namespace of its own reaches the host's files through other mounts. */
static void move_to_own_mount(const struct held_file *file)
{
	const struct statx status = status_of(file->fd, "");
	AUTO_CLOSE int fd = -1;
	struct statx ours;

	if (is_on_own_mount(&status))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(held.own_mounts) && fd < 0; i++)
		if (status.stx_dev_major == held.own_mounts[i].stx_dev_major &&
		    status.stx_dev_minor == held.own_mounts[i].stx_dev_minor)
			fd = mapped_file_open_in_host(&file->mapped);
	ours = status_of(fd, "");
	if (is_on_own_mount(&ours) && is_unchanged(file, fd))
		dup3(fd, file->fd, O_CLOEXEC);
}

static bool may_stay_open(struct held_file *file)
{
	const struct statx status = status_of(file->fd, "");

	file->is_settled = status.stx_nlink && is_on_own_mount(&status) &&
			   status.stx_ctime.tv_sec + SETTLING_SECONDS < time(NULL);
	return file->is_settled || (file->waits_for_unmap && status.stx_mnt_id &&
				    mapped_file_mount(&file->mapped) == status.stx_mnt_id);
}

static enum extract_result store_extract(const struct held_file *file, bool with_dwarf,
					 size_t limit)
{
	AUTO(out_free) struct out extract = {};
	const enum extract_result result = extract_make(file->fd, with_dwarf, limit, &extract);

	if (result == EXTRACT_MADE && is_unchanged(file, file->fd))
		extract_store_add(&file->version, file->mapped.path, &extract);
	return result;
}

static void store_what_fits(const struct held_file *file)
{
	if (store_extract(file, held.with_dwarf, EXTRACT_MAX) != EXTRACT_TOO_LARGE ||
	    store_extract(file, false, EXTRACT_MAX) != EXTRACT_TOO_LARGE)
		return;
	pthread_mutex_lock(&held.lock);
	held.overflowed = true;
	pthread_mutex_unlock(&held.lock);
}

/* Returns whether the file stays open. If not, the store has what can be kept of it. */
static bool review(struct held_file *file)
{
	if (file->is_new) {
		if (extract_store_has(&file->version))
			return false;
		move_to_own_mount(file);
	}
	if (may_stay_open(file))
		return true;
	if (!file->waits_for_unmap && mapped_file_is_in_use(&file->mapped)) {
		file->waits_for_unmap = store_extract(file, held.with_dwarf, EAGER_EXTRACT_MAX) ==
					EXTRACT_TOO_LARGE;
		return file->waits_for_unmap;
	}
	store_what_fits(file);
	return false;
}

/* Called with the lock, which it drops meanwhile. */
static void review_unlocked(struct held_file *file)
{
	bool stays;

	file->in_review = true;
	pthread_mutex_unlock(&held.lock);
	stays = review(file);
	pthread_mutex_lock(&held.lock);
	file->in_review = file->is_new = false;
	if (stays)
		return;
	vec_for_each(slot, &held.files)
		if (*slot == file)
			take_out(slot);
	pthread_mutex_unlock(&held.lock);
	release(file);
	pthread_mutex_lock(&held.lock);
}

/* From the end, so that a file that is taken out moves none that is still to come. */
static void review_files(bool only_new)
{
	held.has_new = false;
	for (size_t i = held.files.count; i-- && !held.quit;)
		if (i < held.files.count && (!only_new || held.files.items[i]->is_new))
			review_unlocked(held.files.items[i]);
}

/* Called with the lock, which it drops meanwhile. */
static void open_one(void)
{
	const struct mapped_file mapped = held.unopened.items[--held.unopened.count];
	AUTO_CLOSE int fd = -1;
	struct stat status;

	pthread_mutex_unlock(&held.lock);
	fd = mapped_file_open(&mapped);
	/* Once the process has gone, the path may lead to a new file with that inode number. */
	if (fd >= 0 && !fstat(fd, &status) && mapped_file_is_in_use(&mapped))
		held_files_add(take_fd(&fd), &status, &(struct file_version){ .key = mapped.key },
			       &mapped, true);
	guard_close(&fd);
	free((char *)mapped.path);
	pthread_mutex_lock(&held.lock);
}

static u64 review_period(void)
{
	vec_for_each(slot, &held.files)
		if (!(*slot)->is_settled)
			return MAX(REVIEW_PERIOD_NS, held.files.count * REVIEW_PERIOD_PER_FILE_NS);
	return SETTLED_REVIEW_PERIOD_NS;
}

static void wait_until(u64 time)
{
	const struct timespec deadline = { time / NS_PER_SECOND, time % NS_PER_SECOND };

	if (held.files.count)
		pthread_cond_clockwait(&held.changed, &held.lock, CLOCK_MONOTONIC, &deadline);
	else
		pthread_cond_wait(&held.changed, &held.lock);
}

static void *run(void *unused)
{
	u64 reviewed_at = 0;

	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, NICENESS);
	pthread_mutex_lock(&held.lock);
	while (!held.quit) {
		const u64 next_review = reviewed_at + review_period();

		if (monotonic_ns() >= next_review) {
			review_files(false);
			reviewed_at = monotonic_ns();
		} else if (held.has_new) {
			review_files(true);
		} else if (held.unopened.count) {
			open_one();
		} else {
			wait_until(next_review);
		}
	}
	pthread_mutex_unlock(&held.lock);
	return unused;
}

int held_files_start(bool with_dwarf, struct error *err)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	held.capacity = MIN(HELD_FILES_MAX, limit.rlim_cur / 4);
	held.with_dwarf = with_dwarf;
	held.own_mounts[0] = status_of(AT_FDCWD, "/");
	held.own_mounts[1] = status_of(AT_FDCWD, "/usr/lib");
	held.quit = held.overflowed = false;
	errno = thread_start(&held.thread, run, NULL);
	held.is_running = !errno;
	return errno ? fail_errno(err, "cannot start the thread that lets go of mapped files") : 0;
}

void held_files_stop(bool save)
{
	if (!held.is_running)
		return;
	pthread_mutex_lock(&held.lock);
	held.quit = true;
	pthread_cond_signal(&held.changed);
	pthread_mutex_unlock(&held.lock);
	pthread_join(held.thread, NULL);
	held.is_running = false;
	vec_for_each(slot, &held.files) {
		struct held_file *file = *slot;

		if (save && (!status_of(file->fd, "").stx_nlink || !may_stay_open(file)))
			store_what_fits(file);
		release(file);
	}
	vec_free(&held.files);
	vec_for_each(mapped, &held.unopened)
		free((char *)mapped->path);
	vec_free(&held.unopened);
	if (save)
		extract_store_save();
	extract_store_clear();
}
