#include "symbols/debug/supplement.h"

#include "symbols/debug/sections.h"

struct link {
	const char *path; /* NULL if there is none */
	struct build_id id;
	bool is_standard;   /* then the id is a checksum, which the supplement repeats */
	bool is_supplement; /* itself */
};

struct supplement_search {
	struct link link;
	struct elf_file *found;
};

static struct link link_in(const struct elf_file *file)
{
	struct cursor bytes = debug_section_bytes(file, "sup");
	struct link link = { .is_standard = cursor_left(&bytes) };
	struct elf_section section;
	const Elf_Data *data;

	if (link.is_standard) {
		cursor_u16(&bytes); /* the version */
		link.is_supplement = cursor_u8(&bytes);
		link.path = cursor_string(&bytes);
		cursor_u8(&bytes); /* the checksum's size */
	} else if (elf_section_named(file, ".gnu_debugaltlink", &section)) {
		data = elf_section_data(&section);
		bytes = data ? cursor_over(data->d_buf, data->d_size) : bytes;
		link.path = cursor_string(&bytes);
	}
	if (cursor_left(&bytes))
		link.id = build_id_from(bytes.at, cursor_left(&bytes));
	return link;
}

const char *supplement_path(const struct elf_file *file)
{
	const struct link link = link_in(file);

	return link.is_supplement ? NULL : link.path;
}

static bool accept_supplement(struct elf_file *file, void *context)
{
	const struct supplement_search *search = context;
	const struct link own = link_in(file);
	const struct build_id id = search->link.is_standard ? own.id : build_id_of_elf(file);

	if (search->link.is_standard != own.is_supplement || !build_id_equal(&id, &search->link.id))
		return false;
	*search->found = *file;
	file->elf = NULL;
	return true;
}

bool supplement_open(const struct debug_owner *owner, const struct elf_file *file,
		     struct elf_file *supplement)
{
	struct supplement_search search = { link_in(file), supplement };

	return search.link.id.size &&
	       locate_supplement(owner, file, search.link.path, &search.link.id, accept_supplement,
				 &search);
}
