/* Trying a library call in a child process. */
#include "unit.h"

#include <signal.h>

#include "base/trial.h"
#include "base/types.h"

static void raise_signal(void *number)
{
	raise(*(const int *)number);
}

static void a_crash_is_seen_even_if_sigchld_is_ignored(void **state)
{
	void (*const dispositions[])(int) = { SIG_IGN, SIG_DFL };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(dispositions); i++) {
		signal(SIGCHLD, dispositions[i]);
		assert_true(survives(raise_signal, &(int){ 0 }));
		assert_false(survives(raise_signal, &(int){ SIGSEGV }));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_crash_is_seen_even_if_sigchld_is_ignored),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
