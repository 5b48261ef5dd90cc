#include "symbols/cfi/entry.h"

#include <dwarf.h>

#include "symbols/cfi/leb128.h"

#define FORMAT_BITS 0x0f /* of an encoding; the rest say what the number is relative to */
#define LENGTH_IS_WIDE UINT32_MAX
#define AUGMENTATION_LETTERS_MAX 15

/* What both kinds of entry begin with. */
struct head {
	bool is_common;
	u64 common_offset; /* of an FDE's CIE */
	u64 next_offset;
	struct cursor body;
};

static u64 read_number(const struct cfi_section *section, struct cursor *cursor, u8 encoding)
{
	switch (encoding & FORMAT_BITS) {
	case DW_EH_PE_absptr:
		return section->is_32_bit ? cursor_u32(cursor) : cursor_u64(cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (s16)cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (s32)cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	default:
		cursor->failed = true;
		return 0;
	}
}

u64 cfi_read_address(const struct cfi_section *section, struct cursor *cursor, u8 encoding)
{
	const u64 here = section->address + (cursor->at - section->data);
	u64 address = read_number(section, cursor, encoding);

	if ((encoding & ~FORMAT_BITS) == DW_EH_PE_pcrel)
		address += here;
	else if (encoding & ~FORMAT_BITS)
		cursor->failed = true;
	return section->is_32_bit ? (u32)address : address;
}

/* False at the end of the entries, which a length of 0 may mark. */
static bool read_head(const struct cfi_section *section, u64 offset, struct head *head)
{
	struct cursor rest = cursor_over(section->data, section->size);
	bool is_wide;
	u64 length, id;

	cursor_take(&rest, offset);
	length = cursor_u32(&rest);
	is_wide = length == LENGTH_IS_WIDE;
	if (is_wide)
		length = cursor_u64(&rest);
	if (!length || length > cursor_left(&rest))
		return false;
	offset = rest.at - section->data;
	head->next_offset = offset + length;
	head->body = cursor_over(rest.at, length);
	head->body.failed = length > CFI_ENTRY_MAX;
	if (section->is_debug_frame) {
		id = is_wide ? cursor_u64(&head->body) : cursor_u32(&head->body);
		head->is_common = id == (is_wide ? UINT64_MAX : UINT32_MAX);
		head->common_offset = id;
	} else {
		id = cursor_u32(&head->body);
		head->is_common = !id;
		head->common_offset = offset - id;
	}
	return true;
}

/* Each letter after the 'z' may have some data. */
static bool read_augmentation(const char *letters, struct cursor *body, struct cfi_entry *entry)
{
	const u64 size = cursor_uleb(body);
	struct cursor data = cursor_over(body->at, MIN(size, cursor_left(body)));

	cursor_take(body, size);
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			entry->encoding = cursor_u8(&data);
			break;
		case 'L':
			entry->has_landing_pads = true;
			cursor_u8(&data);
			break;
		case 'P': /* the language's personality routine */
			read_number(entry->section, &data, cursor_u8(&data));
			break;
		case 'S':
			entry->is_signal = true;
			break;
		case 'B': /* arm64 signs return addresses with its second key, */
		case 'G': /* or tags the stack */
			break;
		default: /* its data has an unknown size, and hides that of later letters */
			return !data.failed && !strchr(letters, 'R');
		}
	}
	return !data.failed;
}

static bool read_common(u64 offset, struct cfi_entry *entry)
{
	struct head head;
	struct cursor *body = &head.body;
	const char *letters;
	u8 version;

	if (!read_head(entry->section, offset, &head) || !head.is_common)
		return false;
	version = cursor_u8(body);
	if ((version != 1 && version != 3 && version != 4) ||
	    !memchr(body->at, '\0', MIN(cursor_left(body), AUGMENTATION_LETTERS_MAX + 1)))
		return false;
	letters = cursor_string(body);
	/* The sizes of an address and of a segment selector. */
	if (version == 4 &&
	    (cursor_u8(body) != (entry->section->is_32_bit ? 4 : 8) || cursor_u8(body)))
		return false;
	entry->code_factor = cursor_uleb(body);
	entry->data_factor = cursor_sleb(body);
	entry->return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	entry->has_augmentation = *letters == 'z';
	/* gas marks a signal frame in .debug_frame with the letter alone. */
	entry->is_signal = !strcmp(letters, "S");
	if (entry->has_augmentation ? !read_augmentation(letters + 1, body, entry) :
				      *letters && !entry->is_signal)
		return false;
	entry->common_program = *body;
	return !body->failed;
}

static bool read_entry(const struct cfi_section *section, u64 offset, struct head *head,
		       struct cfi_entry *entry)
{
	struct cursor *body = &head->body;

	*entry = (struct cfi_entry){ .section = section, .offset = offset };
	if (head->is_common || !read_common(head->common_offset, entry))
		return false;
	entry->start = cfi_read_address(section, body, entry->encoding);
	entry->end = entry->start + read_number(section, body, entry->encoding);
	if (entry->has_augmentation)
		cursor_take(body, cursor_uleb(body));
	entry->own_program = *body;
	return !body->failed;
}

bool cfi_entry_at(const struct cfi_section *section, u64 offset, struct cfi_entry *entry)
{
	struct head head;

	return read_head(section, offset, &head) && read_entry(section, offset, &head, entry);
}

bool cfi_next_entry(const struct cfi_section *section, u64 *offset, struct cfi_entry *entry)
{
	for (struct head head; read_head(section, *offset, &head);) {
		const bool is_sound = read_entry(section, *offset, &head, entry);

		*offset = head.next_offset;
		/* In .debug_frame, what the linker discarded is left at 0. */
		if (is_sound && entry->start < entry->end &&
		    (entry->start || !section->is_debug_frame))
			return true;
	}
	return false;
}
