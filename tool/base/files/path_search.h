/* Searching the folders of $PATH. */
#pragma once

#include <stdbool.h>

/*
 * The first FOLDER/name that `accept` takes, or NULL; the caller frees it. As in execvp(), an empty
 * entry stands for the current folder, and is offered as the bare name.
 */
char *path_search(const char *name, bool (*accept)(const char *path, void *context), void *context);

/* Whether this is a regular file that we may execute. If not, errno says why. */
bool is_program(const char *path);
