/* libFuzzer's entry points. FUZZ_TARGET names the target, so that one binary serves for all. */
#include <stdlib.h>

#include "targets.h"

#define WINDOW_MAX 64

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t room, unsigned int seed);
size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t room);

static const struct fuzz_target *chosen_target(void)
{
	static const struct fuzz_target *target;

	for (const struct fuzz_target *each = fuzz_targets; !target && each->name; each++)
		if (strcmp(each->name, getenv("FUZZ_TARGET") ?: "") == 0)
			target = each;
	if (!target)
		abort();
	return target;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	chosen_target()->run(cursor_over(data, size));
	return 0;
}

/* Half of libFuzzer's mutations insert or erase bytes. In a window, they leave the rest in place.
 */
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t room, unsigned int seed)
{
	size_t start, length;

	if (!chosen_target()->has_offsets || !size || rand_r(&seed) % 16 == 0)
		return LLVMFuzzerMutate(data, size, room);
	start = rand_r(&seed) % size;
	length = 1 + rand_r(&seed) % MIN(size - start, WINDOW_MAX);
	LLVMFuzzerMutate(data + start, length, length);
	return size;
}
