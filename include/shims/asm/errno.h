/* The same on x86 and arm64. usdt.bpf.h needs it, also when compiling for the other one. */
#pragma once

#include <asm-generic/errno.h>
