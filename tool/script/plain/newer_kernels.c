#include "script/plain/newer_kernels.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "bpftrace-lite/names_abi.h"

#define NO_MEMBER "error: no member named '"

/* No member of the kernel's has this type. It is one byte, so that no struct grows. */
#define ABSENT_TYPE "enum " BTL_PREFIX "absent"
#define ABSENT_DEFINITION ABSENT_TYPE " { " BTL_PREFIX "no_value } __attribute__((packed));\n"

bool newer_kernels_mark_kfuncs(const char *errors, struct mentions *mentions)
{
	/* Releases of clang differ in how they put it. */
	static const char *const complaints[] = { "undeclared identifier '",
						  "undeclared function '",
						  "implicit declaration of function '" };
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(complaints); i++) {
		for (const char *at = errors; (at = strstr(at, complaints[i]));) {
			at += strlen(complaints[i]);
			if (!starts_with(at, "bpf_"))
				continue;
			intern_bytes(&mentions->names, at, strcspn(at, "'"))->value |=
				MENTION_KFUNC;
			found = true;
		}
	}
	return found;
}

/* The new member shares a union with all the others. CO-RE looks through anonymous members. */
static bool add_member(struct out *header, const char *type, const char *member)
{
	AUTO_FREE char *opening = xasprintf("\nstruct %s {\n", type);
	AUTO_FREE char *text = xstrdup(out_text(header));
	AUTO_FREE char *added = xasprintf(ABSENT_TYPE " %s;", member);
	const char *body = strstr(text, opening), *end = body ? strstr(body, "\n}") : NULL;

	/* An attribute such as packed would not reach into the union. */
	if (!end || end[2] != ';' || memmem(body, end - body, added, strlen(added)))
		return false;
	body += strlen(opening) - 1;
	header->size = 0;
	out_printf(header,
		   "%s%.*s union { struct {%.*s };\n#ifndef BPF_NO_PRESERVE_ACCESS_INDEX\n"
		   "%s\n#endif\n };%s",
		   strstr(text, ABSENT_DEFINITION) ? "" : "#pragma once\n" ABSENT_DEFINITION,
		   (int)(body - text), text, (int)(end - body), body, added, end);
	return true;
}

bool newer_kernels_add_members(const char *errors, const struct mentions *mentions,
			       struct out *header)
{
	char type[128], member[128];
	bool found = false;

	/* In a script that never asks what the kernel has, it is a typing error. */
	if (!mentions_of(mentions, "__builtin_preserve_field_info") ||
	    mentions_of(mentions, BTL_STRING(BTL_USES_HEADER_CONSTANT)))
		return false;
	for (const char *at = errors; (at = strstr(at, NO_MEMBER)); at++)
		if (sscanf(at, NO_MEMBER "%127[^']' in 'struct %127[^']", member, type) == 2)
			found |= add_member(header, type, member);
	return found;
}
