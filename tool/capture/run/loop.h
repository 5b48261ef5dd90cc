/* The loop that drains the rings, and the orderly end of a run. */
#pragma once

#include "capture/state.h"

/* Lets the command go, and has `sink` fed until the run ends. */
int loop_run(struct capture *capture, struct record_sink *sink, struct error *err);
