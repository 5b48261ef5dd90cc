/* Where the running kernel keeps what stack_copy.h reads of a task. */
#pragma once

#include "base/error.h"
#include "capture/stacks/copier.h"

int kernel_fields_locate(u32 offsets[BTL_KERNEL_FIELDS], struct error *err);
