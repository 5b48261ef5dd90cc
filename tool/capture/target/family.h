/* The target's processes and threads, as /proc shows them. */
#pragma once

#include "capture/target/target.h"

/* Sets target->family. The tool and what it has started are nobody's descendants. */
void family_find(struct target *target);

/* Appends the target's processes as they are now. */
void family_list(struct target *target, u32_list *pids);

/* The same without zombies, and without those whose parent is among them. */
void family_list_eldest(struct target *target, u32_list *pids);

/* Sets target->tids, and returns whether a thread has appeared since the last call. */
bool family_list_threads(struct target *target);
