#include "symbols/dso.h"

#include "base/alloc.h"
#include "base/containers/intern.h"
#include "base/guard.h"
#include "base/text/notice_once.h"
#include "base/text/text.h"
#include "symbols/debug/sections.h"
#include "symbols/elf/symbols.h"
#include "symbols/held/held_files.h"

#define UNNAMED_FILE_NOTICES 5

static u64 lost_addresses;

static bool open_binary(const struct dso *dso, struct elf_file *binary)
{
	return locate_binary(dso->sources, &dso->identity, binary) == LOCATE_FOUND;
}

static void read_segments(struct dso *dso, const struct elf_file *binary)
{
	GElf_Phdr header;

	dso->segments.count = 0;
	for (int i = 0; gelf_getphdr(binary->elf, i, &header); i++)
		if (header.p_type == PT_LOAD)
			vec_push(&dso->segments, (struct segment){ header.p_offset, header.p_filesz,
								   header.p_vaddr });
}

static void read_symbols(struct dso *dso, const struct elf_file *binary)
{
	AUTO(elf_file_close) struct elf_file debug = {};

	if (!elf_add_symbols(&dso->symbols, binary, SHT_SYMTAB, 0)) {
		if (locate_debug_file(dso->sources, &dso->identity, binary, ".symtab", &debug) ||
		    locate_packed_symbols(binary, &debug))
			elf_add_symbols(&dso->symbols, &debug, SHT_SYMTAB,
					debug_file_bias(binary, &debug));
		else
			go_add_symbols(&dso->symbols, binary);
	}
	elf_add_symbols(&dso->symbols, binary, SHT_DYNSYM, 0);
	elf_add_plt(&dso->symbols, binary);
}

/* Memory that only looks like a file, or a file that is there but is no binary. */
static bool is_no_binary(const struct dso *dso)
{
	AUTO_FREE char *path = xasprintf("%s%s", dso->sources->symfs ?: "", dso->name);

	return !dso->identity.build_id.size &&
	       (starts_with(dso->name, "/memfd:") || starts_with(dso->name, "/dev/") ||
		starts_with(dso->name, "//") || strstr(dso->name, " (deleted)") ||
		!access(path, F_OK));
}

/* Silent about a missing file in a live run, which may find it later. */
static void tell_of_absence(const struct dso *dso, const char *consequence)
{
	static struct intern told;

	if (dso->name[0] != '/' || told.entries.count == UNNAMED_FILE_NOTICES ||
	    (dso->is_absent ? dso->sources->live || is_no_binary(dso) : !dso->is_other_build))
		return;
	intern_string(&told, dso->name);
	notice_once("%s is %s, so %s; --symfs can point at the right one", dso->name,
		    dso->is_absent ? "missing" : "not the build that ran", consequence);
}

static void load_symbols(struct dso *dso)
{
	AUTO(elf_file_close) struct elf_file binary = {};
	const enum locate_result result = locate_binary(dso->sources, &dso->identity, &binary);

	dso->has_symbols = true;
	dso->is_absent = result == LOCATE_ABSENT;
	dso->is_other_build = result == LOCATE_OTHER_BUILD;
	dso->is_lost = result != LOCATE_FOUND && dso->sources->live && dso->name[0] == '/' &&
		       (dso->identity.build_id.size || held_files_overflowed());
	if (result != LOCATE_FOUND) {
		if (!dso->is_recorded)
			tell_of_absence(dso, "its frames have no names");
		return;
	}
	dso->found_build_id = build_id_of_elf(&binary);
	read_segments(dso, &binary);
	read_symbols(dso, &binary);
}

/* By the segment that holds this very byte: with lld, neighbours share a page of the file. */
static const struct segment *segment_at(const struct dso *dso, u64 offset)
{
	vec_for_each(segment, &dso->segments)
		if (offset - segment->offset < segment->size)
			return segment;
	return NULL;
}

static bool segment_address(const struct dso *dso, u64 offset, u64 *address)
{
	const struct segment *segment = segment_at(dso, offset);

	if (segment)
		*address = offset - segment->offset + segment->address;
	return segment;
}

static void tell_that_only_names_are_left(struct dso *dso)
{
	if (!dso->is_recorded || dso->has_told)
		return;
	dso->has_told = true;
	if (!dso->has_symbols)
		load_symbols(dso);
	tell_of_absence(dso, "its frames have names, but no lines, inlined calls or unwinding");
}

static bool linked_address(struct dso *dso, u64 offset, u64 *address)
{
	if (dso->jit.pid)
		return false;
	if (unlikely(!dso->has_symbols))
		load_symbols(dso);
	tell_that_only_names_are_left(dso);
	return segment_address(dso, offset, address);
}

static bool find_symbol(struct dso *dso, u64 offset, struct code_name *name)
{
	const struct segment *segment;
	struct symbol *symbol;
	u64 shift, start, end;

	if (unlikely(!dso->has_symbols))
		load_symbols(dso);
	lost_addresses += dso->is_lost;
	segment = segment_at(dso, offset);
	if (!segment)
		return false;
	shift = segment->address - segment->offset;
	symbol = symbol_table_find(&dso->symbols, offset + shift);
	if (!symbol)
		return false;
	symbol_table_extent(&dso->symbols, symbol, offset + shift, &start, &end);
	*name = (struct code_name){
		.start = MAX(start, segment->address) - shift,
		.end = MIN(end, segment->address + segment->size) - shift,
		.origin = symbol->start - shift,
		.name = symbol_name(&dso->symbols, symbol),
	};
	return true;
}

