/* Which programs can send through the calls that take no context. */
#pragma once

#include "base/containers/out.h"

/*
 * Whether a program of this compiled object makes such a call and cannot send: it is sleepable,
 * and so barred from perf's rings, or libbpf loads it without our patches.
 */
bool senders_include_unable(const struct out *image);
