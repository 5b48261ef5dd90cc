/* Testing whether a library call would crash on some input, before making it in this process. */
#pragma once

#include <stdbool.h>

/* Runs `work` in a child process with no output. False if it crashed, hung or could not start. */
bool survives(void (*work)(void *context), void *context);
