/* What cannot be loaded into a kernel that lacks the features of Linux 6.1. */
#pragma once

#include "base/error.h"

struct bpf_object;

/* Before loading: refuses an object that would make this kernel WARN, or is sure to fail. */
int old_kernel_check(const struct bpf_object *object, const char *name, struct error *err);

/*
 * After a failed load, whose error is in `err`. On an old kernel the fault may lie in our own
 * programs or header, and then the short refusal replaces the verifier's. Returns -1.
 */
int old_kernel_explain(const char *name, bool has_our_code, struct error *err);
