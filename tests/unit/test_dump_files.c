/* A dump's file, on file systems with and without O_TMPFILE. */
#undef _FORTIFY_SOURCE /* it makes openat() inline */
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "capture/flight/files.h"

static bool has_tmpfile;

/* In place of the C library's. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved */
int openat(int folder, const char *name, int flags, ...)
{
	const bool is_tmpfile = (flags & O_TMPFILE) == O_TMPFILE;
	mode_t mode = 0;
	va_list rest;

	va_start(rest, flags);
	if (is_tmpfile || flags & O_CREAT)
		mode = va_arg(rest, mode_t);
	va_end(rest);
	if (is_tmpfile && !has_tmpfile) {
		errno = EOPNOTSUPP;
		return -1;
	}
	return syscall(SYS_openat, folder, name, flags, mode);
}

static size_t count_matches(const char *folder, const char *pattern)
{
	AUTO_FREE char *whole = xasprintf("%s/%s", folder, pattern);
	AUTO(globfree) glob_t found = {};

	glob(whole, 0, NULL, &found);
	return found.gl_pathc;
}

/* Begun within a hundredth of a second, as these mostly are, they want the same name. */
static void write_three(bool with_tmpfile)
{
	char folder[] = "/tmp/dumps.XXXXXX";
	AUTO_FREE char *stem = xasprintf("%s/stall", mkdtemp(folder));
	struct dump_files files = { stem, .most = 3 };
	struct new_file new[3];
	struct stat status;
	struct error err;

	has_tmpfile = with_tmpfile;
	for (int i = 0; i < 3; i++) {
		new[i] = NO_NEW_FILE;
		assert_int_equal(dump_files_begin(&files, &new[i], &err), 0);
		assert_int_equal(write(new[i].fd, "abc", 1 + i), 1 + i);
	}
	assert_int_equal(count_matches(folder, "*"), 0);
	assert_int_equal(count_matches(folder, ".stall*"), with_tmpfile ? 0 : 3);
	for (int i = 0; i < 2; i++)
		assert_int_equal(dump_files_publish(&files, &new[i], &err), 0);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(stat(new[i].path, &status), 0);
		assert_int_equal(status.st_size, 1 + i);
		assert_int_equal(status.st_mode & ACCESSPERMS, 0600);
		assert_int_equal(unlink(new[i].path), 0);
	}
	for (int i = 0; i < 3; i++)
		new_file_close(&new[i]);
	dump_files_free(&files);
	assert_int_equal(rmdir(folder), 0);
}

static void a_dump_has_no_name_until_it_is_whole(void **state)
{
	AUTO_CLOSE int trial = open("/tmp", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);

	(void)state;
	if (trial < 0) {
		print_message("/tmp has no O_TMPFILE\n");
		skip();
	}
	write_three(true);
}

static void or_else_a_hidden_one(void **state)
{
	(void)state;
	write_three(false);
}

static void a_name_too_long_for_its_stamp_is_refused_at_the_start(void **state)
{
	AUTO_FREE char *stem = xasprintf("/tmp/%0*d", NAME_MAX - 8, 0);
	struct error err;

	(void)state;
	has_tmpfile = true;
	assert_int_equal(dump_files_check(&(struct dump_files){ .stem = stem }, &err), -1);
	assert_int_equal(err.code, ENAMETOOLONG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_dump_has_no_name_until_it_is_whole),
		cmocka_unit_test(or_else_a_hidden_one),
		cmocka_unit_test(a_name_too_long_for_its_stamp_is_refused_at_the_start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
