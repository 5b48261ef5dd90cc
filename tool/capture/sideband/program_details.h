/* A loaded BPF program's info and BTF, as records. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/table.h"

struct program_details {
	struct table btf_sent; /* by id: an object's programs share theirs */
	struct out body;       /* of the last PRIVATE_BPF_PROGRAM */
};

/* Appends the records, at `time`, and returns whether the kernel described the program. */
bool program_details_add(struct program_details *details, int program_fd, u64 time,
			 struct out *records);
void program_details_free(struct program_details *details);
