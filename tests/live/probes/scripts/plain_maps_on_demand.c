/* The same with a map that is not preallocated, at which kernels before 6.1 WARN. */
#define MAP_FLAGS BPF_F_NO_PREALLOC
#include "plain_maps.c" /* NOLINT(bugprone-suspicious-include) */
