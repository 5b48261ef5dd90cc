#include "symbols/debug/sections.h"

#include <zstd.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"

/* Newer than the oldest headers that we build with. */
#define COMPRESSED_WITH_ZSTD 2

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

static bool unpack_zstd(const struct elf_file *file, struct elf_section *section, size_t size,
			section_buffers *buffers)
{
	const size_t head = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	const Elf_Data *packed = elf_section_data(section);
	void *bytes = xmalloc(MAX(size, 1));

	vec_push(buffers, bytes);
	if (!packed || packed->d_size < head ||
	    ZSTD_decompress(bytes, size, (const u8 *)packed->d_buf + head, packed->d_size - head) !=
		    size)
		return false;
	debug_section_replace(section, cursor_over(bytes, size));
	return true;
}

static const char *unpack(const struct elf_file *file, struct elf_section *section,
			  section_buffers *buffers)
{
	static const char damaged[] = "a compressed section is damaged";
	GElf_Chdr header;

	if (!(section->header.sh_flags & SHF_COMPRESSED))
		return NULL;
	if (!gelf_getchdr(section->handle, &header))
		return damaged;
	if (header.ch_type == ELFCOMPRESS_ZLIB)
		return elf_compress(section->handle, 0, 0) < 0 ? damaged : NULL;
	if (header.ch_type == COMPRESSED_WITH_ZSTD)
		return unpack_zstd(file, section, header.ch_size, buffers) ? NULL : damaged;
	return "it is compressed with neither zlib nor zstd";
}

const char *debug_sections_unpack(const struct elf_file *file, section_buffers *buffers)
{
	const char *fault = elf_debug_sections_fit(file) ? NULL : "it is too large, or damaged";

	for (struct elf_section section = {}; !fault && elf_next_section(file, &section);)
		if (section.header.sh_type != SHT_NOBITS && starts_with(section.name, ".debug_"))
			fault = unpack(file, &section, buffers);
	return fault;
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
	const Elf_Data *data;

	if (elf_unpacked_size(section) > ELF_SECTION_MAX ||
	    (starts_with(section->name, ".zdebug") ? elf_compress_gnu(section->handle, 0, 0) < 0 :
						     !!unpack(file, section, &buffers)))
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
