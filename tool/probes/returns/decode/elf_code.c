#include "probes/returns/decode/elf_code.h"

#include <capstone.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"

#define LARGEST_LISTED_BODY (16 << 20)
#define BLOCK_SIZE 4096

/* Blocks overlap, so that no instruction lies across two. */
struct code_block {
	ssize_t size;
	u8 bytes[BLOCK_SIZE + LONGEST_INSTRUCTION];
};

static instruction_list no_listing;

static int open_decoder(struct decoder *decoder, u16 machine)
{
	const cs_arch arch = machine == EM_AARCH64 ? CS_ARCH_ARM64 : CS_ARCH_X86;
	const cs_mode mode = machine == EM_AARCH64 ? CS_MODE_ARM :
			     machine == EM_386	   ? CS_MODE_32 :
						     CS_MODE_64;

	if ((machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64) ||
	    cs_open(arch, mode, &decoder->handle))
		return -1;
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->machine = machine;
	decoder->scratch = cs_malloc(decoder->handle);
	return 0;
}

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct body *)left)->start, ((const struct body *)right)->start);
}

/* .eh_frame gives the extent of each function, even in a stripped file. */
static void read_frames(struct elf_code *code)
{
	struct cfi_entry entry;

	code->cfi = NEW(struct cfi);
	cfi_read_eh_frame(code->cfi, &code->functions->file);
	for (u64 offset = 0; cfi_next_entry(&code->cfi->section, &offset, &entry);) {
		/* A signal frame's entry starts a byte early. */
		if (!entry.is_signal)
			vec_push(&code->frames,
				 (struct body){ .start = entry.start,
						.end = entry.end,
						.has_landing_pads = entry.has_landing_pads });
	}
	vec_sort(&code->frames, by_start);
}

/* The section has one note, of properties: each a type, a size and a value padded to 8 bytes. */
static bool allows_shadow_stack(const struct elf_file *file)
{
	struct elf_section section;
	Elf_Data *data = elf_section_named(file, ".note.gnu.property", &section) ?
				 elf_section_data(&section) :
				 NULL;
	size_t owner, start;
	GElf_Nhdr note;

	if (file->header.e_machine != EM_X86_64 || !data ||
	    !gelf_getnote(data, 0, &note, &owner, &start))
		return false;
	for (u64 at = 0; at + 3 * sizeof(u32) <= note.n_descsz;) {
		const u8 *property = (const u8 *)data->d_buf + start + at;

		if (load_u32(property) == GNU_PROPERTY_X86_FEATURE_1_AND)
			return load_u32(property + 8) & GNU_PROPERTY_X86_FEATURE_1_SHSTK;
		at += 8 + ROUND_UP((u64)load_u32(property + 4), 8);
	}
	return false;
}

int elf_code_open(struct elf_code *code, const struct user_functions *functions, struct error *err)
{
	const struct elf_file *file = &functions->file;
	struct elf_section got;
	GElf_Phdr header;

	code->functions = functions;
	if (open_decoder(&code->decoder, functions->file.header.e_machine))
		return fail(err, "%s is for another kind of CPU", functions->path);
	for (int i = 0; gelf_getphdr(functions->file.elf, i, &header); i++)
		if (header.p_type == PT_LOAD || header.p_type == PT_GNU_RELRO)
			vec_push(&code->segments, header);
	if (file->header.e_machine == EM_386 &&
	    (elf_section_named(file, ".got.plt", &got) || elf_section_named(file, ".got", &got)))
		code->got = got.header.sh_addr;
	code->allows_shadow_stack = allows_shadow_stack(file);
	read_frames(code);
	return 0;
}

static void free_listing(void *item)
{
	instruction_list *listing = item;

	if (listing == &no_listing)
		return;
	vec_free(listing);
	free(listing);
}

void elf_code_close(struct elf_code *code)
{
	if (!code->decoder.scratch)
		return;
	cs_free(TAKE(code->decoder.scratch), 1);
	cs_close(&code->decoder.handle);
	cfi_free(code->cfi);
	free(code->cfi);
	free(code->jump_targets);
	table_free(&code->blocks, free);
	table_free(&code->listings, free_listing);
	vec_free(&code->segments);
	vec_free(&code->frames);
}

