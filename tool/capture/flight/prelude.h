/*
 * What the records that have left the buffer have left behind: tasks, mappings, BPF programs,
 * kernel names, sleeping threads and uncountable losses. A dump opens with it.
 */
#pragma once

#include "base/containers/out.h"
#include "records/stream/catalog.h"

struct prelude;

/* The catalog must outlive it. */
struct prelude *prelude_create(const struct catalog *catalog);

/* Takes a chunk's records, or those of prelude_write(). `end` is the time that they reach. */
void prelude_apply(struct prelude *prelude, const void *records, size_t size, u64 end);

/* Appends the state as records. */
void prelude_write(struct prelude *prelude, struct out *records);

void prelude_free(struct prelude *prelude);
