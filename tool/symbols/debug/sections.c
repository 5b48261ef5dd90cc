#include "symbols/debug/sections.h"

#include <libdeflate.h>
#include <stdatomic.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "base/thread.h"

/* Newer than the oldest headers that we build with. */
#define COMPRESSED_WITH_ZSTD 2

/* The most that one byte can stand for in each format. */
#define ZLIB_RATIO_MAX 1032
#define ZSTD_RATIO_MAX 32768

#define WORTH_A_THREAD (256 << 10)

void debug_section_replace(struct elf_section *section, struct cursor bytes)
{
	Elf_Data *views[] = { elf_getdata(section->handle, NULL),
			      elf_rawdata(section->handle, NULL) };

	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		if (!views[i])
			continue;
		views[i]->d_buf = (void *)bytes.at;
		views[i]->d_size = cursor_left(&bytes);
		views[i]->d_type = ELF_T_BYTE;
	}
	section->header.sh_flags &= ~(u64)SHF_COMPRESSED;
	section->header.sh_size = cursor_left(&bytes);
	gelf_update_shdr(section->handle, &section->header);
}

/* A compressed section, and the room for its contents. */
struct packed_section {
	struct elf_section section;
	struct cursor packed;
	bool is_zstd, is_sound;
	void *bytes;
	size_t size;
};

struct unpacking {
	VEC(struct packed_section) sections;
	atomic_size_t next;
};

static const char damaged[] = "a compressed section is damaged";

static const char *add_packed(struct unpacking *work, const struct elf_file *file,
			      const struct elf_section *section, section_buffers *buffers)
{
	struct packed_section added = { .section = *section };
	const Elf_Data *data;
	GElf_Chdr header;

	if (!(section->header.sh_flags & SHF_COMPRESSED))
		return NULL;
	data = elf_section_data(section);
	if (!data || !gelf_getchdr(section->handle, &header))
		return damaged;
	if (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != COMPRESSED_WITH_ZSTD)
		return "it is compressed with neither zlib nor zstd";
	added.is_zstd = header.ch_type == COMPRESSED_WITH_ZSTD;
	if (header.ch_size / (added.is_zstd ? ZSTD_RATIO_MAX : ZLIB_RATIO_MAX) > data->d_size)
		return damaged;
	added.packed = cursor_over(data->d_buf, data->d_size);
	cursor_take(&added.packed, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
	added.size = header.ch_size;
	added.bytes = xmalloc(added.size);
	vec_push(buffers, added.bytes);
	vec_push(&work->sections, added);
	return NULL;
}

/* libdeflate is twice as fast as the zlib that libelf would use. */
static bool decompress(const struct packed_section *section)
{
	const void *packed = section->packed.at;
	const size_t packed_size = cursor_left(&section->packed);
	struct libdeflate_decompressor *state;
	bool is_sound;

	if (section->is_zstd)
		return ZSTD_decompress(section->bytes, section->size, packed, packed_size) ==
		       section->size;
	state = libdeflate_alloc_decompressor();
	is_sound = state && libdeflate_zlib_decompress(state, packed, packed_size, section->bytes,
						       section->size, NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(state);
	return is_sound;
}

static void *decompress_rest(void *context)
{
	struct unpacking *work = context;

	for (size_t i; (i = work->next++) < work->sections.count;)
		work->sections.items[i].is_sound = decompress(&work->sections.items[i]);
	return NULL;
}

static int largest_first(const void *left, const void *right)
{
	return COMPARE(((const struct packed_section *)right)->size,
		       ((const struct packed_section *)left)->size);
}

/* .debug_info is usually over half of it all, so a third thread would not help. */
static const char *unpack(struct unpacking *work)
{
	bool has_helper;
	pthread_t helper;

	vec_sort(&work->sections, largest_first);
	has_helper = work->sections.count > 1 && work->sections.items[1].size >= WORTH_A_THREAD &&
		     !thread_start(&helper, decompress_rest, work);
	decompress_rest(work);
	if (has_helper)
		pthread_join(helper, NULL);
	vec_for_each(each, &work->sections) {
		if (!each->is_sound)
			return damaged;
		debug_section_replace(&each->section, cursor_over(each->bytes, each->size));
	}
	return NULL;
}

static void unpacking_free(struct unpacking *work)
{
	vec_free(&work->sections);
}

const char *debug_sections_unpack(const struct elf_file *file, section_buffers *buffers)
{
	const char *fault = elf_debug_sections_fit(file) ? NULL : "it is too large, or damaged";
	AUTO(unpacking_free) struct unpacking work = {};

	for (struct elf_section section = {}; !fault && elf_next_section(file, &section);)
		if (section.header.sh_type != SHT_NOBITS && starts_with(section.name, ".debug_"))
			fault = add_packed(&work, file, &section, buffers);
	return fault ?: unpack(&work);
}

void section_buffers_free(section_buffers *buffers)
{
	vec_for_each(buffer, buffers)
		free(*buffer);
	vec_free(buffers);
}

bool debug_section_named(const struct elf_file *file, const char *name, struct elf_section *section)
{
	AUTO_FREE char *plain = xasprintf(".debug_%s", name);
	AUTO_FREE char *gnu_style = xasprintf(".zdebug_%s", name);

	return elf_section_named(file, plain, section) ||
	       elf_section_named(file, gnu_style, section);
}

struct cursor debug_section_bytes(const struct elf_file *file, const char *name)
{
	struct elf_section section;
	const Elf_Data *data =
		debug_section_named(file, name, &section) ? elf_section_data(&section) : NULL;

	return data ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

int debug_section_copy(const struct elf_file *file, struct elf_section *section, struct out *to)
{
	AUTO(section_buffers_free) section_buffers buffers = {};
	AUTO(unpacking_free) struct unpacking work = {};
	const Elf_Data *data;

	if (elf_unpacked_size(section) > ELF_SECTION_MAX ||
	    (starts_with(section->name, ".zdebug") &&
	     elf_compress_gnu(section->handle, 0, 0) < 0) ||
	    add_packed(&work, file, section, &buffers) || unpack(&work))
		return -1;
	data = elf_section_data(section);
	if (data)
		out_bytes(to, data->d_buf, data->d_size);
	return data ? 0 : -1;
}

void debug_sections_end_strings(const struct elf_file *file)
{
	for (struct elf_section section = {}; elf_next_section(file, &section);) {
		const char *kind = strstr(section.name, "debug_");
		const Elf_Data *data;

		if (!kind || !strstr(kind, "_str") || strstr(kind, "_offsets"))
			continue;
		data = elf_section_data(&section);
		if (data)
			((char *)data->d_buf)[data->d_size - 1] = '\0';
	}
}
