/* The files that a stream's processes map, each kept once. */
#pragma once

#include "symbols/dso.h"

/* How many dsos stay loaded while no process maps them, for the next short-lived one. */
#define IDLE_DSOS_MAX 256

struct dso_set {
	struct file_sources sources; /* set this; the rest starts as zero */
	struct table by_hash;
	struct dso *oldest_idle, *newest_idle;
	size_t idle_count;
};

/* The caller becomes an owner of the result. */
struct dso *dso_set_file(struct dso_set *set, const struct file_identity *identity);
struct dso *dso_set_new_jit(struct dso_set *set, u32 pid);

/* Every dso must have lost its owners. */
void dso_set_free(struct dso_set *set);
