/* What the dynamic loader looks at in a file, as it searches for libraries. */
#pragma once

#include <stdbool.h>

bool is_native_elf(int fd);

/* An entry of the dynamic section such as DT_RUNPATH, or NULL. The caller frees it. */
char *elf_dynamic_string(int fd, int tag);
