/* The calls of a script that send, as include/bpftrace-lite/output_call.h has each describe itself. */
#pragma once

#include "base/containers/vec.h"

struct bpf_object;
struct btf;
struct btf_type;

/* A struct among the object's read-only data, or a member of one. */
struct note {
	const struct btf *btf;
	u32 type;
	u8 *value; /* NULL for a member that is absent */
	u32 size;
};

typedef VEC(struct note) note_list;

void sites_list(const struct bpf_object *object, note_list *sites);

struct note note_member(const struct note *note, const char *name);

/* These give NULL or 0 if the member is absent or of another kind. */
const char *note_text(const struct note *note, const char *name);
u32 note_number(const struct note *note, const char *name);
u32 note_element_type(const struct note *note, const char *name);

const char *site_file(const struct note *site);

/* A type without its typedefs and qualifiers, or NULL. */
const struct btf_type *bare_type(const struct btf *btf, u32 id);
