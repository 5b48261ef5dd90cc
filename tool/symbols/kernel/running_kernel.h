/* The symbols of the running kernel and its modules, read from kallsyms when first needed. */
#pragma once

#include "records/stream/catalog.h"

#define KERNEL_DSO "[kernel.kallsyms]"

struct running_kernel;

struct kernel_text {
	u64 start, end;
};

struct kernel_symbol {
	u64 start, end;
	const char *name;
	const char *dso; /* KERNEL_DSO, or a module's name in brackets */
	bool in_module;	 /* so another symbol may take its place */
	u32 generation;	 /* grows each time that kallsyms is read again; set even on failure */
};

enum kernel_reading {
	KERNEL_AS_IT_IS,
	KERNEL_CACHED, /* for a replay, which has records of the code that the kernel generates */
};

struct running_kernel *running_kernel_create(enum kernel_reading reading);
void running_kernel_free(struct running_kernel *kernel);

/* Reads them now, unless that is done, and tells the user if they are hidden. */
void running_kernel_read(struct running_kernel *kernel);

/* If the events will need them, starts reading on another thread, so that no record waits. */
void running_kernel_prefetch(struct running_kernel *kernel, const struct catalog *catalog);

/*
 * Never finds a BPF program, since kallsyms has no lengths. kallsyms is reread when modules change,
 * and a returned name stays valid until the second such rereading.
 */
bool running_kernel_find(struct running_kernel *kernel, u64 address, struct kernel_symbol *found);

/* The address of a symbol that marks the kernel's image, _text or _stext; else 0. */
u64 running_kernel_landmark(struct running_kernel *kernel, const char *name);

/* If addresses are hidden, the text is all zeroes and nothing is visited. */
struct kernel_text running_kernel_text(struct running_kernel *kernel);
void running_kernel_each_bpf(struct running_kernel *kernel,
			     void (*visit)(u64 address, const char *name, void *context),
			     void *context);
