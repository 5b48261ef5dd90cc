#include "script/plain/senders.h"

#include "base/guard.h"
#include "script/patch/code.h"
#include "script/patch/context_mark.h"
#include "symbols/elf/file.h"

static bool can_send(const char *section)
{
	const size_t length = strcspn(section, "/");
	enum bpf_attach_type attachment;
	enum bpf_prog_type type;

	if (length > 2 && !memcmp(section + length - 2, ".s", 2))
		return false;
	return code_can_patch(section) || libbpf_prog_type_by_name(section, &type, &attachment) ||
	       type == BPF_PROG_TYPE_UNSPEC;
}

static bool is_marked(const Elf_Data *code)
{
	return code && code->d_buf &&
	       has_context_mark(code->d_buf, code->d_size / sizeof(struct bpf_insn));
}

bool senders_include_unable(const struct out *image)
{
	AUTO(elf_file_close) struct elf_file file = { .fd = -1 };
	struct elf_section text;
	bool functions_send;
	size_t names;

	if (!elf_file_open(&file, elf_image_fd(image->data, image->size)) ||
	    elf_getshdrstrndx(file.elf, &names))
		return false;
	functions_send =
		elf_section_named(&file, ".text", &text) && is_marked(elf_section_data(&text));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file.elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
		    (functions_send || is_marked(elf_getdata(section, NULL))) &&
		    !can_send(elf_strptr(file.elf, names, header.sh_name) ?: ""))
			return true;
	}
	return false;
}
