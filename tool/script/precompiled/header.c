#include "script/precompiled/header.h"

#include "base/files/cache_folder.h"
#include "base/files/cache_store.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "script/compile/headers.h"
#include "script/compile/kernel_types.h"

#define IMAGE_FILE "precompiled.pch"
#define DEFINE "\n#define "

static bool add_file(struct clang *clang, const char *name, const struct out *text)
{
	struct error ignored;

	return !clang_add_file(clang, name, text->data, text->size, &ignored);
}

static bool runs_quietly(const struct clang *clang, const char *stage, const struct out *input,
			 struct out *output)
{
	AUTO(clang_run_free) struct clang_run run = {};
	AUTO(out_free) struct out messages = {};
	struct error ignored;

	return !clang_start(clang, stage, input, &run, &ignored) &&
	       !clang_finish(&run, output, &messages, &ignored) && !messages.size;
}

/* A script that is not preprocessed gets its types from these. */
static void scan_macros(struct mentions *mentions, const char *text)
{
	AUTO(out_free) struct out line = {};

	while ((text = strstr(text, DEFINE))) {
		line.size = 0;
		for (text += strlen(DEFINE); *text && *text != '\n'; text++)
			out_char(&line, (char)(*text == '#' ? ' ' : *text));
		mentions_scan(mentions, out_text(&line));
	}
}

/* Any other file could change under the cache. */
static bool are_built_in(const struct intern *files)
{
	vec_for_each(file, &files->entries)
		if (!starts_with((*file)->bytes, HEADER_ROOT))
			return false;
	return true;
}

static bool make(struct clang *clang, const char *btf_path, struct precompiled *header)
{
	AUTO(out_free) struct out preprocessed = {};
	struct error ignored;

	if (clang_add_headers(clang, true, &ignored) ||
	    !runs_quietly(clang, "-E", &header->lines, &preprocessed))
		return false;
	mentions_scan(&header->mentions, out_text(&preprocessed));
	scan_macros(&header->mentions, out_text(&preprocessed));
	return are_built_in(&header->mentions.files) &&
	       !kernel_types_write(btf_path, &header->mentions, NULL, &header->kernel_types,
				   &ignored) &&
	       add_file(clang, KERNEL_TYPES, &header->kernel_types) &&
	       runs_quietly(clang, "-c", &header->lines, &header->image);
}

static void pack(const struct precompiled *header, struct out *value)
{
	cache_add_part(value, &header->kernel_types);
	cache_add_part(value, &header->image);
	vec_for_each(name, &header->mentions.names.entries) {
		out_object(value, (*name)->value);
		out_bytes(value, (*name)->bytes, (*name)->size + 1);
	}
}

static bool unpack(struct cursor value, struct precompiled *header)
{
	const struct cursor types = cache_take_part(&value), image = cache_take_part(&value);

	out_bytes(&header->kernel_types, types.at, cursor_left(&types));
	out_bytes(&header->image, image.at, cursor_left(&image));
	while (cursor_left(&value)) {
		const u64 roles = cursor_u64(&value);

		mentions_add(&header->mentions, cursor_string(&value), roles);
	}
	return !value.failed;
}

static bool has_cache(void)
{
	struct error ignored;
	AUTO_CLOSE int folder = cache_folder_open(&ignored);

	return folder >= 0 && !faccessat(folder, ".", W_OK, 0);
}

bool precompiled_get(const struct clang *model, const char *btf_path, struct precompiled *header)
{
	AUTO(clang_free) struct clang clang = clang_like(model, model->common_count);
	AUTO(out_free) struct out key = {}, entry = {};
	struct cursor value;
	bool is_made;

	/* The files in memory are new in each run. */
	clang_add_argument(&clang, "-Xclang");
	clang_add_argument(&clang, "-fno-pch-timestamp");
	clang_add_argument(&clang, "-dD");
	clang_add_argument(&clang, "-xc-header");
	clang_add_argument(&clang, "-");
	clang_add_to_key(&clang, btf_path, &key);
	out_bytes(&key, header->lines.data, header->lines.size);
	if (cache_get(CACHE_HEADER, &key, &entry, &value))
		return unpack(value, header);
	if (!has_cache())
		return false;
	/* An empty entry keeps a failure from being repeated. */
	entry.size = 0;
	is_made = make(&clang, btf_path, header);
	if (is_made)
		pack(header, &entry);
	cache_put(CACHE_HEADER, &key, &entry);
	return is_made;
}

bool precompiled_offer(const struct precompiled *header, struct clang *clang)
{
	clang_add_argument(clang, "-include-pch");
	clang_add_argument(clang, HEADER_ROOT IMAGE_FILE);
	return add_file(clang, KERNEL_TYPES, &header->kernel_types) &&
	       add_file(clang, IMAGE_FILE, &header->image);
}

void precompiled_free(struct precompiled *header)
{
	out_free(&header->lines);
	mentions_free(&header->mentions);
	out_free(&header->kernel_types);
	out_free(&header->image);
}
