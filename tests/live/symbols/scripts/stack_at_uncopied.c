/* An object as clang alone builds it, without the code that copies stacks. */
#undef BTL_WHOLE_STACKS
#include <bpftrace-lite.h>

EVENT(hit, { u8 unused; });

SEC("?entry")
int enter(void *ctx)
{
	emit(hit);
	return 0;
}
