/* The COMMAND that a run starts: forked early, and held before its exec until all is attached. */
#pragma once

#include "base/error.h"

struct child {
	int pid; /* 0 for none */
	int pidfd;
	int channel; /* releases the child, and returns the errno of a failed exec */
	char *path;
	bool reaped;
	int status; /* as a shell reports it */
};

/* Searches PATH as execvp() would, so that a missing command fails before anything is loaded. */
char *child_find_program(const char *name, struct error *err);

int child_fork(struct child *child, char *const *command, bool to_stderr, struct error *err);

/* Returns once it has called exec. */
int child_release(struct child *child, struct error *err);

/* Whether it has ended; if so child->status is set. */
bool child_ended(struct child *child);

/* Ends it if it still runs: SIGTERM, and SIGKILL if that is ignored. */
void child_close(struct child *child);
