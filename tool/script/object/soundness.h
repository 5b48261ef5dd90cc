/* Refusing a damaged object, which libbpf would trust and crash on. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

/* Call it before any thread is started: it forks. `name` is for messages. */
int object_check_soundness(const struct out *image, const char *name, struct error *err);
