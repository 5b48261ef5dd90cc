/*
 * A cache of the starts of lines. A thread's consecutive samples mostly have the same event, CPU,
 * name and second, so that text is printed once and then copied.
 */
#pragma once

#include "base/text/digits.h"
#include "views/output.h"

#define PREFIX_SLOTS 2048 /* so that a thread on each of 256 CPUs seldom meets another */
#define PREFIX_SIZE 192

struct prefix {
	const struct event *event;
	u64 second_start; /* in nanoseconds */
	u32 pid, tid, cpu;
	u32 epoch; /* in which `comm` was last seen to be right */
	u32 size;
	char comm[COMM_SIZE];
	char text[PREFIX_SIZE];
};

/* All zeroes is an empty one. */
struct prefixes {
	struct prefix slots[PREFIX_SLOTS];
};

static inline struct prefix *prefix_slot(struct prefixes *prefixes, const struct record *sample)
{
	return &prefixes->slots[(sample->tid + sample->event->index * 37) % PREFIX_SLOTS];
}

/* The sample's prefix, or NULL if it is not kept. */
static inline const struct prefix *prefixes_find(struct prefixes *prefixes,
						 const struct moment *moment)
{
	const struct record *sample = moment->record;
	struct prefix *prefix = prefix_slot(prefixes, sample);

	if (unlikely(prefix->event != sample->event || prefix->tid != sample->tid ||
		     prefix->pid != sample->pid || prefix->cpu != sample->cpu ||
		     sample->time - prefix->second_start >= NS_PER_SECOND))
		return NULL;
	if (unlikely(prefix->epoch != moment->epoch || !moment->epoch)) {
		if (!moment->comm || strcmp(prefix->comm, moment->comm) != 0)
			return NULL;
		prefix->epoch = moment->epoch;
	}
	return prefix;
}

/* Needs PREFIX_SIZE bytes of room: a memcpy() of a fixed size compiles to a few stores. */
static inline char *put_kept_prefix(char *at, const struct prefix *prefix)
{
	memcpy(at, prefix->text, PREFIX_SIZE / 4);
	if (prefix->size > PREFIX_SIZE / 4)
		memcpy(at, prefix->text, PREFIX_SIZE);
	return at + prefix->size;
}

static inline void out_kept_prefix(struct out *out, const struct prefix *prefix)
{
	out_advance(out, put_kept_prefix(out_reserve(out, PREFIX_SIZE), prefix));
}

/* Keeps what was appended since out->size was `start`. */
static inline void prefixes_keep(struct prefixes *prefixes, const struct out *out, size_t start,
				 const struct moment *moment)
{
	const struct record *sample = moment->record;
	struct prefix *prefix = prefix_slot(prefixes, sample);

	if (!moment->comm || strlen(moment->comm) >= COMM_SIZE || out->size - start > PREFIX_SIZE)
		return;
	prefix->event = sample->event;
	prefix->second_start = sample->time - sample->time % NS_PER_SECOND;
	prefix->epoch = moment->epoch;
	prefix->pid = sample->pid;
	prefix->tid = sample->tid;
	prefix->cpu = sample->cpu;
	prefix->size = out->size - start;
	memcpy(prefix->comm, moment->comm, strlen(moment->comm) + 1);
	memcpy(prefix->text, out->data + start, prefix->size);
}
