/* The folded view, and its way to write a stack. */
#pragma once

#include "views/profile/profile.h"

/* Its levels, with semicolons between them and a space after. */
void out_folded_path(struct out *out, struct path path);
