#include "unit.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/containers/arena.h"
#include "base/containers/intern.h"
#include "base/containers/table.h"
#include "base/containers/word_sort.h"
#include "base/text/escape.h"
#include "base/text/lines.h"
#include "base/text/suggest.h"
#include "base/text/units.h"

static void numbers_print_as_printf_does(void **state)
{
	struct out out = {};
	uint64_t seed = 1;
	char expected[256];

	(void)state;
	for (u64 i = 0, power = 1; i<100000; i++, power = power> UINT64_MAX / 10 ? 1 : power * 10) {
		const u64 value = i < 200 ? power - i % 3 : random_next(&seed) >> i % 64;
		const int width = (int)random_below(&seed, 40);

		out.size = 0;
		out_unsigned_in(&out, value, width, ' ');
		out_hex_in(&out, value, width, '0');
		out_signed(&out, (s64)value);
		snprintf(expected, sizeof(expected), "%*llu%0*llx%lld", width, value, width, value,
			 (s64)value);
		assert_string_equal(out_text(&out), expected);
	}
	out_free(&out);
}

static void a_table_agrees_with_an_array(void **state)
{
	static char *model[512];
	static char values[2];
	struct table table = {};
	uint64_t seed = 2;
	size_t count = 0;

	(void)state;
	for (int i = 0; i < 200000; i++) {
		const u64 key = random_below(&seed, ARRAY_SIZE(model));
		char *value = random_below(&seed, 2) ? &values[i % 2] : NULL;

		assert_ptr_equal(table_get(&table, key << 40), model[key]);
		assert_ptr_equal(value ? table_put(&table, key << 40, value) :
					 table_remove(&table, key << 40),
				 model[key]);
		count += !!value - !!model[key];
		model[key] = value;
		assert_int_equal(table.count, count);
	}
	table_free(&table, NULL);
}

static void equal_bytes_are_interned_once(void **state)
{
	struct intern set = {};

	(void)state;
	for (u64 i = 0; i < 3000; i++)
		intern_bytes(&set, &(u64){ i % 1000 }, sizeof(u64))->value++;
	assert_int_equal(set.entries.count, 1000);
	vec_for_each(entry, &set.entries)
		assert_int_equal((*entry)->value, 3);
	assert_null(intern_find(&set, "", 0));
	intern_free(&set);
}

static void assert_escaped(void (*escape)(struct out *, const char *, size_t), const char *text,
			   const char *expected)
{
	struct out out = {};

	escape(&out, text, strlen(text));
	assert_string_equal(out_text(&out), expected);
	out_free(&out);
}

static void hostile_text_stays_text(void **state)
{
	(void)state;
	assert_escaped(escape_text, "a\n\033[2J;b é", "a\\n\\x1b[2J;b é");
	assert_escaped(escape_text, "\xc2\x9b \xe2\x80\xae \xc3",
		       "\\xc2\\x9b \\xe2\\x80\\xae \\xc3");
	assert_escaped(escape_text, "\xc0\x80\xed\xa0\x80", "\\xc0\\x80\\xed\\xa0\\x80");
	assert_escaped(escape_lines, "a\n\tb\r", "a\n\tb\\r");
	assert_escaped(escape_json, "\"\\\033\x7f é\xc3", "\\\"\\\\\\u001b\\u007f é\\ufffd");
	assert_escaped(escape_xml, "<a b=\"&\">\1", "&lt;a b=&quot;&amp;&quot;&gt;\\x01");
}

static void durations_and_sizes_parse(void **state)
{
	static const char *const bad[] = { "",	"0",   "-1s",	       "1 ",  "1x",
					   "s", "1e3", "99999999999h", "1,5s" };
	struct error err;
	u64 value;

	(void)state;
	assert_int_equal(parse_duration("1.5s", &value, &err), 0);
	assert_int_equal(value, 1500000000);
	assert_int_equal(parse_duration("500ms", &value, &err), 0);
	assert_int_equal(value, 500000000);
	assert_int_equal(parse_size("4M", 4096, &value, &err), 0);
	assert_int_equal(value, 4 << 20);
	assert_int_equal(parse_size("8", 4096, &value, &err), 0);
	assert_int_equal(value, 32768);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(parse_duration(bad[i], &value, &err), -1);
		assert_true(err.usage);
	}
}

static void durations_and_sizes_print_three_digits(void **state)
{
	static const u64 values[] = { 999,    1000,   9995,    99949,	  99950,
				      999499, 999500, 1420000, UINT64_MAX };
	struct out out = {};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		out_duration(&out, values[i]);
		out_char(&out, ' ');
	}
	out_size(&out, 1023);
	out_size(&out, 10ULL << 30);
	out_size(&out, UINT64_MAX);
	assert_string_equal(out_text(&out), "999ns 1.00us 10.0us 99.9us 100us 999us 1.00ms 1.42ms "
					    "18446744074s 1023B10.0GiB16.0EiB");
	out_free(&out);
}

