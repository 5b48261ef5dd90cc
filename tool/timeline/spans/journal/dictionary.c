#include "timeline/spans/journal/dictionary.h"

#include "base/alloc.h"
#include "symbols/dso.h"

/* What an entry of a set costs beside its bytes: its head, its slots and malloc's share. */
#define ENTRY_OVERHEAD 96

static struct interned *add(struct dictionary *dictionary, struct intern *set, const void *data,
			    size_t size)
{
	const size_t count = set->entries.count;
	struct interned *entry = intern_bytes(set, data, size);

	if (set->entries.count > count)
		dictionary->size += ENTRY_OVERHEAD + size;
	return entry;
}

static const char *add_name(struct dictionary *dictionary, const char *name)
{
	return name ? add(dictionary, &dictionary->names, name, strlen(name))->bytes : NULL;
}

/* The serial is no part of the key, since processes that share code give it different ones. */
static u32 add_frame(struct dictionary *dictionary, const struct frame *frame)
{
	const size_t count = dictionary->frames.entries.count;
	struct interned *entry;
	struct frame key;

	memset(&key, 0, sizeof(key));
	key.address = frame->address;
	key.symbol = add_name(dictionary, frame->symbol);
	key.offset = frame->offset;
	key.dso = add_name(dictionary, frame->dso);
	key.kind = frame->kind;
	key.inlined = frame->inlined;
	key.after_call = frame->after_call;
	key.file = frame->file;
	key.file_offset = frame->file_offset;
	key.call_site = frame->call_site;
	entry = add(dictionary, &dictionary->frames, &key, sizeof(key));
	entry->value = frame->serial;
	if (frame->file && dictionary->frames.entries.count > count)
		refcount_get(&frame->file->refs);
	return entry->index;
}

static u32 number_of(struct dictionary *dictionary, const struct frame *frame)
{
	struct numbered_frame *known = &dictionary->known[frame_slot(frame, KNOWN_FRAME_BITS)];
	const u32 variant = frame->after_call | !frame->file << 1 | !frame->call_site << 2;

	if (!frame->serial || known->serial != frame->serial || known->variant != variant)
		*known = (struct numbered_frame){ frame->serial, add_frame(dictionary, frame),
						  variant };
	return known->index;
}

struct dictionary *dictionary_create(void)
{
	struct dictionary *dictionary = NEW(struct dictionary);

	add(dictionary, &dictionary->stacks, "", 0);
	return dictionary;
}

u32 dictionary_add_stack(struct dictionary *dictionary, struct stack stack)
{
	struct out *key = &dictionary->key;

	if (!stack.depth)
		return 0;
	key->size = 0;
	for (u32 i = 0; i < stack.depth; i++) {
		const u32 number = number_of(dictionary, &stack.frames[i]);

		out_object(key, number);
	}
	return add(dictionary, &dictionary->stacks, key->data, key->size)->index;
}

u32 dictionary_add_source(struct dictionary *dictionary, const struct journal_source *source,
			  const void *body)
{
	struct out *key = &dictionary->key;

	key->size = 0;
	out_object(key, *source);
	out_bytes(key, body, source->body_size);
	return add(dictionary, &dictionary->sources, key->data, key->size)->index;
}

struct stack dictionary_stack(struct dictionary *dictionary, u32 index)
{
	const struct interned *stack = dictionary->stacks.entries.items[index];
	const u32 *numbers = (const void *)stack->bytes;

	dictionary->unpacked.count = 0;
	for (u32 i = 0; i < stack->size / sizeof(*numbers); i++) {
		const struct interned *frame = dictionary->frames.entries.items[numbers[i]];

		vec_push(&dictionary->unpacked, *(const struct frame *)frame->bytes);
		vec_last(&dictionary->unpacked)->serial = frame->value;
	}
	return (struct stack){ dictionary->unpacked.items, dictionary->unpacked.count };
}

const struct journal_source *dictionary_source(const struct dictionary *dictionary, u32 index)
{
	return (const void *)dictionary->sources.entries.items[index]->bytes;
}

/* In these two, an entry's value is its new number plus one. */
u32 dictionary_move_stack(struct dictionary *to, struct dictionary *from, u32 index)
{
	struct interned *entry = from->stacks.entries.items[index];

	if (!entry->value)
		entry->value = 1 + dictionary_add_stack(to, dictionary_stack(from, index));
	return entry->value - 1;
}

u32 dictionary_move_source(struct dictionary *to, struct dictionary *from, u32 index)
{
	struct interned *entry = from->sources.entries.items[index];

	if (!entry->value)
		entry->value = 1 + add(to, &to->sources, entry->bytes, entry->size)->index;
	return entry->value - 1;
}

void dictionary_free(struct dictionary *dictionary)
{
	vec_for_each(entry, &dictionary->frames.entries) {
		const struct frame *frame = (const void *)(*entry)->bytes;

		if (frame->file)
			refcount_put(&frame->file->refs);
	}
	intern_free(&dictionary->names);
	intern_free(&dictionary->frames);
	intern_free(&dictionary->stacks);
	intern_free(&dictionary->sources);
	out_free(&dictionary->key);
	vec_free(&dictionary->unpacked);
}
