#include "timeline/spans/threads/subject.h"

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

void subject_free(struct subject *subject, struct journals *journals)
{
	vec_free(&subject->open);
	if (subject->partner)
		subject->partner->partner = NULL;
	kept_stack_free(&subject->left_at);
	kept_stack_free(&subject->waker_stack);
	vec_for_each(wait, &subject->held_waits)
		kept_stack_free(&wait->stack);
	vec_free(&subject->held_waits);
	span_notes_free(&subject->notes);
	journal_free(journals, subject->journal);
	free(subject);
}

void subject_open(struct subject *subject, struct span *span)
{
	span->subject = subject;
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

	subject->has_records = true;
	subject->pid = moment->record->pid;
	subject->cpu = moment->record->cpu;
	memset(subject->comm, 0, sizeof(subject->comm));
	memcpy(subject->comm, comm, size);
}
