/* A cache entry has three parts: a hash of each input file, clang's messages and the object. */
#include "script/cache/cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/files/cache_store.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/units.h"

#define MAX_INPUT_BYTES (256 << 20)
#define ABSENT 0

static u64 fingerprint(const char *path)
{
	AUTO_CLOSE int fd = open_regular(AT_FDCWD, path);
	AUTO(out_free) struct out text = {};

	if (fd < 0 || read_fd(fd, MAX_INPUT_BYTES, &text))
		return ABSENT;
	return hash_bytes(text.data, text.size) | 1;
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

static bool unpack(struct cursor value, struct compiled *compiled)
{
	const struct cursor inputs = cache_take_part(&value), messages = cache_take_part(&value);
	const struct cursor object = cache_take_part(&value);

	if (value.failed || !inputs_are_unchanged(inputs))
		return false;
	out_bytes(&compiled->messages, messages.at, cursor_left(&messages));
	out_bytes(&compiled->object, object.at, cursor_left(&object));
	return true;
}

bool script_cache_find(const struct out *key, struct compiled *compiled)
{
	AUTO(out_free) struct out memory = {};
	struct cursor value;

	return cache_get(CACHE_SCRIPT, key, &memory, &value) && unpack(value, compiled);
}

/* Returns false if a file changed while clang ran, since we cannot tell which version it read. */
static bool list_inputs(const struct intern *inputs, u64 start, struct out *list)
{
	vec_for_each(input, &inputs->entries) {
		const char *path = (*input)->bytes;
		const u64 print = fingerprint(path);
		struct timespec now;
		struct stat status;

		clock_gettime(CLOCK_REALTIME, &now);
		if (print != ABSENT && (stat(path, &status) ||
					(nanoseconds_of(&status.st_ctim) > start &&
					 nanoseconds_of(&status.st_ctim) <= nanoseconds_of(&now))))
			return false;
		out_object(list, print);
		out_bytes(list, path, strlen(path) + 1);
	}
	return true;
}

void script_cache_keep(const struct out *key, const struct intern *inputs,
		       const struct timespec *start, const struct compiled *compiled)
{
	AUTO(out_free) struct out list = {}, value = {};

	if (!list_inputs(inputs, nanoseconds_of(start), &list))
		return;
	cache_add_part(&value, &list);
	cache_add_part(&value, &compiled->messages);
	cache_add_part(&value, &compiled->object);
	cache_put(CACHE_SCRIPT, key, &value);
}
