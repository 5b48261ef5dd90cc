/* What --set takes, --help prints back the same; and nothing outside a type's range gets in. */
#include "unit.h"

#include <bpf/btf.h>

#include "base/guard.h"
#include "script/object/values.h"

#define GUARD_BYTE 0x5a

static void check_integer(const struct btf *btf, int type, u32 size, bool is_signed, u64 bits)
{
	const u32 spare = 64 - 8 * size;
	const bool fits = is_signed ? (s64)(bits << spare) >> spare == (s64)bits :
				      bits << spare >> spare == bits;
	AUTO(out_free) struct out typed = {}, printed = {};
	u8 memory[sizeof(u64) + 1];
	const struct global global = { .type = type, .size = size, .value = memory };
	struct error err;

	memset(memory, GUARD_BYTE, sizeof(memory));
	out_printf(&typed, is_signed ? "%lld" : "%llu", bits);
	assert_int_equal(value_parse(btf, &global, out_text(&typed), &err), fits ? 0 : -1);
	assert_int_equal(memory[fits ? size : 0], GUARD_BYTE);
	if (!fits)
		return;
	assert_memory_equal(memory, &bits, size);
	value_print(btf, &global, &printed);
	assert_string_equal(out_text(&printed), out_text(&typed));
}

static void integers_round_trip_or_are_refused(void **state)
{
	struct btf *btf = btf__new_empty();
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 4000; round++) {
		const u32 size = 1U << random_below(&seed, 4);
		const bool is_signed = random_below(&seed, 2);
		const int type = btf__add_int(btf, "number", size, is_signed ? BTF_INT_SIGNED : 0);
		/* Beside a power of two, where the ranges end. */
		const u64 bits = (1ULL << random_below(&seed, 64)) + random_below(&seed, 3) - 1;

		check_integer(btf, type, size, is_signed, bits);
		check_integer(btf, type, size, is_signed, -bits);
	}
	btf__free(btf);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(integers_round_trip_or_are_refused) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
