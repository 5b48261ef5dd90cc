/*
 * Integers that are shown by name. Such a field becomes an enum, so a recording carries the names
 * of the machine that made it.
 */
#pragma once

#include "records/values/field.h"

struct syscall_name {
	const char *name;
	u32 number;
};

/* This machine's system calls, by an index from 0. False past the last. */
bool syscall_at(size_t index, struct syscall_name *call);

/* These leave a field alone unless it is an integer of up to 8 bytes. */
void field_name_syscalls(struct field *field);
void field_name_signals(struct field *field);
void field_await_probes(struct field *field);