bool dso_find_name(struct dso *dso, u64 offset, u64 time, u64 now, struct code_name *name)
{
	if (label_find(&dso->recorded, offset, name))
		return true;
	if (!dso->jit.pid)
		return find_symbol(dso, offset, name);
	if (dso->late && label_find(dso->late, offset, name))
		return true;
	jit_code_read(&dso->jit, dso->sources, now);
	return jit_code_find(&dso->jit, time, offset, name);
}

u64 dso_lost_addresses(void)
{
	return lost_addresses;
}

/* Opens the binary or its debug file, whichever has the section .debug_NAME. */
static bool open_dwarf(const struct dso *dso, const char *name, struct elf_file *file, u64 *bias)
{
	AUTO(elf_file_close) struct elf_file binary = {};
	AUTO_FREE char *needed = xasprintf(".debug_%s", name);
	struct elf_section section;

	*bias = 0;
	if (!open_binary(dso, &binary))
		return false;
	if (debug_section_named(&binary, name, &section))
		SWAP(*file, binary);
	else if (locate_debug_file(dso->sources, &dso->identity, &binary, needed, file))
		*bias = debug_file_bias(&binary, file);
	return file->elf;
}

static void load_debug_info(struct dso *dso)
{
	AUTO(elf_file_close) struct elf_file file = {};
	u64 bias;

	dso->has_debug_info = true;
	if (open_dwarf(dso, "line", &file, &bias))
		debug_info_open(&dso->debug_info, &file, bias,
				debug_owner_of(dso->sources, &dso->identity));
	debug_info_tell_of_fault(&dso->debug_info);
}

static void load_debug_frame(struct dso *dso)
{
	AUTO(elf_file_close) struct elf_file file = {};

	dso->has_debug_frame = true;
	/* Go's own table says more, and is far smaller than its DWARF. */
	if (!dso->go_frames.count && open_dwarf(dso, "frame", &file, &dso->debug_frame_bias))
		cfi_read_debug_frame(&dso->debug_frame, &file);
}

static void load_cfi(struct dso *dso)
{
	AUTO(elf_file_close) struct elf_file binary = {};
	const enum locate_result result = locate_binary(dso->sources, &dso->identity, &binary);

	dso->has_cfi = true;
	dso->is_absent |= result == LOCATE_ABSENT;
	if (result != LOCATE_FOUND || binary.header.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	read_segments(dso, &binary);
	dso->entry = binary.header.e_entry;
	go_frames_read(&binary, &dso->go_frames);
	cfi_read_eh_frame(&dso->eh_frame, &binary);
	dso->is_unwindable = true;
}

/* Unwinding reads no symbols. */
static bool unwind_address(struct dso *dso, u64 offset, u64 *address)
{
	if (unlikely(!dso->has_cfi) && !dso->jit.pid)
		load_cfi(dso);
	return dso->is_unwindable && segment_address(dso, offset, address);
}

const struct cfi_rule *dso_unwind_rule(struct dso *dso, u64 offset, u64 time)
{
	const struct cfi_rule *rule;
	u64 address;

	if (dso->jit.pid) {
		jit_code_read(&dso->jit, dso->sources, time);
		return jit_code_rule(&dso->jit, time, offset);
	}
	if (!unwind_address(dso, offset, &address))
		return NULL;
	rule = cfi_rule_at(&dso->eh_frame, address);
	if (!rule && !dso->has_debug_frame)
		load_debug_frame(dso);
	return rule ?: cfi_rule_at(&dso->debug_frame, address - dso->debug_frame_bias);
}

const struct go_frame *dso_go_frame(struct dso *dso, u64 offset)
{
	u64 address;

	if (unwind_address(dso, offset, &address))
		return go_frames_find(&dso->go_frames, address);
	if (!dso->jit.pid)
		tell_that_only_names_are_left(dso);
	return NULL;
}

u64 dso_past_entry(struct dso *dso, u64 offset)
{
	u64 address;

	return unwind_address(dso, offset, &address) ? address - dso->entry : UINT64_MAX;
}

static bool debug_address(struct dso *dso, u64 offset, u64 *address)
{
	if (!linked_address(dso, offset, address))
		return false;
	if (!dso->has_debug_info)
		load_debug_info(dso);
	return true;
}

struct source_line dso_source_line(struct dso *dso, u64 offset)
{
	u64 address;

	if (!debug_address(dso, offset, &address))
		return (struct source_line){};
	return debug_info_line(&dso->debug_info, address);
}

const struct inlined_calls *dso_inlined_calls(struct dso *dso, u64 offset)
{
	u64 address;

	if (!debug_address(dso, offset, &address))
		return NULL;
	return debug_info_inlined(&dso->debug_info, address);
}

void dso_unload(struct dso *dso)
{
	jit_code_free(&dso->jit);
	range_map_free(&dso->recorded);
	range_map_free(&dso->sent);
	vec_free(&dso->segments);
	symbol_table_free(&dso->symbols);
	cfi_free(&dso->eh_frame);
	cfi_free(&dso->debug_frame);
	vec_free(&dso->go_frames);
	debug_info_close(&dso->debug_info);
}
