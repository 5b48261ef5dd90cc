/* MMAP and MMAP2 records: which build of which file each one means. */
#pragma once

#include "base/containers/intern.h"
#include "records/stream/catalog.h"
#include "records/stream/details.h"
#include "records/stream/record.h"
#include "symbols/dso_set.h"
#include "timeline/machine/tasks.h"

struct mapping {
	struct file_identity identity;
	u64 offset;
	bool is_code, is_anonymous;
};

/* What the last PRIVATE_FILE record said about an inode. */
struct learnt_file {
	struct file_key key;
	struct build_id build_id;
	u32 edition; /* how many such records there were */
	u64 time;
	u64 generation; /* of the inode in the first mapping since; 0 if unknown */
	char *path;
};

/* The file of a mapping that is not code. perf's unwinder finds a file's base address by these. */
struct data_file {
	struct refcount refs;
	struct file_key key;
	char path[];
};

/* More than can be mapped in the millisecond by which a PRIVATE_SUBVOLUME record comes early. */
#define SUBVOLUMES_KEPT 1024

struct announced_subvolume {
	struct subvolume_body body;
	u32 pid;
};

struct mapped_files {
	const struct catalog *catalog; /* set this and dsos.sources; the rest starts as zero */
	struct dso_set dsos;

	/* The value of each entry is 1 + an index: in `learnt`, and in the catalog's build ids. */
	struct intern inodes, paths;
	VEC(struct learnt_file) learnt;
	size_t paths_indexed;

	struct announced_subvolume subvolumes[SUBVOLUMES_KEPT]; /* a ring */
	u64 subvolume_count;

	struct dso *inherited_jit; /* the last JIT map that a mapping named by its path */
};

/* Takes a PRIVATE_FILE record. */
void mapped_files_learn(struct mapped_files *files, const struct record *record);

/* Takes a PRIVATE_SUBVOLUME record. */
void mapped_files_expect(struct mapped_files *files, const struct record *record);

/* NULL if no PRIVATE_FILE record has named the inode. */
const struct learnt_file *mapped_files_learnt(const struct mapped_files *files,
					      const struct file_key *key);

/* What the header of a recording says about a path, or NULL. */
const struct file_build_id *mapped_files_listed(struct mapped_files *files, const char *path);

/* From "[nf_nat]" or "/lib/modules/.../nf-nat.ko.xz". The caller frees it. */
char *module_name(const char *path);

/* Whether the kernel gives this name to memory that is not backed by a file. */
bool path_is_anonymous(const char *path);

/* When a file was last mapped, on the records' clock; 0 if the catalog has no wall clock. */
u64 mapping_time(const struct catalog *catalog, const struct file_identity *identity);

struct mapping mapping_read(struct mapped_files *files, const struct record *record);

/* Adds a user mapping to its process. */
void mapping_apply(struct mapped_files *files, struct tasks *tasks, const struct mapping *mapping,
		   u64 time);

/* After the tasks. */
void mapped_files_free(struct mapped_files *files);
