/*
 * Writing to a file on another CPU, while the caller makes the next buffer. The kernel takes as
 * long to store text as we take to make it.
 */
#pragma once

#include "base/containers/out.h"

struct write_behind;

/* NULL without a second CPU, or if the thread cannot start: the caller then writes directly. */
struct write_behind *write_behind_create(int fd);

/*
 * Takes the buffer's contents and leaves it empty. Waits if the file is far behind. Both return -1
 * with errno set once a write has failed; nothing is written after that.
 */
int write_behind_add(struct write_behind *writer, struct out *buffer);
int write_behind_wait(struct write_behind *writer);

/* Writes what is left first. */
void write_behind_free(struct write_behind *writer);
