#include "probes/returns/linking/libraries.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/containers/intern.h"
#include "base/files/proc_maps.h"
#include "base/guard.h"
#include "probes/user/binary.h"
#include "script/script.h"

#define MAX_LIBRARIES 512

struct search {
	library_list *found;
	const struct script_host *host;
	u16 machine;
	struct intern names; /* that have been looked for as the target would */
};

static void index_exports(struct library *library)
{
	struct elf_section section;
	Elf_Data *data = elf_section_of_type(&library->file, SHT_DYNSYM, &section) ?
				 elf_section_data(&section) :
				 NULL;
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const int type = GELF_ST_TYPE(symbol.st_info);
		struct export export = {
			.name = elf_strptr(library->file.elf, section.header.sh_link,
					   symbol.st_name),
			.address = symbol.st_value,
			.is_ifunc = type == STT_GNU_IFUNC,
		};

		if (!export.name || symbol.st_shndx == SHN_UNDEF ||
		    (type != STT_FUNC && !export.is_ifunc))
			continue;
		export.previous = (uintptr_t)table_put(&library->last_by_hash,
						       hash_bytes(export.name, strlen(export.name)),
						       (void *)(library->exports.count + 1));
		vec_push(&library->exports, export);
	}
}

const struct export *library_next_export(const struct library *library, const char *name,
					 const struct export *after)
{
	size_t at = after ? after->previous :
			    (uintptr_t)table_get(&library->last_by_hash,
						 hash_bytes(name, strlen(name)));

	while (at && strcmp(library->exports.items[at - 1].name, name) != 0)
		at = library->exports.items[at - 1].previous;
	return at ? &library->exports.items[at - 1] : NULL;
}

/* Takes `fd` over. */
static void add_library(struct search *search, int fd, const char *path)
{
	const u16 machine = search->machine;
	struct library library = {};
	struct stat status = {};
	bool is_new = fd >= 0 && !fstat(fd, &status) && search->found->count < MAX_LIBRARIES;

	vec_for_each(other, search->found)
		is_new =
			is_new && (other->device != status.st_dev || other->inode != status.st_ino);
	if (!is_new) {
		guard_close(&fd);
		return;
	}
	if (!elf_file_open(&library.file, fd) || library.file.header.e_machine != machine) {
		elf_file_close(&library.file);
		return;
	}
	library.path = xstrdup(path);
	library.device = status.st_dev;
	library.inode = status.st_ino;
	index_exports(&library);
	vec_push(search->found, library);
}

/* `host` says where to look. */
static void add_named(struct search *search, const char *name, const struct script_host *host)
{
	AUTO_FREE char *path = NULL;
	struct error ignored;
	const int fd = user_binary_open(name, host, &path, &ignored);

	add_library(search, fd, path);
}

/* Where the dynamic linker looks last: ld.so.cache may be absent, or the code be 32-bit. */
static void add_from_default_folders(struct search *search, const char *name)
{
	const u16 machine = search->machine;
	const char *const folders[] = {
		machine == EM_AARCH64 ? "lib/aarch64-linux-gnu" :
		machine == EM_386     ? "lib/i386-linux-gnu" :
					"lib/x86_64-linux-gnu",
		machine == EM_386 ? "lib32" : "lib64",
		"lib",
	};

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		AUTO_FREE char *path = xasprintf("/usr/%s/%s", folders[i], name);

		add_named(search, path, search->host);
		add_named(search, path + strlen("/usr"), search->host);
	}
}

static void add_mapped(struct search *search, u32 pid)
{
	AUTO(proc_maps_close) struct proc_maps maps = proc_maps_open(pid);
	struct proc_mapping mapping;

	while (proc_maps_next(&maps, &mapping))
		if (mapping.prot & PROT_EXEC && *mapping.path == '/')
			add_library(search, open_mapping(pid, &mapping), mapping.path);
}

static void add_preloaded(struct search *search)
{
	AUTO_FREE char *names = xstrdup(getenv("LD_PRELOAD") ?: "");
	char *rest = names;

	for (const char *name; (name = strsep(&rest, ": "));)
		if (*name)
			add_named(search, name, search->host);
}

static void add_needed(struct search *search, struct library library)
{
	/* Its own RPATH counts as well as the program's. */
	const struct script_host as_command = { .command_path = library.path };
	struct elf_section section;
	Elf_Data *data = elf_section_of_type(&library.file, SHT_DYNAMIC, &section) ?
				 elf_section_data(&section) :
				 NULL;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
		const char *name = entry.d_tag != DT_NEEDED ?
					   NULL :
					   elf_strptr(library.file.elf, section.header.sh_link,
						      entry.d_un.d_val);

		if (!name || !*name)
			continue;
		if (!intern_bytes(&search->names, name, strlen(name))->value++) {
			add_named(search, name, search->host);
			add_from_default_folders(search, name);
		}
		if (!running_pid(search->host))
			add_named(search, name, &as_command);
	}
}

void libraries_find(library_list *libraries, const struct user_functions *probed,
		    const struct script_host *host)
{
	struct search search = { libraries, host, probed->file.header.e_machine, {} };

	add_library(&search, fcntl(probed->file.fd, F_DUPFD_CLOEXEC, 0), probed->path);
	if (!libraries->count)
		return;
	if (running_pid(host)) {
		vec_for_each(pid, &host->pids)
			add_mapped(&search, *pid);
	} else if (host->command_path) {
		add_named(&search, "", host);
		add_preloaded(&search);
	}
	/* A running process has mapped all of its own, but perhaps not yet the probed file's. */
	for (size_t i = 0; i < libraries->count && !(i && running_pid(host)); i++)
		add_needed(&search, libraries->items[i]);
	intern_free(&search.names);
}

void libraries_close(library_list *libraries)
{
	vec_for_each(library, libraries) {
		vec_free(&library->exports);
		table_free(&library->last_by_hash, NULL);
		elf_file_close(&library->file);
		free(library->path);
	}
	vec_free(libraries);
}
