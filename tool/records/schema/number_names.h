/*
 * Integers that are shown by name. Such a field becomes an enum, so a recording carries the names
 * of the machine that made it.
 */
#pragma once

#include "records/values/field.h"

/* Both leave a field alone unless it is an integer of up to 8 bytes. */
void field_name_syscalls(struct field *field);
void field_name_signals(struct field *field);
