#include "timeline/spans/path/functions.h"

const char *functions_name(struct functions *functions, const char *name)
{
	return name ? intern_string(&functions->names, name) : NULL;
}

const struct interned *functions_stack(struct functions *functions, struct stack stack)
{
	struct frame *frames;

	/* The padding is part of the key. */
	functions->key.size = 0;
	out_repeat(&functions->key, 0, stack.depth * sizeof(*frames));
	frames = (struct frame *)functions->key.data;
	for (u32 i = 0; i < stack.depth; i++) {
		const struct frame *frame = &stack.frames[i];

		frames[i].address = frame->symbol ? frame->address - frame->offset : 0;
		frames[i].symbol = functions_name(functions, frame->symbol);
		frames[i].dso = functions_name(functions, frame->dso);
		frames[i].kind = frame->kind;
	}
	return intern_bytes(&functions->stacks, stack.depth ? (const void *)frames : "",
			    functions->key.size);
}

void functions_free(struct functions *functions)
{
	intern_free(&functions->names);
	intern_free(&functions->stacks);
	out_free(&functions->key);
}
