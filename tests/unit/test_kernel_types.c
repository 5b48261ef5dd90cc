/* Questions that excerpts of the running kernel's BTF answer, under whichever libbpf is linked. */
#include "unit.h"

#include <bpf/btf.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernel/btf.h"

static void functions_typedefs_and_members_are_found(void **state)
{
	const struct btf_type *pid;

	(void)state;
	if (access(KERNEL_BTF_PATH, R_OK)) {
		print_message("this kernel has no BTF\n");
		skip();
	}
	setenv("BPFTRACE_LITE_CACHE", "", 1);
	assert_true(kernel_defines_function("schedule"));
	assert_false(kernel_defines_function("no_such_function"));
	pid = kernel_resolve_typedef("pid_t");
	assert_true(pid && btf_is_int(pid) && pid->size == sizeof(pid_t));
	assert_int_equal(kernel_member_offset("list_head", "prev"), sizeof(void *));
	kernel_btf_forget();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_typedefs_and_members_are_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
