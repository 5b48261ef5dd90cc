/* A few types of a large BTF, with all that their layouts depend on. */
#pragma once

#include "base/containers/intern.h"
#include "base/containers/out.h"

struct btf;

/* Asks for the types that CO-RE takes for candidates of this one: it ignores a ___flavor. */
void excerpt_want(struct intern *wanted, u32 kind, const char *name);

/*
 * Appends raw BTF that has the wanted types, in which every pointer is a void * and a function has
 * only its name. False if `whole` lacks one.
 */
bool excerpt_make(const struct btf *whole, const struct intern *wanted, struct out *raw);
