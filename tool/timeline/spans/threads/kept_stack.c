#include "timeline/spans/threads/kept_stack.h"

static size_t name_size(const char *name)
{
	return name ? strlen(name) + 1 : 0;
}

static const char *copy_name(struct out *names, const char *name)
{
	const char *copy = names->data + names->size;

	out_bytes(names, name, name_size(name));
	return name ? copy : NULL;
}

void kept_stack_set(struct kept_stack *kept, struct stack stack)
{
	size_t size = 0;

	/* Reserve first, so that the copied names do not move. */
	for (u32 i = 0; i < stack.depth; i++)
		size += name_size(stack.frames[i].symbol) + name_size(stack.frames[i].dso);
	kept->names.size = 0;
	out_reserve(&kept->names, size);
	kept->frames.count = 0;
	for (u32 i = 0; i < stack.depth; i++) {
		struct frame frame = stack.frames[i];

		frame.symbol = copy_name(&kept->names, frame.symbol);
		frame.dso = copy_name(&kept->names, frame.dso);
		frame.file = NULL;
		frame.call_site = NULL;
		vec_push(&kept->frames, frame);
	}
}

void kept_stack_free(struct kept_stack *kept)
{
	vec_free(&kept->frames);
	out_free(&kept->names);
}
