/* SIGUSR1, which asks for the aggregates. It interrupts the main thread's wait. */
#pragma once

#include <stdbool.h>

void print_request_arm(void);

/* Whether one has come since the last call. */
bool print_request_take(void);
