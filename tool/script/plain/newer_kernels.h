/*
 * A plain script is often written against the vmlinux.h of a newer kernel. What it uses from there
 * and the generated one lacks shows in clang's errors, and is supplied for a second try.
 */
#pragma once

#include "base/containers/out.h"
#include "script/compile/mentions.h"

/* Marks the names that may be kfuncs with MENTION_KFUNC. Returns whether there are any. */
bool newer_kernels_mark_kfuncs(const char *errors, struct mentions *mentions);

/*
 * Gives the structs in `header` the members that they were found to lack, in a form that CO-RE
 * never resolves: code that reads one loads only if it is dead. Returns whether there are any.
 */
bool newer_kernels_add_members(const char *errors, const struct mentions *mentions,
			       struct out *header);
