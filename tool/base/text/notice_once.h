/* For what several stages of a run find out, each by itself. */
#pragma once

#include "base/types.h"

/* As notice(), unless it has said the same before. */
PRINTF_LIKE(1) void notice_once(const char *format, ...);
