/* stack_at.c as clang alone builds it, without the code that copies stacks. */
#undef BTL_WHOLE_STACKS
#include "stack_at.c"
