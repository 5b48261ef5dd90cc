#include "probes/user/dynamic.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "symbols/elf/file.h"

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define NATIVE_MACHINE EM_AARCH64
#endif

bool is_native_elf(int fd)
{
	AUTO(elf_file_close) struct elf_file file = {};

	return elf_file_open(&file, fcntl(fd, F_DUPFD_CLOEXEC, 0)) &&
	       file.header.e_machine == NATIVE_MACHINE &&
	       file.header.e_ident[EI_CLASS] == ELFCLASS64;
}

char *elf_dynamic_string(int fd, int tag)
{
	AUTO(elf_file_close) struct elf_file file = {};
	struct elf_section section;
	Elf_Data *data = NULL;
	GElf_Dyn entry;

	if (elf_file_open(&file, fcntl(fd, F_DUPFD_CLOEXEC, 0)) &&
	    elf_section_of_type(&file, SHT_DYNAMIC, &section))
		data = elf_section_data(&section);
	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
		const char *text;

		if (entry.d_tag != tag)
			continue;
		text = elf_strptr(file.elf, section.header.sh_link, entry.d_un.d_val);
		return xstrdup(text ?: "");
	}
	return NULL;
}