static const GElf_Phdr *segment_at(const struct elf_code *code, u32 type, u64 address)
{
	vec_for_each(segment, &code->segments)
		if (segment->p_type == type && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

u64 elf_code_address(const struct elf_code *code, u64 offset)
{
	vec_for_each(segment, &code->segments)
		if (segment->p_flags & PF_X && offset - segment->p_offset < segment->p_filesz)
			return offset - segment->p_offset + segment->p_vaddr;
	return 0;
}

u64 elf_code_offset(const struct elf_code *code, u64 address)
{
	const GElf_Phdr *segment = segment_at(code, PT_LOAD, address);

	if (!segment || !(segment->p_flags & PF_X))
		return 0;
	return address - segment->p_vaddr + segment->p_offset;
}

bool elf_code_is_constant(const struct elf_code *code, u64 address)
{
	const GElf_Phdr *segment = segment_at(code, PT_LOAD, address);

	return segment && (!(segment->p_flags & PF_W) || segment_at(code, PT_GNU_RELRO, address));
}

/* Reads a block at a time: the code of a browser is hundreds of megabytes, and we need little. */
static size_t read_bytes(struct elf_code *code, u64 address, void *to, size_t size)
{
	const GElf_Phdr *segment = segment_at(code, PT_LOAD, address);
	u64 offset, start;
	struct code_block *block;

	if (!segment)
		return 0;
	size = MIN(size, segment->p_vaddr + segment->p_filesz - address);
	offset = address - segment->p_vaddr + segment->p_offset;
	start = offset / BLOCK_SIZE * BLOCK_SIZE;
	block = table_get(&code->blocks, start);
	if (!block) {
		table_put(&code->blocks, start, block = xmalloc(sizeof(*block)));
		block->size = pread(code->functions->file.fd, block->bytes, sizeof(block->bytes),
				    (off_t)start);
	}
	if (block->size <= (ssize_t)(offset - start))
		return 0;
	size = MIN(size, block->size - (offset - start));
	memcpy(to, block->bytes + (offset - start), size);
	return size;
}

bool elf_code_read(struct elf_code *code, u64 address, u32 size, u64 *value)
{
	*value = 0;
	return size <= sizeof(*value) && read_bytes(code, address, value, size) == size;
}

bool elf_code_decode(struct elf_code *code, u64 address, struct instruction *out)
{
	u8 bytes[LONGEST_INSTRUCTION];
	const size_t size = read_bytes(code, address, bytes, sizeof(bytes));

	*out = (struct instruction){ .address = address };
	if (!elf_code_offset(code, address))
		return false;
	if (code->decoder.machine == EM_AARCH64)
		return decode_arm64(&code->decoder, bytes, size, out);
	return decode_x86(&code->decoder, bytes, size, out);
}

const struct user_function *elf_code_symbol(const struct elf_code *code, u64 address)
{
	return user_function_at(code->functions, elf_code_offset(code, address));
}

static u64 next_symbol(const struct elf_code *code, u64 address)
{
	size_t low = 0, high = code->functions->all.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (code->functions->all.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low < code->functions->all.count ? code->functions->all.items[low].address :
						  UINT64_MAX;
}

struct body elf_code_body(const struct elf_code *code, u64 address)
{
	const struct user_function *symbol = elf_code_symbol(code, address);
	const struct body *frames = code->frames.items;
	size_t low = 0, high = code->frames.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (frames[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low && body_holds(&frames[low - 1], address))
		return frames[low - 1];
	if (symbol && symbol->size)
		return (struct body){ .start = symbol->address,
				      .end = symbol->address + symbol->size };
	return (struct body){
		.start = address,
		.end = MIN(next_symbol(code, address),
			   low < code->frames.count ? frames[low].start : UINT64_MAX),
		.is_guess = true,
	};
}

bool elf_code_has_frame(const struct elf_code *code, u64 address)
{
	const u16 machine = code->decoder.machine;
	const u64 stack_pointer = machine == EM_AARCH64 ? 31 : machine == EM_386 ? 4 : 7;
	const u64 return_address = machine == EM_AARCH64 ? 0 : elf_code_word_size(code);
	const struct cfi_rule *rule = cfi_rule_at(code->cfi, address);

	return rule && (rule->frame.expression || rule->frame.base != stack_pointer ||
			(u64)rule->frame.offset > return_address);
}

bool elf_code_is_cold(const struct elf_code *code, const struct body *body)
{
	const struct user_function *symbol = elf_code_symbol(code, body->start);

	return symbol ? symbol->flags & FUNCTION_COLD : elf_code_has_frame(code, body->start);
}

static int by_address(const void *left, const void *right)
{
	return COMPARE(((const struct instruction *)left)->address,
		       ((const struct instruction *)right)->address);
}

const struct instruction *listing_find(const instruction_list *listing, u64 address)
{
	const struct instruction key = { .address = address };

	if (!listing || !listing->count)
		return NULL;
	return bsearch(&key, listing->items, listing->count, sizeof(key), by_address);
}

/* Data shows as a jump into the middle of an instruction, or as a load from the body itself. */
static bool is_only_code(const struct body *body, const instruction_list *listing)
{
	vec_for_each(instruction, listing) {
		const struct instruction *before;

		if (instruction->value.load_size && body_holds(body, instruction->value.constant) &&
		    !instruction->value.base)
			return false;
		if (!body_holds(body, instruction->target) ||
		    listing_find(listing, instruction->target))
			continue;
		before = listing_find(listing, instruction->target - 1);
		if (!before || !before->has_lock_prefix)
			return false;
	}
	return true;
}

static bool list(struct elf_code *code, struct body body, instruction_list *listing)
{
	struct instruction instruction;

	for (u64 at = body.start; at < body.end; at += instruction.size) {
		const struct expression *value = &instruction.value;

		if (!elf_code_decode(code, at, &instruction) || at + instruction.size > body.end)
			return false;
		vec_push(listing, instruction);
		/* Go puts the constants of an arm64 function after its code. */
		if (code->functions->is_go && value->load_size && !value->base &&
		    value->constant > at && value->constant < body.end)
			body.end = value->constant;
	}
	return is_only_code(&body, listing);
}

const instruction_list *elf_code_listing(struct elf_code *code, const struct body *body)
{
	instruction_list *listing = table_get(&code->listings, body->start);

	if (body->is_guess || body->end - body->start > LARGEST_LISTED_BODY)
		return NULL;
	if (!listing) {
		listing = NEW(instruction_list);
		if (!list(code, *body, listing)) {
			free_listing(listing);
			listing = &no_listing;
		}
		table_put(&code->listings, body->start, listing);
	}
	return listing == &no_listing ? NULL : listing;
}
