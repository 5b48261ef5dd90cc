/* Where the running kernel keeps what stack_copy.h reads of a task. */
#pragma once

#include <linux/types.h>

#include <bpftrace-lite/stack_copy_abi.h>

#include "base/error.h"

int kernel_fields_locate(u32 offsets[BTL_KERNEL_FIELDS], struct error *err);
