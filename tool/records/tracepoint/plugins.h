/* libtraceevent's plugins, which print some tracepoints in their own way. */
#pragma once

#include <event-parse.h>

/*
 * Loads those installed beside the library, if only root can write them. tep_load_plugins() would
 * also run whatever it finds through $HOME and the environment.
 */
void trace_plugins_load(struct tep_handle *tep);
