/* The loop that drains the rings, and the orderly end of a run. */
#pragma once

#include "capture/state.h"

/* Lets the command exec, and drains the rings until the run ends. Another thread feeds `sink`. */
int loop_run(struct capture *capture, struct record_sink *sink, struct error *err);
