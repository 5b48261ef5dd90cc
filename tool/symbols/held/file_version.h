/* What tells the contents that a process mapped from others that its inode had before or since. */
#pragma once

#include <string.h>

#include "symbols/elf/build_id.h"
#include "symbols/elf/mapped_file.h"

struct file_version {
	struct file_key key;
	struct build_id build_id;
	u64 learnt_at; /* the time of its PRIVATE_FILE record; counts only without a build id */
};

static inline bool file_version_equal(const struct file_version *a, const struct file_version *b)
{
	return !memcmp(&a->key, &b->key, sizeof(a->key)) &&
	       build_id_equal(&a->build_id, &b->build_id) &&
	       (a->build_id.size || a->learnt_at == b->learnt_at);
}
