/*
 * The start of a line changes little from one record to the next of the same thread: the same
 * event, CPU and name, and mostly the same second. This keeps it ready.
 */
#pragma once

#include "views/output.h"

#define PREFIX_SLOTS 256
#define PREFIX_SIZE 192

struct prefix {
	const struct event *event;
	u64 second;
	u32 pid, tid, cpu;
	u32 size;
	char comm[COMM_SIZE];
	char text[PREFIX_SIZE];
};

/* All zeroes is an empty one. */
struct prefixes {
	struct prefix slots[PREFIX_SLOTS];
};

static inline void put_nanoseconds(struct out *out, u32 ns)
{
	out_char(out, (char)('0' + ns / 100000000));
	out_digits(out, ns % 100000000, 8);
}

static inline struct prefix *prefix_slot(struct prefixes *prefixes, const struct record *sample)
{
	return &prefixes->slots[(sample->tid + sample->event->index * 37) % PREFIX_SLOTS];
}

/* Appends the sample's prefix, if it is kept. */
static inline bool prefixes_recall(struct prefixes *prefixes, struct out *out,
				   const struct moment *moment)
{
	const struct record *sample = moment->record;
	const struct prefix *prefix = prefix_slot(prefixes, sample);
	char *at;

	if (unlikely(prefix->event != sample->event || prefix->tid != sample->tid ||
		     prefix->pid != sample->pid || prefix->cpu != sample->cpu ||
		     prefix->second != sample->time / NS_PER_SECOND || !moment->comm ||
		     strcmp(prefix->comm, moment->comm) != 0))
		return false;
	/* A fixed size becomes a few stores. */
	at = out_reserve(out, PREFIX_SIZE);
	memcpy(at, prefix->text, PREFIX_SIZE / 3);
	if (prefix->size > PREFIX_SIZE / 3)
		memcpy(at, prefix->text, PREFIX_SIZE);
	out->size += prefix->size;
	return true;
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
	prefix->second = sample->time / NS_PER_SECOND;
	prefix->pid = sample->pid;
	prefix->tid = sample->tid;
	prefix->cpu = sample->cpu;
	prefix->size = out->size - start;
	memcpy(prefix->comm, moment->comm, strlen(moment->comm) + 1);
	memcpy(prefix->text, out->data + start, prefix->size);
}
