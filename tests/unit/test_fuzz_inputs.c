/* Replays the fuzzers' seeds, and the inputs that once found a fault, under the sanitizers. */
#include "unit.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"

#include "../fuzz/targets.h"

#define HANG_SECONDS 60

static void inputs_neither_crash_nor_hang(void **state)
{
	const struct fuzz_target *target = *state;
	AUTO_FREE char *pattern = xasprintf("tests/fuzz/inputs/%s/*", target->name);
	glob_t found;

	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO(out_free) struct out input = {};
		AUTO_FREE void *exact = NULL;

		print_message("%s\n", found.gl_pathv[i]);
		assert_int_equal(read_file(AT_FDCWD, found.gl_pathv[i], 1 << 20, &input), 0);
		exact = xmemdup(input.data, input.size);
		alarm(HANG_SECONDS);
		target->run(cursor_over(exact, input.size));
	}
	globfree(&found);
}

int main(void)
{
	int failures = 0;

	for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
		const struct CMUnitTest tests[] = {
			{ .name = target->name,
			  .test_func = inputs_neither_crash_nor_hang,
			  .initial_state = (void *)target },
		};

		failures += cmocka_run_group_tests(tests, NULL, NULL);
	}
	return failures;
}
