/* Schemas and what is printed by them: against the C library, cut short, and damaged. */
#include "unit.h"

#include <bpf/btf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "records/payload.h"

struct sample {
	s32 result;
	u16 pair[2];
	char words[8];
};

static struct schema *sample_schema(void)
{
	struct btf *btf = btf__new_empty();
	const int word = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	const int pair = btf__add_array(btf, word, btf__add_int(btf, "short", 2, 0), 2);
	const int words = btf__add_array(btf, word, btf__add_int(btf, "char", 1, 0), 8);
	const int result = btf__add_typedef(btf, "btl_errno_t", word);
	const int root = btf__add_struct(btf, "sample", sizeof(struct sample));
	struct schema *schema;
	struct error err;

	btf__add_field(btf, "result", result, 0, 0);
	btf__add_field(btf, "pair", pair, 32, 0);
	btf__add_field(btf, "words", words, 64, 0);
	schema = schema_from_btf("sample", btf, root, &err);
	btf__free(btf);
	assert_non_null(schema);
	return schema;
}

static void assert_prints(const struct schema *schema, const void *data, size_t size,
			  const char *text, const char *json)
{
	AUTO_FREE void *exact = xmemdup(data, size);
	struct out out = {};

	payload_print(&out, schema, exact, size, NULL, false);
	assert_string_equal(out_text(&out), text);
	out.size = 0;
	payload_print(&out, schema, exact, size, NULL, true);
	assert_string_equal(out_text(&out), json);
	out_free(&out);
}

static void only_what_was_sent_is_printed(void **state)
{
	const struct sample sample[2] = {
		{ -2, { 1, 2 }, { 'a', 'b', 0, 'c', 0, 'o', 'l', 'd' } }
	};
	struct schema *schema = sample_schema();

	(void)state;
	assert_prints(schema, sample, 16, "result=-ENOENT pair=[1,2] words=ab",
		      "{\"result\":-2,\"pair\":[1,2],\"words\":\"ab\"}");
	assert_prints(schema, sample, 13, "result=-ENOENT pair=[1,2] words=ab c",
		      "{\"result\":-2,\"pair\":[1,2],\"words\":\"ab\\u0000c\"}");
	assert_prints(schema, sample, 7, "result=-ENOENT pair=[1]",
		      "{\"result\":-2,\"pair\":[1],\"words\":null}");
	assert_prints(schema, sample, 3, "", "{\"result\":null,\"pair\":null,\"words\":null}");
	assert_prints(
		schema, sample, 24, "result=-ENOENT pair=[1,2] words=ab raw=0000000000000000",
		"{\"result\":-2,\"pair\":[1,2],\"words\":\"ab\",\"raw\":\"0000000000000000\"}");
	assert_prints(NULL, sample, 2, "raw=feff", "{\"raw\":\"feff\"}");
	schema_free(schema);
}

static void integers_print_as_the_c_library_has_them(void **state)
{
	static const char *const lengths[] = { "hh", "h", "", "l", "ll", "z" };
	struct out format = {}, ours = {}, theirs = {};
	uint64_t seed = 2;

	(void)state;
	for (int i = 0; i < 30000; i++) {
		const u64 value = i % 9 ? random_next(&seed) >> i % 64 : 0;
		struct conversion conversion;

		format.size = ours.size = theirs.size = 0;
		out_char(&format, '%');
		for (const char *flag = "-+ #0"; *flag; flag++)
			out_repeat(&format, *flag, !random_below(&seed, 4));
		if (random_below(&seed, 2))
			out_unsigned(&format, 1 + random_below(&seed, 24));
		if (!random_below(&seed, 3))
			out_printf(&format, ".%u", (u32)random_below(&seed, 24));
		out_string(&format, lengths[random_below(&seed, ARRAY_SIZE(lengths))]);
		out_char(&format, "diuxXo"[random_below(&seed, 6)]);
		assert_string_equal(conversion_parse(out_text(&format), &conversion), "");
		conversion_integer(&ours, &conversion, value);
		if (conversion.size == sizeof(u64))
			out_printf(&theirs, out_text(&format), value);
		else
			out_printf(&theirs, out_text(&format), (u32)value);
		assert_string_equal(out_text(&ours), out_text(&theirs));
	}
	out_free(&format);
	out_free(&ours);
	out_free(&theirs);
}

static void print_anyhow(const struct schema *schema, size_t size, uint64_t *seed)
{
	AUTO_FREE u8 *data = xmalloc(size);
	struct out out = {};

	for (size_t i = 0; i < size; i++)
		data[i] = random_next(seed);
	payload_print(&out, schema, data, size, NULL, false);
	value_text(&out, schema, data, size, NULL);
	for (size_t i = 0; i < out.size; i++)
		assert_true((u8)out.data[i] >= ' ' || out.data[i] == '\t');
	out_free(&out);
}

static void a_damaged_schema_is_refused_or_harmless(void **state)
{
	struct schema *schema = sample_schema();
	u32 accepted = 0, refused = 0;
	struct out wire = {};
	struct error err;
	uint64_t seed = 3;

	(void)state;
	for (int i = 0; i < 20000; i++) {
		struct schema *decoded;

		if (i == 10000)
			schema->print_text = xstrdup("%pe %ph %-9.5s\n");
		wire.size = 0;
		schema_encode(schema, &wire);
		for (int hits = 0; hits <= i % 3; hits++)
			wire.data[random_below(&seed, wire.size)] =
				(char)(random_next(&seed) >> (56 + i % 8));
		decoded = schema_decode(wire.data, wire.size - !(i % 50), &err);
		if (decoded)
			print_anyhow(decoded, 1 + random_below(&seed, 40), &seed);
		*(decoded ? &accepted : &refused) += 1;
		schema_free(decoded);
	}
	assert_true(accepted > 1000 && refused > 1000);
	out_free(&wire);
	schema_free(schema);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_was_sent_is_printed),
		cmocka_unit_test(integers_print_as_the_c_library_has_them),
		cmocka_unit_test(a_damaged_schema_is_refused_or_harmless),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
