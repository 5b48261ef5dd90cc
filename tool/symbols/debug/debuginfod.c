/* The library brings in libcurl and some thirty others, so it is loaded only at the first need. */
#include "symbols/debug/debuginfod.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/guard.h"

#define LIBRARY "libdebuginfod.so.1"
#define SILENT_WAIT_NS NS_PER_SECOND

typedef int find_function(void *client, const unsigned char *id, int id_size, char **path);
typedef int progress_function(void *client, long done, long total);

static struct {
	pthread_mutex_t lock;
	bool is_loaded, has_failed;
	void *(*begin)(void);
	void (*end)(void *client);
	void (*set_progress)(void *client, progress_function *function);
	find_function *find[2];

	const char *path; /* of the request under way, until we have told of it */
	u64 started;
} library = { .lock = PTHREAD_MUTEX_INITIALIZER };

static bool load(void)
{
	void *handle = dlopen(LIBRARY, RTLD_LAZY);

	if (!handle)
		return false;
	library.begin = dlsym(handle, "debuginfod_begin");
	library.end = dlsym(handle, "debuginfod_end");
	library.set_progress = dlsym(handle, "debuginfod_set_progressfn");
	library.find[FETCH_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo");
	library.find[FETCH_BINARY] = dlsym(handle, "debuginfod_find_executable");
	return library.begin && library.end && library.set_progress &&
	       library.find[FETCH_DEBUG_FILE] && library.find[FETCH_BINARY];
}

static int tell_if_slow(void *client, long done, long total)
{
	(void)client;
	(void)done;
	(void)total;
	if (library.path && monotonic_ns() - library.started > SILENT_WAIT_NS)
		notice("waiting for debuginfod to send a file for %s; "
		       "without DEBUGINFOD_URLS it is not asked",
		       TAKE(library.path));
	return 0;
}

static int ask(enum fetched_kind kind, const struct build_id *id, const char *path)
{
	void *client = library.begin();
	int result;

	if (!client)
		return -ENOMEM;
	library.path = path;
	library.started = monotonic_ns();
	library.set_progress(client, tell_if_slow);
	result = library.find[kind](client, id->bytes, id->size, NULL);
	library.end(client);
	return result;
}

static int fetch(enum fetched_kind kind, const struct build_id *id, const char *path)
{
	int result;

	library.is_loaded = library.is_loaded || load();
	if (!library.is_loaded) {
		notice("DEBUGINFOD_URLS is set, but " LIBRARY " is missing: install libdebuginfod");
		library.has_failed = true;
		return -1;
	}
	result = ask(kind, id, path);
	/* Otherwise each file would wait for the same timeout. */
	if (result < 0 && result != -ENOENT && result != -EFBIG) {
		notice("debuginfod failed (%s), and is not asked again: check DEBUGINFOD_URLS",
		       strerror(-result));
		library.has_failed = true;
	}
	return MAX(result, -1);
}

int debuginfod_fetch(enum fetched_kind kind, const struct build_id *id, const char *path)
{
	const char *urls = secure_getenv("DEBUGINFOD_URLS");
	int fd;

	if (!id->size || !urls || !urls[strspn(urls, " ")])
		return -1;
	pthread_mutex_lock(&library.lock);
	fd = library.has_failed ? -1 : fetch(kind, id, path);
	pthread_mutex_unlock(&library.lock);
	return fd;
}
