#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/files/file.h"
#include "base/files/write_behind.h"
#include "base/guard.h"
#include "views/output.h"

static struct write_behind *writer_for(int fd)
{
	struct write_behind *writer = write_behind_create(fd);

	if (!writer) {
		print_message("writing behind needs a second CPU\n");
		skip();
	}
	return writer;
}

static void what_is_written_behind_arrives_in_order(void **state)
{
	AUTO(out_free) struct out buffer = {}, expected = {}, written = {};
	AUTO_CLOSE int fd = memfd_create("written", MFD_CLOEXEC);
	struct write_behind *writer = writer_for(fd);
	uint64_t seed = 4;

	(void)state;
	for (int i = 0; i < 2000; i++) {
		out_repeat(&buffer, (char)i, random_below(&seed, 3000));
		out_bytes(&expected, buffer.data, buffer.size);
		assert_int_equal(write_behind_add(writer, &buffer), 0);
		assert_int_equal(buffer.size, 0);
		if (i % 300)
			continue;
		assert_int_equal(write_behind_wait(writer), 0);
		assert_int_equal(lseek(fd, 0, SEEK_CUR), expected.size);
	}
	write_behind_free(writer);
	lseek(fd, 0, SEEK_SET);
	assert_int_equal(read_fd(fd, SIZE_MAX, &written), 0);
	assert_int_equal(written.size, expected.size);
	assert_memory_equal(written.data, expected.data, expected.size);
}

static void a_failed_write_is_reported_from_then_on(void **state)
{
	AUTO(out_free) struct out buffer = {};
	AUTO_CLOSE int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
	struct write_behind *writer = writer_for(fd);

	(void)state;
	out_string(&buffer, "text");
	assert_int_equal(write_behind_add(writer, &buffer), 0);
	assert_int_equal(write_behind_wait(writer), -1);
	assert_int_equal(errno, ENOSPC);
	assert_int_equal(write_behind_add(writer, &buffer), -1);
	write_behind_free(writer);
}

static void a_live_run_writes_behind_only_while_it_lags(void **state)
{
	static const struct view_type type = { .size = sizeof(struct output) };
	AUTO(out_free) struct out path = {}, written = {};
	AUTO_CLOSE int fd = memfd_create("written", MFD_CLOEXEC);
	const struct catalog catalog = { .live = true };
	struct view_options options = {};
	const struct span_options spans = {};
	struct output *output;
	struct error err;
	struct view *view;
	u32 sent = 0;

	(void)state;
	write_behind_free(writer_for(fd));
	out_printf(&path, "/proc/self/fd/%d", fd);
	options.path = out_text(&path);
	view = output_create(&type, &catalog, &options, &spans, &err);
	assert_non_null(view);
	output = output_of(view);
	for (u32 tick = 0; tick < 4; tick++) {
		const bool lags = tick % 2;

		for (u32 i = 0; i < (lags ? 50 : 20); i++) {
			out_repeat(&output->buffer, (char)sent++, VIEW_FLUSH_SIZE);
			assert_int_equal(view_flush_if_large(view, &err), 0);
		}
		assert_int_equal(output->is_behind, lags);
		assert_int_equal(view->flush(view, &err), 0);
		assert_int_equal(read_fd(fd, SIZE_MAX, &written), 0);
		assert_int_equal(written.size, (size_t)sent * VIEW_FLUSH_SIZE);
	}
	for (size_t i = 0; i < sent; i++)
		assert_int_equal((u8)written.data[i * VIEW_FLUSH_SIZE], i);
	view->free(view);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_behind_arrives_in_order),
		cmocka_unit_test(a_failed_write_is_reported_from_then_on),
		cmocka_unit_test(a_live_run_writes_behind_only_while_it_lags),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
