/* pprof's label `span`, where spans are known only at their ends. */
#include "unit.h"

#include "views/pprof/span_labels.h"

struct profile {
	struct tallies tallies;
	struct span_labels labels;
};

static void spend(struct profile *profile, u32 tid, u64 from, u64 until)
{
	const s64 weight = from == until ? 1 : (s64)(until - from);
	const struct stack_head head = {
		.labels = intern_bytes(&profile->tallies.labels, "", 0)->index
	};
	const struct tallied tallied = { from,
					 until,
					 tallies_stack(&profile->tallies, &head, sizeof(head)),
					 { { weight, weight } } };

	tallies_add(&profile->tallies, tallied.stack, &tallied.tally);
	span_labels_keep(&profile->labels, &profile->tallies, tid, tallied);
}

static void end_span(struct profile *profile, u32 tid, const char *name, u64 start, u64 end)
{
	span_labels_apply(&profile->labels, &profile->tallies, tid, name, start, end);
}

/* `name` is "" for what has no label. */
static s64 weight_of(const struct profile *profile, const char *name)
{
	const struct tallies *tallies = &profile->tallies;

	vec_for_each(stack, &tallies->stacks.entries) {
		const struct stack_head *head = (const void *)(*stack)->bytes;
		const struct interned *set = tallies->labels.entries.items[head->labels];
		const struct label_value *label = (const void *)set->bytes;

		if (!strcmp(name, set->size ? spots_text(&tallies->spots, label->text) : ""))
			return tallies->values.items[(*stack)->index].values[0];
	}
	return 0;
}

static void profile_free(struct profile *profile)
{
	span_labels_free(&profile->labels);
	tallies_free(&profile->tallies);
}

static void the_innermost_span_gets_its_part_of_a_slice(void **state)
{
	static struct profile profile;

	(void)state;
	spend(&profile, 1, 100, 1100);
	spend(&profile, 2, 1150, 1150);
	spend(&profile, 1, 1200, 1200);
	end_span(&profile, 1, "query", 1000, 1300);
	spend(&profile, 1, 1400, 1450);
	end_span(&profile, 1, "request", 500, 1500);
	spend(&profile, 1, 1600, 1600);
	assert_int_equal(weight_of(&profile, "query"), 100 + 1);
	assert_int_equal(weight_of(&profile, "request"), 500 + 50);
	assert_int_equal(weight_of(&profile, ""), 400 + 1 + 1);
	profile_free(&profile);
}

static void a_sleep_may_outlast_its_span(void **state)
{
	static struct profile profile;

	(void)state;
	end_span(&profile, 1, "errand", 200, 230);
	spend(&profile, 1, 100, 1100);
	assert_int_equal(weight_of(&profile, "errand"), 30);
	assert_int_equal(weight_of(&profile, ""), 970);
	profile_free(&profile);
}

static void memory_is_bounded_and_a_span_that_outlasts_it_is_noticed(void **state)
{
	static struct profile profile;
	const u64 samples = 1100000;

	(void)state;
	for (u64 time = 1; time <= samples; time++)
		spend(&profile, time % 2, time, time);
	assert_true(profile.labels.kept < samples * 3 / 4);
	end_span(&profile, 0, "short", samples - 1999, samples);
	assert_int_equal(weight_of(&profile, "short"), 1000);
	assert_false(profile.labels.is_incomplete);
	end_span(&profile, 1, "long", 1, samples);
	assert_true(profile.labels.is_incomplete);
	assert_int_equal(weight_of(&profile, "long") + weight_of(&profile, ""), samples - 1000);
	profile_free(&profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_innermost_span_gets_its_part_of_a_slice),
		cmocka_unit_test(a_sleep_may_outlast_its_span),
		cmocka_unit_test(memory_is_bounded_and_a_span_that_outlasts_it_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
