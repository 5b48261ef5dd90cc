/* MMAP and MMAP2 records: which build of which file each one means. */
#pragma once

#include "base/containers/intern.h"
#include "records/stream/catalog.h"
#include "records/stream/record.h"
#include "symbols/dso_set.h"
#include "timeline/machine/tasks.h"

struct mapping {
	struct file_identity identity;
	u64 offset;
	bool is_code, is_anonymous;
};

struct mapped_files {
	const struct catalog *catalog; /* set this and dsos.sources; the rest starts as zero */
	struct dso_set dsos;

	/* The value of each entry is 1 + an index: in `learnt`, and in the catalog's build ids. */
	struct intern inodes, paths;
	VEC(struct learnt_file) learnt;
	size_t paths_indexed;
};

/* Takes a PRIVATE_FILE record. */
void mapped_files_learn(struct mapped_files *files, const struct record *record);

/* What the header of a recording says about a path, or NULL. */
const struct file_build_id *mapped_files_listed(struct mapped_files *files, const char *path);

/* From "[nf_nat]" or "/lib/modules/.../nf-nat.ko.xz". The caller frees it. */
char *module_name(const char *path);

struct mapping mapping_read(struct mapped_files *files, const struct record *record);

/* Adds a user mapping to its process. */
void mapping_apply(struct mapped_files *files, struct tasks *tasks, const struct mapping *mapping,
		   u64 time);

/* After the tasks. */
void mapped_files_free(struct mapped_files *files);
