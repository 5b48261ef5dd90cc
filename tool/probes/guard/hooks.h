/* What is known about the places where programs attach. */
#pragma once

#include "probes/probe.h"

/*
 * Whether each of its sites fires only in the task whose doing it reports. A wake-up, the end of a
 * disk request or the arrival of a packet does not, and nor does a site that we do not know.
 */
bool hooks_fire_in_own_task(const struct probe *probe);

/* Whether all of its sites are entries of execve(). */
bool hooks_enter_exec(const struct probe *probe);

/* Whether any site is a system call's own tracepoint or function, which a 32-bit process bypasses.
 */
bool hooks_are_native_calls(const struct probe *probe);
