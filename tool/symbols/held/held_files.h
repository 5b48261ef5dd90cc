/*
 * A live run names frames after their file has been deleted or its container has ended. But an open
 * file keeps its disk space in use and its mount busy. So a mapped file is held open only while
 * that harms nobody; then a thread swaps it for an extract in memory. Any thread may call these.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "symbols/held/file_version.h"

/* Or a quarter of the limit on open files. Past it, the file mapped longest ago is closed. */
#define HELD_FILES_MAX 1024

int held_files_start(bool with_dwarf, struct error *err);

/*
 * Takes `fd`, which had `status` when its version was learnt. Never waits for the thread's work.
 * `is_old` if the mapping is from before the run.
 */
void held_files_add(int fd, const struct stat *status, const struct file_version *version,
		    const struct mapped_file *mapped, bool is_old);

/* For a mapping from before the run that gets no PRIVATE_FILE record: the thread opens the file. */
void held_files_add_unopened(const struct mapped_file *mapped);

/* A new descriptor of the inode if it is held open, whatever it contains by now; else -1. */
int held_files_open_inode(const struct file_key *key);

/* The file if it is held and unchanged, else its extract, else -1. */
int held_files_open(const struct file_version *version);

/* Whether a file has been let go for lack of room. */
bool held_files_overflowed(void);

/* Ends the thread and frees everything. With `save`, a later reader gets what has vanished. */
void held_files_stop(bool save);
