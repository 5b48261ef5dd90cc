#include "symbols/dwarf/image.h"

#include "base/containers/out.h"
#include "base/guard.h"
#include "symbols/elf/file.h"

struct image {
	struct out bytes, headers, names;
};

static void image_free(struct image *image)
{
	out_free(&image->bytes);
	out_free(&image->headers);
	out_free(&image->names);
}

static u32 add_name(struct image *image, const char *name)
{
	const u32 offset = image->names.size;

	out_bytes(&image->names, name, strlen(name) + 1);
	return offset;
}

static void add_section(struct image *image, u32 name, u32 type, struct image_section section)
{
	const Elf64_Shdr header = {
		.sh_name = name,
		.sh_type = type,
		.sh_addr = section.address,
		.sh_offset = image->bytes.size,
		.sh_size = section.size,
		.sh_addralign = 1,
	};

	out_object(&image->headers, header);
	out_bytes(&image->bytes, section.data, section.size);
	out_repeat(&image->bytes, 0, -section.size % 8);
}

int elf_image_of_sections(u16 machine, const struct image_section *sections, size_t count)
{
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = machine,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(header),
		.e_shentsize = sizeof(Elf64_Shdr),
	};
	AUTO(image_free) struct image image = {};
	u32 name;

	out_object(&image.bytes, header);
	out_repeat(&image.headers, 0, sizeof(Elf64_Shdr));
	add_name(&image, "");
	for (size_t i = 0; i < count; i++)
		if (sections[i].size)
			add_section(&image, add_name(&image, sections[i].name), SHT_PROGBITS,
				    sections[i]);
	name = add_name(&image, ".shstrtab");
	add_section(&image, name, SHT_STRTAB,
		    (struct image_section){ .data = image.names.data, .size = image.names.size });
	header.e_shoff = image.bytes.size;
	header.e_shnum = image.headers.size / sizeof(Elf64_Shdr);
	header.e_shstrndx = header.e_shnum - 1;
	memcpy(image.bytes.data, &header, sizeof(header));
	out_bytes(&image.bytes, image.headers.data, image.headers.size);
	return elf_image_fd(image.bytes.data, image.bytes.size);
}
