/* The names of bpftrace's and bcc's tools, and what does their job here. */
#pragma once

#include "base/error.h"

/* If `name` is one of them, or nearly, adds the command to the error's hint and returns true. */
bool familiar_hint(const char *name, struct error *err);
