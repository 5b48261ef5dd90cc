/* Trying a library call in a child process. */
#include "unit.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/trial.h"
#include "base/types.h"

#define NOBODY 65534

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

/* The limit on processes does not hold for root, so the child that tries gives root up. */
static void what_could_not_be_tried_is_not_safe(void **state)
{
	const pid_t pid = fork();
	int status;

	(void)state;
	if (!pid) {
		if ((!geteuid() && setuid(NOBODY)) || setrlimit(RLIMIT_NPROC, &(struct rlimit){}))
			_exit(2);
		_exit(survives(raise_signal, &(int){ 0 }));
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_crash_is_seen_even_if_sigchld_is_ignored),
		cmocka_unit_test(what_could_not_be_tried_is_not_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
