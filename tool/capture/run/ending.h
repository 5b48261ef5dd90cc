/*
 * The end of a run, by a signal or its duration. The signal handler itself stops the scripts,
 * so they stop at that instant.
 */
#pragma once

#include "base/types.h"

struct btl_control;

/* Takes over SIGINT, SIGTERM, SIGHUP and SIGALRM. `control` may be NULL. */
void ending_arm(struct btl_control *control);

/* Returns a descriptor that becomes readable at the end. */
int ending_descriptor(void);

void ending_after(u64 duration_ns);
void ending_now(void);

bool ending_has_come(void);
u64 ending_time(void); /* once it has */
bool ending_was_interrupt(void);

/* Call this before the control block goes away. */
void ending_disarm(void);
