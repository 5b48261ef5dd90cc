#include "script/cache/inputs.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "script/compile/headers.h"

#define MAX_HEADER_BYTES (256 << 20)
#define QUERY "__has_include"
#define BLANKS " \t"

struct listing {
	struct intern *inputs;
	struct intern own_folders; /* searched before the system's */
	struct intern system_folders;
};

static void listing_free(struct listing *listing)
{
	intern_free(&listing->own_folders);
	intern_free(&listing->system_folders);
}

/* An empty entry is the current folder. */
static void add_search_path(struct intern *folders, const char *variable)
{
	AUTO_FREE char *copy = xstrdup(getenv(variable) ?: "");

	for (char *rest = *copy ? copy : NULL, *folder; (folder = strsep(&rest, ":"));)
		intern_string(folders, *folder ? folder : ".");
}

static void add_in_each(struct intern *inputs, const struct intern *folders, const char *name)
{
	vec_for_each(folder, &folders->entries) {
		AUTO_FREE char *path = xasprintf("%s/%s", (*folder)->bytes, name);

		intern_string(inputs, path);
	}
}

/* A header created later could shadow the one at `path`, so its absence is an input. */
static void add_shadowing_paths(struct listing *listing, const char *path)
{
	const char *name = strchr(path, '\0');

	for (int parts = 0; name && parts < 2; parts++) {
		name = memrchr(path, '/', name - path);
		add_in_each(listing->inputs, &listing->own_folders, name ? name + 1 : path);
	}
}

static void add_queried(struct listing *listing, const char *asker, const char *name)
{
	AUTO_FREE char *beside = xasprintf("%.*s%s", (int)(basename(asker) - asker), asker, name);

	intern_string(listing->inputs, *name == '/' ? name : beside);
	add_in_each(listing->inputs, &listing->own_folders, name);
	add_in_each(listing->inputs, &listing->system_folders, name);
}

/* Clang does not tell what __has_include() looked for. False if a macro names that. */
static bool add_queries(struct listing *listing, const char *path, const char *text)
{
	while ((text = strstr(text, QUERY))) {
		AUTO_FREE char *name = NULL;

		text += strlen(QUERY);
		text += starts_with(text, "_next") ? strlen("_next") : 0;
		text += strspn(text, BLANKS);
		if (*text != '(' && *text != '\\')
			continue;
		text += 1 + strspn(text + 1, BLANKS);
		if (*text != '<' && *text != '"')
			return false;
		name = xstrndup(text + 1, strcspn(text + 1, ">\"\n"));
		add_queried(listing, path, name);
	}
	return true;
}

static bool add_header(struct listing *listing, const char *path)
{
	AUTO(out_free) struct out text = {};

	if (starts_with(path, "/proc/self/fd/"))
		return true;
	add_shadowing_paths(listing, path);
	if (starts_with(path, HEADER_ROOT))
		return true;
	intern_string(listing->inputs, path);
	return !read_file(AT_FDCWD, path, MAX_HEADER_BYTES, &text) &&
	       add_queries(listing, path, out_text(&text));
}

bool inputs_list(const struct script_file *source, const struct mentions *mentions,
		 const string_list *include_dirs, const char *machine, struct intern *inputs)
{
	AUTO(listing_free) struct listing listing = { .inputs = inputs };
	AUTO_FREE char *multiarch = xasprintf("/usr/include/%s-linux-gnu", machine);
	AUTO_FREE char *text = xstrndup(source->text.data, source->text.size);

	intern_string(&listing.own_folders, source->folder);
	vec_for_each(folder, include_dirs)
		intern_string(&listing.own_folders, *folder);
	add_search_path(&listing.own_folders, "CPATH");
	add_search_path(&listing.own_folders, "C_INCLUDE_PATH");
	intern_string(&listing.system_folders, "/usr/local/include");
	intern_string(&listing.system_folders, "/usr/include");
	intern_string(&listing.system_folders, multiarch);

	if (source->path)
		intern_string(inputs, source->path);
	vec_for_each(file, &mentions->files.entries)
		if (!add_header(&listing, (*file)->bytes))
			return false;
	return add_queries(&listing, source->path ?: "", text);
}
