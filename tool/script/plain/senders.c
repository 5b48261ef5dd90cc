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

static bool is_marked(const struct elf_section *section)
{
	const Elf_Data *code = elf_section_data(section);

	return code && has_context_mark(code->d_buf, code->d_size / sizeof(struct bpf_insn));
}

bool senders_include_unable(const struct out *image)
{
	AUTO(elf_file_close) struct elf_file file = { .fd = -1 };
	struct elf_section text;
	bool functions_send;

	if (!elf_image_open(&file, image->data, image->size))
		return false;
	functions_send = elf_section_named(&file, ".text", &text) && is_marked(&text);
	for (struct elf_section section = {}; elf_next_section(&file, &section);)
		if (section.header.sh_flags & SHF_EXECINSTR &&
		    (functions_send || is_marked(&section)) && !can_send(section.name))
			return true;
	return false;
}
