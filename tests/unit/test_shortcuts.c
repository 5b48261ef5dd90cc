/* Each quick path, against the plain way of getting the same answer. */
#include "unit.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "records/values/stencil.h"
#include "symbols/symbol_table.h"
#include "timeline/machine/frames/frame_cache.h"

static void fill_with_dots(struct out *out, const void *hole, const void *context)
{
	(void)context;
	out_repeat(out, '.', *(const u32 *)hole);
}

static struct conversion random_conversion(uint64_t *seed)
{
	return (struct conversion){
		.kind = CONVERT_INTEGER,
		.letter = "diuxXo"[random_below(seed, 6)],
		.size = 1 << random_below(seed, 4),
		.left = !random_below(seed, 8),
		.zero = random_below(seed, 2),
		.width = random_below(seed, 2) ? NOT_GIVEN : 1 + (int)random_below(seed, 30),
		.precision = random_below(seed, 8) ? NOT_GIVEN : 3,
	};
}

/* Returns whether the stencil took it. */
static bool add_random_integer(struct stencil *stencil, const u8 *payload, struct out *expected,
			       uint64_t *seed)
{
	const struct stencil_integer integer = { random_below(seed, 56), 1 << random_below(seed, 4),
						 random_below(seed, 2) };
	const struct conversion conversion = random_conversion(seed);
	const u32 spare = 64 - 8 * integer.size;
	u64 value;

	if (!stencil_add_integer(stencil, integer, &conversion))
		return false;
	memcpy(&value, payload + integer.offset, sizeof(value));
	value <<= spare;
	conversion_integer(expected, &conversion,
			   integer.is_signed ? (u64)((s64)value >> spare) : value >> spare);
	return true;
}

static void a_stencil_prints_as_its_conversions_do(void **state)
{
	static const char text[] = "a text that is longer than two steps of a stencil";
	static const u32 hole_sizes[] = { 0, 1, 5000 };
	uint64_t seed = 1, taken = 0;

	(void)state;
	for (int round = 0; round < 5000; round++) {
		AUTO(out_free) struct out expected = {}, printed = {};
		struct stencil stencil = { .fill = fill_with_dots };
		u64 payload[8];

		for (size_t i = 0; i < ARRAY_SIZE(payload); i++)
			payload[i] = random_next(&seed) >> random_below(&seed, 64);
		for (u64 left = random_below(&seed, 12); left; left--) {
			const size_t size = random_below(&seed, sizeof(text));
			const u32 *hole = &hole_sizes[random_below(&seed, ARRAY_SIZE(hole_sizes))];

			stencil_add_text(&stencil, text, size);
			out_bytes(&expected, text, size);
			if (add_random_integer(&stencil, (const u8 *)payload, &expected, &seed)) {
				taken++;
			} else {
				stencil_add_hole(&stencil, hole);
				fill_with_dots(&expected, hole, NULL);
			}
		}
		stencil_print(&printed, &stencil, (const u8 *)payload, NULL);
		assert_string_equal(out_text(&printed), out_text(&expected));
		stencil_free(&stencil);
	}
	assert_true(taken > 1000);
}

static void assert_escaped_as_when_alone(void (*escape)(struct out *, const char *, size_t),
					 char byte, size_t before, size_t after)
{
	AUTO(out_free) struct out text = {}, expected = {}, escaped = {};

	out_repeat(&text, ' ', before);
	out_char(&text, byte);
	out_repeat(&text, '~', after);
	out_repeat(&expected, ' ', before);
	escape(&expected, &byte, 1);
	out_repeat(&expected, '~', after);
	escape(&escaped, text.data, text.size);
	assert_string_equal(out_text(&escaped), out_text(&expected));
}

static void a_byte_is_escaped_wherever_it_stands(void **state)
{
	static void (*const escapes[])(struct out *, const char *,
				       size_t) = { escape_text, escape_lines, escape_json,
						   escape_xml };

	(void)state;
	for (size_t style = 0; style < ARRAY_SIZE(escapes); style++)
		for (u32 byte = 0; byte < 256; byte++)
			for (size_t place = 0; place < 18 * 10UL; place++)
				assert_escaped_as_when_alone(escapes[style], (char)byte, place / 10,
							     place % 10);
}

static const struct symbol *find_by_walking(const struct symbol_table *table, u64 address)
{
	const struct symbol *found = NULL;

	vec_for_each(symbol, &table->symbols)
		if (symbol->start <= address && address < symbol->end)
			found = symbol;
	return found;
}

static void symbols_are_found_however_they_are_spread(void **state)
{
	uint64_t seed = 2;

	(void)state;
	for (int round = 0; round < 300; round++) {
		const u64 base = random_next(&seed) >> 1 >> random_below(&seed, 63);
		struct symbol_table table = {};
		u64 starts[50];

		for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
			starts[i] = base + (random_next(&seed) >> 2 >> random_below(&seed, 62));
			if (i <= round % ARRAY_SIZE(starts))
				symbol_table_add(
					&table,
					(struct symbol){
						starts[i], starts[i] + random_below(&seed, 9),
						.name = symbol_table_add_names(&table, "f", 1),
						.is_plain = true });
		}
		symbol_table_settle(&table);
		for (size_t i = 0; i < 10 * ARRAY_SIZE(starts); i++) {
			const u64 address = starts[i / 10] + i % 10 - 1;

			assert_ptr_equal(symbol_table_find(&table, address),
					 find_by_walking(&table, address));
		}
		symbol_table_free(&table);
	}
}

static void a_cached_frame_is_the_one_asked_for(void **state)
{
	AUTO_FREE struct frame_cache *cache = NEW(struct frame_cache);
	uint64_t seed = 3, hits = 0, last_serial = 0;

	(void)state;
	for (int i = 0; i < 400000; i++) {
		const u64 version = 1 + random_below(&seed, 4);
		/* These addresses give different versions the same hash. */
		const u64 address =
			random_below(&seed, FRAME_CACHE_SIZE) - (version << 32) * (i % 2);
		const struct frame *found = frame_cache_find(cache, version, address);
		struct frame frame = { .address = address, .offset = version };

		if (found) {
			assert_true(found->address == address && found->offset == version);
			hits++;
			continue;
		}
		frame_cache_add(cache, version, &frame);
		assert_true(frame.serial >= last_serial + FRAME_SERIAL_STEP);
		last_serial = frame.serial;
	}
	assert_true(hits > 10000);
}

/* Each address is both a leaf and a caller, whose versions differ in a high bit. */
static void hot_frames_stay_in_the_cache(void **state)
{
	AUTO_FREE struct frame_cache *cache = NEW(struct frame_cache);
	const u64 frames = 2000, rounds = 10;

	(void)state;
	for (u64 round = 0; round < rounds; round++) {
		uint64_t seed = 4;

		for (u64 i = 0, address = 0; i < frames; i++) {
			const u64 version = 1 | i % 2 << 62;

			address = i % 2 ? address : random_below(&seed, 1 << 24);
			if (!frame_cache_find(cache, version, address))
				frame_cache_add(cache, version,
						&(struct frame){ .address = address });
		}
	}
	assert_true(cache->added < frames + rounds * frames / 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stencil_prints_as_its_conversions_do),
		cmocka_unit_test(a_byte_is_escaped_wherever_it_stands),
		cmocka_unit_test(symbols_are_found_however_they_are_spread),
		cmocka_unit_test(a_cached_frame_is_the_one_asked_for),
		cmocka_unit_test(hot_frames_stay_in_the_cache),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
