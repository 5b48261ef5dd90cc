/* The jitdump parser, and the reading of JIT maps. */
#include "unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "symbols/jit/dump.h"
#include "symbols/jit/map.h"

#define LOADS 300
#define ADDRESSES 256

static void add_head(struct out *file, u32 version, u64 flags)
{
	const u32 head[] = { 0x4a695444, version, 40, 62, 0, 1, 0, 0 };

	out_object(file, head);
	out_object(file, flags);
}

static void add_record(struct out *file, u32 kind, u64 time, const void *body, size_t size,
		       size_t more)
{
	const u32 head[] = { kind, 16 + size + more };

	out_object(file, head);
	out_object(file, time);
	out_bytes(file, body, size);
}

static void add_load(struct out *file, u64 time, u64 address, u64 size, const char *name)
{
	const u64 body[] = { 0, address, address, size, 0 };

	add_record(file, 0, time, body, sizeof(body), strlen(name) + 1 + size);
	out_bytes(file, name, strlen(name) + 1);
	out_repeat(file, 'c', size);
}

/* As a file that grows by `step` bytes at a time. */
static void parse(struct jit_dump *dump, const struct out *file, size_t step)
{
	for (size_t end = 0; end < file->size;) {
		end = MIN(end + step, file->size);
		if (dump->position < end) {
			AUTO_FREE void *exact =
				xmemdup(file->data + dump->position, end - dump->position);

			jit_dump_parse(dump, cursor_over(exact, end - dump->position));
		}
	}
}

static const char *name_at(const struct jit_dump *dump, u64 time, u64 address)
{
	struct code_name found;

	return jit_dump_find(dump, time, address, &found) ? found.name : "";
}

static void each_time_has_its_own_names_however_the_file_grows(void **state)
{
	static char names[LOADS + 1][ADDRESSES][8];
	AUTO(out_free) struct out file = {};
	uint64_t seed = 1;

	(void)state;
	add_head(&file, 1, 0);
	for (u32 time = 1; time <= LOADS; time++) {
		const u64 start = random_below(&seed, ADDRESSES - 32);
		const u64 size = 1 + random_below(&seed, 32);

		memcpy(names[time], names[time - 1], sizeof(*names));
		for (u64 i = 0; i < size; i++)
			snprintf(names[time][start + i], sizeof(**names), "f%u", time);
		add_record(&file, 2 + 7 * (time % 2), time, "skipped", time % 8, 0);
		add_load(&file, time, start, size, names[time][start]);
	}
	for (size_t step = 1; step < 100000; step *= 7) {
		AUTO(jit_dump_free) struct jit_dump dump = {};

		parse(&dump, &file, step);
		assert_null(dump.fault);
		for (u32 time = 0; time <= LOADS; time++)
			for (u32 address = 0; address < ADDRESSES; address++)
				assert_string_equal(name_at(&dump, time, address),
						    names[time][address]);
	}
}

static void a_moved_function_keeps_its_name_and_unwind_data(void **state)
{
	const u64 unwind[] = { 16, 8, 0, 0xf4a3e, 0x4ead }, move[] = { 0, 0, 100, 500, 10, 0 };
	AUTO(jit_dump_free) struct jit_dump dump = {};
	AUTO(out_free) struct out file = {};
	const struct jit_function *function;
	struct code_name found;

	(void)state;
	add_head(&file, 1, 0);
	add_record(&file, 4, 1, unwind, sizeof(unwind), 0);
	add_load(&file, 1, 100, 10, "moved");
	add_load(&file, 2, 1000, 3ULL * JIT_DUMP_PIECE, "large");
	add_record(&file, 1, 3, move, sizeof(move), 0);
	parse(&dump, &file, 1000);
	assert_string_equal(name_at(&dump, 2, 505), "");
	function = jit_dump_find(&dump, 3, 505, &found);
	assert_string_equal(function->name, "moved");
	assert_int_equal(found.origin, 500);
	assert_int_equal(function->eh_frame_size, 8);
	assert_int_equal(load_u64(function->eh_frame), 0xf4a3e);
	assert_int_equal(jit_dump_find(&dump, 3, 2000, &found)->eh_frame_size, 0);
}

static void times_from_a_cycle_counter_are_not_compared(void **state)
{
	AUTO(jit_dump_free) struct jit_dump dump = {};
	AUTO(out_free) struct out file = {};

	(void)state;
	add_head(&file, 1, 1);
	add_load(&file, 1000, 100, 20, "old");
	add_load(&file, 2000, 110, 20, "new");
	parse(&dump, &file, file.size);
	assert_string_equal(name_at(&dump, 1, 105), "old");
	assert_string_equal(name_at(&dump, 3000, 115), "");
	assert_string_equal(name_at(&dump, 1, 125), "new");
}

static void a_fault_keeps_what_came_before(void **state)
{
	AUTO(jit_dump_free) struct jit_dump dump = {};
	AUTO(jit_dump_free) struct jit_dump later = {};
	AUTO(out_free) struct out file = {};

	(void)state;
	add_head(&file, 1, 0);
	add_load(&file, 1, 100, 10, "sound");
	out_repeat(&file, 0, 64);
	parse(&dump, &file, file.size);
	assert_non_null(dump.fault);
	assert_string_equal(name_at(&dump, 1, 100), "sound");
	file.data[4] = 9;
	parse(&later, &file, file.size);
	assert_string_equal(later.fault, "its version is unknown");
}

static const char *read_map(struct jit_map *map, const char *root, const char *text, time_t started)
{
	AUTO_FREE char *path = xasprintf("%s/tmp/perf-1.map", root);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct code_name found;

	write_all(fd, text, strlen(text));
	jit_map_read(map, 1, &(struct jit_process){ .started = started },
		     &(struct file_sources){ .symfs = root, .live = true });
	return label_find(&map->labels, 0x100, &found) ? found.name : "";
}

static void a_map_may_be_stale_or_written_afresh(void **state)
{
	char root[] = "/tmp/test-jit-XXXXXX";
	AUTO_CLOSE int folder = mkdtemp(root) ? open(root, O_DIRECTORY | O_CLOEXEC) : -1;
	AUTO(jit_map_free) struct jit_map map = {};

	(void)state;
	mkdirat(folder, "tmp", 0700);
	assert_string_equal(read_map(&map, root, "100 10 stale\n", time(NULL) + 3600), "");
	assert_string_equal(read_map(&map, root, "100 10 first\n", 0), "first");
	assert_string_equal(read_map(&map, root, "100 10 again\n200 10 more\n", 0), "again");
	unlinkat(folder, "tmp/perf-1.map", 0);
	unlinkat(folder, "tmp", AT_REMOVEDIR);
	rmdir(root);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_time_has_its_own_names_however_the_file_grows),
		cmocka_unit_test(a_moved_function_keeps_its_name_and_unwind_data),
		cmocka_unit_test(times_from_a_cycle_counter_are_not_compared),
		cmocka_unit_test(a_fault_keeps_what_came_before),
		cmocka_unit_test(a_map_may_be_stale_or_written_afresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
