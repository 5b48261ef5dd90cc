#include "timeline/spans/subject.h"

#include "base/alloc.h"

struct subject *subject_create(u32 tid, u64 time)
{
	struct subject *subject = NEW(struct subject);

	subject->pid = NO_TASK;
	subject->tid = tid;
	subject->cpu = NO_CPU;
	subject->state = THREAD_UNSEEN;
	subject->since = time;
	return subject;
}

void subject_free(void *pointer)
{
	struct subject *subject = pointer;

	vec_free(&subject->open);
	vec_free(&subject->frames);
	out_free(&subject->frame_names);
	free(subject);
}

void subject_open(struct subject *subject, struct span *span)
{
	span->open_index = subject->open.count;
	memcpy(span->spent, subject->spent, sizeof(span->spent));
	vec_push(&subject->open, span);
}

void subject_close(struct subject *subject, struct span *span)
{
	struct span *last = subject->open.items[--subject->open.count];

	last->open_index = span->open_index;
	subject->open.items[last->open_index] = last;
}

void subject_identify(struct subject *subject, const struct moment *moment)
{
	const char *comm = moment->comm ? moment->comm : "";
	const size_t size = strnlen(comm, sizeof(subject->comm) - 1);

	subject->pid = moment->record->pid;
	subject->cpu = moment->record->cpu;
	memcpy(subject->comm, comm, size);
	subject->comm[size] = '\0';
}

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

void subject_keep_stack(struct subject *subject, struct stack stack)
{
	struct out *names = &subject->frame_names;
	size_t size = 0;

	/* Reserve first, so that the copied names do not move. */
	for (u32 i = 0; i < stack.depth; i++)
		size += name_size(stack.frames[i].symbol) + name_size(stack.frames[i].dso);
	names->size = 0;
	out_reserve(names, size);
	subject->frames.count = 0;
	for (u32 i = 0; i < stack.depth; i++) {
		struct frame frame = stack.frames[i];

		frame.symbol = copy_name(names, frame.symbol);
		frame.dso = copy_name(names, frame.dso);
		vec_push(&subject->frames, frame);
	}
}
