#include "symbols/jit/stdio_buffer.h"

#include <stdio.h>
#include <sys/uio.h>

#include "base/files/file.h"
#include "base/files/proc_maps.h"
#include "base/guard.h"
#include "symbols/elf/file.h"
#include "symbols/elf/mapped_file.h"

#define STREAMS_MAX 1024
#define BUFFER_MAX (16U << 20)
#define COMPARED_MAX 64

/* NOLINTNEXTLINE(cert-fio38-c,misc-non-copyable-objects): a copy of another process's. */
typedef struct _IO_FILE stream_copy;

static bool peek(u32 pid, u64 address, void *to, size_t size)
{
	const struct iovec ours = { to, size }, theirs = { (void *)(uintptr_t)address, size };

	return process_vm_readv((pid_t)pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static u64 exported(const struct elf_file *file, const char *wanted)
{
	struct elf_section section;
	Elf_Data *symbols =
		elf_section_of_type(file, SHT_DYNSYM, &section) ? elf_section_data(&section) : NULL;
	GElf_Sym symbol;

	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, section.header.sh_link, symbol.st_name);

		if (name && !strcmp(name, wanted))
			return symbol.st_value;
	}
	return 0;
}

static u64 find_streams(u32 pid)
{
	AUTO(proc_maps_close) struct proc_maps maps = proc_maps_open(pid);

	for (struct proc_mapping mapping; proc_maps_next(&maps, &mapping);) {
		const struct mapped_file mapped = { { mapping.major, mapping.minor, mapping.inode },
						    mapping.path,
						    pid,
						    mapping.start,
						    mapping.end };
		AUTO(elf_file_close) struct elf_file libc = {};
		u64 offset;

		if (mapping.offset ||
		    (!strstr(mapping.path, "/libc.so.6") && !strstr(mapping.path, "/libc-2.")))
			continue;
		if (!elf_file_open(&libc, mapped_file_open(&mapped)) ||
		    libc.header.e_ident[EI_CLASS] != ELFCLASS64)
			return 0;
		offset = exported(&libc, "_IO_list_all");
		return offset ? mapping.start + offset : 0;
	}
	return 0;
}

/* Unlike the file's size, the descriptor's position moves only when a write is complete. */
static bool position_in(u32 pid, int fd, u64 inode, u64 *position)
{
	AUTO_FREE char *info = read_setting("/proc/%u/fdinfo/%d", pid, fd);
	const char *its_inode = info ? strstr(info, "\nino:") : NULL;

	if (!its_inode || strtoull(its_inode + strlen("\nino:"), NULL, 10) != inode)
		return false;
	*position = strtoull(info + strlen("pos:"), NULL, 10);
	return true;
}

/* glibc empties its buffer a moment after it has written it. */
static bool is_written(int file, u64 position, const struct out *bytes)
{
	const size_t size = MIN(bytes->size, COMPARED_MAX);
	char written[COMPARED_MAX];

	return bytes->size <= position &&
	       pread(file, written, size, (off_t)(position - bytes->size)) == (ssize_t)size &&
	       !memcmp(written, bytes->data, size);
}

static bool read_buffer(u32 pid, u64 address, struct out *bytes)
{
	stream_copy stream;
	u64 start, size;

	if (!peek(pid, address, &stream, sizeof(stream)))
		return false;
	start = (uintptr_t)stream._IO_write_base;
	size = (uintptr_t)stream._IO_write_ptr - start;
	bytes->size = 0;
	if (!size || size > BUFFER_MAX || !peek(pid, start, out_reserve(bytes, size), size))
		return false;
	bytes->size = size;
	return true;
}

bool stdio_buffer_read(struct stdio_buffer *state, u32 pid, u64 inode, int file, u64 *position,
		       struct out *bytes)
{
	stream_copy stream;
	u64 address, afterwards;

	if (!state->has_searched)
		state->streams = find_streams(pid);
	state->has_searched = true;
	if (!state->streams || !peek(pid, state->streams, &address, sizeof(address)))
		return false;
	for (u32 i = 0; i < STREAMS_MAX && peek(pid, address, &stream, sizeof(stream)); i++) {
		if (position_in(pid, stream._fileno, inode, position))
			return read_buffer(pid, address, bytes) &&
			       position_in(pid, stream._fileno, inode, &afterwards) &&
			       afterwards == *position && !is_written(file, *position, bytes);
		address = (uintptr_t)stream._chain;
	}
	return false;
}
