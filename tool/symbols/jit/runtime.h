/* The runtimes that we know how to make name their code. */
#pragma once

enum runtime {
	RUNTIME_NONE,
	RUNTIME_NODE,
	RUNTIME_JVM,
	RUNTIME_PYTHON, /* 3.12 or later: an older one has no such option */
	RUNTIME_KINDS
};

/* By the path of a mapped file. */
enum runtime runtime_of_file(const char *path);
