/* libFuzzer's entry point. FUZZ_TARGET names the target, so that one binary serves for all. */
#include <stdlib.h>

#include "targets.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const struct fuzz_target *target;

	for (const struct fuzz_target *each = fuzz_targets; !target && each->name; each++)
		if (strcmp(each->name, getenv("FUZZ_TARGET") ?: "") == 0)
			target = each;
	if (!target)
		abort();
	target->run(cursor_over(data, size));
	return 0;
}
