#include "unit.h"

#include "symbols/range_map.h"

#define SPACE 200
#define MAPS 4
#define STEPS 4000

struct model {
	struct range_map map;
	struct refcount *at[SPACE];
};

static struct refcount objects[STEPS];
static int released;

static void count_release(struct refcount *object)
{
	(void)object;
	released++;
}

static void check(const struct model *model)
{
	for (u64 address = 0; address < SPACE; address++) {
		const struct range *range = range_map_find(&model->map, address);

		assert_ptr_equal(range ? range->object : NULL, model->at[address]);
		if (range)
			assert_int_equal(range->bias, range->object - objects);
	}
}

static void copies_never_see_each_others_changes(void **state)
{
	struct model models[MAPS] = {};
	uint64_t seed = 1;

	(void)state;
	for (u32 step = 0; step < STEPS; step++) {
		struct model *model = &models[random_below(&seed, MAPS)];
		const u64 start = random_below(&seed, SPACE);
		const u64 length = random_below(&seed, 30), end = MIN(SPACE, start + length);
		const u64 action = random_below(&seed, 10);

		objects[step] = (struct refcount){ .owners = 1, .release = count_release };
		if (action == 0) {
			struct model copy = models[random_below(&seed, MAPS)];

			copy.map = range_map_copy(&copy.map);
			range_map_free(&model->map);
			*model = copy;
		} else if (action < 3) {
			range_map_erase(&model->map, start, end);
		} else {
			range_map_set(&model->map,
				      (struct range){ start, end, step, &objects[step], 0 });
		}
		for (u64 address = start; action && address < end; address++)
			model->at[address] = action < 3 ? NULL : &objects[step];
		refcount_put(&objects[step]);
		for (int i = 0; i < MAPS; i++)
			check(&models[i]);
	}
	for (int i = 0; i < MAPS; i++)
		range_map_free(&models[i].map);
	assert_int_equal(released, STEPS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(copies_never_see_each_others_changes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
