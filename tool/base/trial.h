/* Trying out a library on input that may crash it. */
#pragma once

#include <stdbool.h>

/* Runs `work` in a silent child process. False if that crashed or hung; true if none could start.
 */
bool survives(void (*work)(void *context), void *context);
