/* The runtimes that we know how to make name their code. */
#pragma once

#include "base/types.h"

enum runtime {
	RUNTIME_NONE,
	RUNTIME_NODE,
	RUNTIME_JVM,
	RUNTIME_PYTHON, /* 3.12 or later: an older one has no such option */
	RUNTIME_KINDS
};

/* By the path of a mapped file. */
enum runtime runtime_of_file(const char *path);

/* Of a running JVM. False if it may have got the option in a way that we cannot see. */
bool jvm_omits_frame_pointers(u32 pid);
