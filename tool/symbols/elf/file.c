#include "symbols/elf/file.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "base/containers/cursor.h"
#include "base/files/file.h"
#include "base/guard.h"

#define SECTION_NAMES_MAX (16 << 20)
#define DEBUG_SECTIONS_MAX (4 * ELF_SECTION_MAX)
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB)

union either_header {
	Elf32_Ehdr narrow;
	Elf64_Ehdr wide;
};

static pthread_once_t libelf_started = PTHREAD_ONCE_INIT;

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

/* libelf allocates for each section at once, and an extended count may be in the billions. */
static bool has_plain_counts(const union either_header *header)
{
	if (memcmp(header->wide.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->wide.e_ident[EI_DATA] != NATIVE_ORDER)
		return false;
	if (header->wide.e_ident[EI_CLASS] == ELFCLASS32)
		return header->narrow.e_shnum || !header->narrow.e_shoff;
	return header->wide.e_shnum || !header->wide.e_shoff;
}

static bool has_sound_header(struct elf_file *file)
{
	GElf_Shdr names;

	if (!gelf_getehdr(file->elf, &file->header) || file->header.e_phnum == PN_XNUM ||
	    file->header.e_shstrndx == SHN_XINDEX)
		return false;
	return !gelf_getshdr(elf_getscn(file->elf, file->header.e_shstrndx), &names) ||
	       (names.sh_size <= SECTION_NAMES_MAX && !(names.sh_flags & SHF_COMPRESSED));
}

bool elf_file_open(struct elf_file *file, int fd)
{
	union either_header header;

	pthread_once(&libelf_started, start_libelf);
	*file = (struct elf_file){ .fd = fd };
	if (fd >= 0 && pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
	    has_plain_counts(&header))
		file->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!file->elf)
		guard_close(&file->fd);
	else if (!has_sound_header(file))
		elf_file_close(file);
	return file->elf;
}

bool elf_image_open(struct elf_file *file, const void *image, size_t size)
{
	struct cursor bytes = cursor_over(image, size);
	union either_header header;

	pthread_once(&libelf_started, start_libelf);
	*file = (struct elf_file){ .fd = -1 };
	cursor_copy(&bytes, &header, sizeof(header));
	if (!bytes.failed && has_plain_counts(&header))
		file->elf = elf_memory((char *)image, size);
	if (file->elf && !has_sound_header(file))
		elf_file_close(file);
	return file->elf;
}

void elf_file_close(struct elf_file *file)
{
	if (!file->elf)
		return;
	elf_end(TAKE(file->elf));
	guard_close(&file->fd);
}

void elf_file_detach(struct elf_file *file)
{
	elf_cntl(file->elf, ELF_C_FDDONE);
	guard_close(&file->fd);
}

static bool describe(const struct elf_file *file, Elf_Scn *handle, struct elf_section *section)
{
	section->handle = handle;
	if (!handle || !gelf_getshdr(handle, &section->header))
		return false;
	section->name = elf_strptr(file->elf, file->header.e_shstrndx, section->header.sh_name);
	if (!section->name)
		section->name = "";
	return true;
}

bool elf_next_section(const struct elf_file *file, struct elf_section *section)
{
	return describe(file, elf_nextscn(file->elf, section->handle), section);
}

bool elf_section_at(const struct elf_file *file, size_t index, struct elf_section *section)
{
	return describe(file, elf_getscn(file->elf, index), section);
}

bool elf_section_named(const struct elf_file *file, const char *name, struct elf_section *section)
{
	for (section->handle = NULL; elf_next_section(file, section);)
		if (!strcmp(section->name, name))
			return true;
	return false;
}

bool elf_section_of_type(const struct elf_file *file, u32 type, struct elf_section *section)
{
	for (section->handle = NULL; elf_next_section(file, section);)
		if (section->header.sh_type == type)
			return true;
	return false;
}

Elf_Data *elf_section_data(const struct elf_section *section)
{
	Elf_Data *data;

	if (section->header.sh_size > ELF_SECTION_MAX)
		return NULL;
	data = elf_getdata(section->handle, NULL);
	return data && data->d_buf && data->d_size ? data : NULL;
}

u64 elf_unpacked_size(const struct elf_section *section)
{
	const bool gnu_style = !strncmp(section->name, ".zdebug", strlen(".zdebug"));
	const Elf_Data *data;
	GElf_Chdr header;

	if (section->header.sh_type == SHT_NOBITS)
		return 0;
	if (!gnu_style && !(section->header.sh_flags & SHF_COMPRESSED))
		return section->header.sh_size;
	data = elf_section_data(section);
	if (!data)
		return UINT64_MAX;
	if (!gnu_style)
		return gelf_getchdr(section->handle, &header) ? header.ch_size : UINT64_MAX;
	/* "ZLIB", then the size. */
	return data->d_size < 12 ? UINT64_MAX : be64toh(load_u64((const u8 *)data->d_buf + 4));
}

bool elf_debug_sections_fit(const struct elf_file *file)
{
	u64 room = DEBUG_SECTIONS_MAX;

	for (struct elf_section section = {}; elf_next_section(file, &section);) {
		const u64 size = strstr(section.name, "debug") ? elf_unpacked_size(&section) : 0;

		if (size > room)
			return false;
		room -= size;
	}
	return true;
}

int elf_image_fd(const void *image, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("elf", MFD_CLOEXEC);

	return fd < 0 || write_all(fd, image, size) ? -1 : take_fd(&fd);
}
