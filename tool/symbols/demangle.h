/* C++ and Rust names as perf shows them: without parameters, and without Rust's hash. */
#pragma once

/* NULL if the name is not mangled. The caller frees it. */
char *demangle(const char *name);

/* The same, but overloaded C++ functions are told apart. */
char *demangle_with_parameters(const char *name);
