/*
 * Errors and notices. A function that can fail takes a struct error last, fills it and returns -1
 * (or NULL). Only the front end prints.
 */
#pragma once

#include "base/types.h"

struct error {
	char message[8192]; /* the cause: lower case, no final stop, may span lines */
	char hint[2048];    /* what to do about it, or empty */
	int code;	    /* an errno, or 0 */
	bool usage;	    /* the command line is wrong */
};

/* Each returns -1, for `return fail(...)`. fail_errno() appends the text of errno. */
PRINTF_LIKE(2) int fail(struct error *err, const char *format, ...);
PRINTF_LIKE(2) int fail_errno(struct error *err, const char *format, ...);
PRINTF_LIKE(2) int fail_usage(struct error *err, const char *format, ...);

/* These add to an error that is already set, and also return -1. ": " follows a prefix. */
PRINTF_LIKE(2) int error_hint(struct error *err, const char *format, ...);
PRINTF_LIKE(2) int error_prefix(struct error *err, const char *format, ...);

/* Prints a warning, and the run continues. Any thread may call it. */
PRINTF_LIKE(1) void notice(const char *format, ...);
void notice_set_printer(void (*print)(const char *text));
