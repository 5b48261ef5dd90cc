/* The running kernel's lists of symbols and of modules. Any thread may read them. */
#pragma once

#include "base/types.h"

struct kallsyms_entry {
	u64 address; /* 0 if addresses are hidden */
	char type;
	const char *name;
	const char *module; /* "[ext4]" or "[bpf]", with the brackets; NULL for the kernel itself */
};

typedef bool kallsyms_visitor(const struct kallsyms_entry *entry, void *context);

/*
 * Visits each line of /proc/kallsyms until `visit` returns false. The kernel takes tens of
 * milliseconds to print them all. Returns -1 with errno set on failure.
 */
int kallsyms_each(kallsyms_visitor *visit, void *context);
int kallsyms_each_in(int fd, kallsyms_visitor *visit, void *context);

struct kernel_module {
	const char *name; /* without brackets */
	u64 address, size;
};

void kernel_each_module(void (*visit)(const struct kernel_module *module, void *context),
			void *context);