static void ranges_are_sorted_and_bounded(void **state)
{
	static const char *const bad[] = { "", "1,", "3-2", "1-", "101", "a", "-1" };
	static const u32 expected[] = { 0, 2, 3, 4, 9 };
	u32_list list = {};
	struct error err;

	(void)state;
	assert_int_equal(parse_ranges("9 2-4,3,0", 100, &list, &err), 0);
	assert_int_equal(list.count, ARRAY_SIZE(expected));
	assert_memory_equal(list.items, expected, sizeof(expected));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(parse_ranges(bad[i], 100, &list, &err), -1);
	vec_free(&list);
}

static void the_nearest_name_is_offered_first(void **state)
{
	static const char *const names[] = { "vfs_readv", "tcp_connect", "vfs_read", "vfs_read" };
	struct suggestions near = { .typed = "vfs_raed" };
	struct error err;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		suggest_offer(&near, names[i]);
	fail(&err, "unknown");
	suggest_hint(&near, &err);
	assert_string_equal(err.hint, "did you mean vfs_read or vfs_readv?");
}

static void only_its_format_ends_a_line_of_an_error(void **state)
{
	struct error err;

	(void)state;
	fail(&err, "%s, 9%%-s %*d\n" AS_LINES "%.2s", "a\nb", 2, 1, "c\n\t\033", "d\ne");
	error_prefix(&err, "%s", "f\n");
	error_hint(&err, "%s\n%c", "g\nh", '\n');
	assert_string_equal(err.message, "f\\n: a\\nb, 9%-s  1\nc\n\t\\x1bd\\n");
	assert_string_equal(err.hint, "g\\nh\n\\n");
}

static void an_arena_that_gives_little_gets_few_spares(void **state)
{
	struct arena busy = {}, quiet = {};

	(void)state;
	for (u64 mark = 0; mark < 1000; mark++)
		arena_take(&busy, 4096, mark);
	for (int round = 0; round < 100; round++) {
		arena_drop_all(&busy);
		arena_take(&quiet, 64, 0);
		arena_move(&busy, &quiet);
		arena_refill(&quiet, &busy);
		assert_int_equal(quiet.spare_count, 1);
	}
	arena_free(&busy);
	arena_free(&quiet);
}

#define SORTED_WORDS 3

static u64 word_of(u32 index, u32 word, const void *things)
{
	return ((const u64 *)things)[index * SORTED_WORDS + word];
}

static void words_sort_in_order_and_stably(void **state)
{
	static u64 things[3000][SORTED_WORDS];
	uint64_t seed = 1;

	(void)state;
	for (u32 round = 0; round < 60; round++) {
		const u32 count = round < 3 ? round : random_below(&seed, ARRAY_SIZE(things));
		u32_list order = {};

		for (u32 word = 0; word < SORTED_WORDS; word++) {
			u64 varying = -1;

			for (u32 thinning = random_below(&seed, 8); thinning; thinning--)
				varying &= random_next(&seed);
			for (u32 i = 0; i < count; i++)
				things[i][word] = random_next(&seed) & varying;
		}
		word_sort(count, &(struct sort_words){ SORTED_WORDS, word_of, things }, &order);
		assert_int_equal(order.count, count);
		for (u32 i = 1; i < count; i++) {
			const u32 a = order.items[i - 1], b = order.items[i];
			u32 word = 0;

			while (word < SORTED_WORDS && things[a][word] == things[b][word])
				word++;
			assert_true(word < SORTED_WORDS ? things[a][word] < things[b][word] :
							  a < b);
		}
		vec_free(&order);
	}
}

static void sparse_memory_is_zero_even_if_it_was_used(void **state)
{
	(void)state;
	for (size_t size = 1; size < 100000; size = 3 * size + 1) {
		u8 *memory;

		free(memset(xmalloc(size), 0xff, size));
		memory = xzalloc_sparse(size);
		for (size_t i = 0; i < size; i++)
			assert_int_equal(memory[i], 0);
		free(memory);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_print_as_printf_does),
		cmocka_unit_test(a_table_agrees_with_an_array),
		cmocka_unit_test(equal_bytes_are_interned_once),
		cmocka_unit_test(an_arena_that_gives_little_gets_few_spares),
		cmocka_unit_test(sparse_memory_is_zero_even_if_it_was_used),
		cmocka_unit_test(words_sort_in_order_and_stably),
		cmocka_unit_test(hostile_text_stays_text),
		cmocka_unit_test(durations_and_sizes_parse),
		cmocka_unit_test(durations_and_sizes_print_three_digits),
		cmocka_unit_test(ranges_are_sorted_and_bounded),
		cmocka_unit_test(the_nearest_name_is_offered_first),
		cmocka_unit_test(only_its_format_ends_a_line_of_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
