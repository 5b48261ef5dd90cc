/* Files built into the binary. */
#pragma once

#include "base/types.h"

/* Defines name[] and name_end[], with a NUL at name_end. `path` is relative to the tree's top. */
#define EMBED(name, path)                                                                   \
	__asm__(".pushsection .rodata\n.balign 8\n" #name ":\n.incbin \"" path "\"\n" #name \
		"_end:\n.byte 0\n.popsection");                                             \
	extern const char name[] __attribute__((visibility("hidden"))), /* NOLINT */        \
		name##_end[] __attribute__((visibility("hidden")))

/* The compiled form of progs/NAME.bpf.c. */
#define EMBED_PROG(name) EMBED(name##_prog, BUILD_DIR "/progs/" #name ".bpf.o")
#define EMBEDDED_SIZE(name) ((size_t)((uintptr_t)name##_end - (uintptr_t)(name)))
