#include "unit.h"

#include <fcntl.h>
#include <link.h>

#include "base/guard.h"
#include "symbols/elf/process_files.h"
#include "symbols/elf/symbols.h"
#include "symbols/held/extract.h"
#include "symbols/held/extract_store.h"

static void read_symbols(int fd, struct symbol_table *table, struct build_id *id)
{
	AUTO(elf_file_close) struct elf_file file = {};

	assert_true(elf_file_open(&file, fd));
	elf_add_symbols(table, &file, SHT_SYMTAB, 0);
	elf_add_symbols(table, &file, SHT_DYNSYM, 0);
	elf_add_plt(table, &file);
	*id = build_id_of_elf(&file);
}

static int compare_with_extract(struct dl_phdr_info *object, size_t size, void *compared)
{
	const int fd = open(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", O_RDONLY);
	AUTO(symbol_table_free) struct symbol_table whole = {};
	AUTO(symbol_table_free) struct symbol_table copied = {};
	AUTO(out_free) struct out extract = {};
	struct build_id whole_id, copied_id;

	(void)size;
	if (fd < 0) /* the vDSO */
		return 0;
	assert_int_equal(extract_make(fd, false, 64, &extract), EXTRACT_TOO_LARGE);
	assert_int_equal(extract_make(fd, false, SIZE_MAX, &extract), EXTRACT_MADE);
	assert_true(extract.size < (size_t)lseek(fd, 0, SEEK_END));
	read_symbols(fd, &whole, &whole_id);
	read_symbols(extract_open(cursor_over(extract.data, extract.size)), &copied, &copied_id);
	assert_true(build_id_equal(&whole_id, &copied_id));
	assert_int_equal(copied.symbols.count, whole.symbols.count);
	for (size_t i = 0; i < whole.symbols.count; i++) {
		struct symbol *a = &whole.symbols.items[i], *b = &copied.symbols.items[i];

		assert_true(a->start == b->start && a->end == b->end);
		assert_string_equal(symbol_name(&whole, a), symbol_name(&copied, b));
	}
	++*(u32 *)compared;
	return 0;
}

static void extracts_of_our_libraries_have_all_their_names(void **state)
{
	u32 compared = 0;

	(void)state;
	dl_iterate_phdr(compare_with_extract, &compared);
	assert_true(compared > 3);
}

static void damaged_files_give_bounded_extracts(void **state)
{
	AUTO(out_free) struct out image = {};
	AUTO_CLOSE int original = open("/bin/true", O_RDONLY);
	const size_t size = lseek(original, 0, SEEK_END), headers = 2048;
	uint64_t seed = 1;
	u32 made = 0;

	(void)state;
	for (u32 round = 0; round < 2000; round++) {
		AUTO(out_free) struct out extract = {};
		AUTO_CLOSE int fd = -1;

		assert_int_equal(pread(original, out_reserve(&image, size), size, 0), size);
		for (u32 i = 0; i < 8; i++) {
			const size_t at = random_next(&seed) % headers;

			image.data[i % 2 ? at / 8 : size - 1 - at] = (char)random_next(&seed);
		}
		fd = elf_image_fd(image.data, size - round % 3 * 100);
		if (extract_make(fd, true, size, &extract) != EXTRACT_MADE)
			continue;
		assert_true(extract.size <= size);
		assert_int_equal(close(extract_open(cursor_over(extract.data, extract.size))), 0);
		made++;
	}
	assert_true(made > 100);
}

static struct file_version version_of(u64 inode, u64 learnt_at)
{
	return (struct file_version){ .key.inode = inode, .learnt_at = learnt_at };
}

static void add(struct file_version version, size_t size)
{
	struct out extract = {};

	out_repeat(&extract, 0, size);
	extract_store_add(&version, "/path", &extract);
}

static bool has(struct file_version version)
{
	return extract_store_has(&version);
}

static void equal_extracts_take_room_once(void **state)
{
	(void)state;
	for (u64 inode = 0; inode < 80; inode++)
		add(version_of(inode, 1), EXTRACT_STORE_BYTES / 64);
	assert_true(has(version_of(0, 1)));
	assert_false(has(version_of(0, 2)));
	assert_false(extract_store_overflowed());
	extract_store_clear();
}

static void the_file_used_longest_ago_is_dropped(void **state)
{
	(void)state;
	for (u64 inode = 0; inode < EXTRACT_STORE_FILES; inode++)
		add(version_of(inode, 1), 8);
	assert_true(has(version_of(0, 1)));
	assert_false(extract_store_overflowed());
	add(version_of(0, 2), 8);
	assert_true(extract_store_overflowed());
	assert_false(has(version_of(1, 1)));
	assert_true(has(version_of(0, 1)) && has(version_of(2, 1)) && has(version_of(0, 2)));
	extract_store_clear();
}

static void no_path_leads_into_the_kernels_own_files(void **state)
{
	AUTO_CLOSE int binary = open_in_host("/proc/self/exe", 0);

	(void)state;
	assert_true(binary >= 0);
	assert_int_equal(open_in_host("/proc/version", 0), -1);
	assert_int_equal(open_in_process(getpid(), "/sys/kernel/notes", 0), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(extracts_of_our_libraries_have_all_their_names),
		cmocka_unit_test(damaged_files_give_bounded_extracts),
		cmocka_unit_test(equal_extracts_take_room_once),
		cmocka_unit_test(the_file_used_longest_ago_is_dropped),
		cmocka_unit_test(no_path_leads_into_the_kernels_own_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
