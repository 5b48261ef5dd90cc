/* The limit on a storm of triggers, on a clock of our own. */
#include "unit.h"

#include "base/clock.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "capture/flight/triggers.h"
#include "capture/run/checkpoints.h"
#include "records/stream/build.h"

#define START (1000 * NS_PER_SECOND)
#define HOUR (3600 * NS_PER_SECOND)

static const struct flight_options options = { .keep_ns = NS_PER_SECOND,
					       .scripts_call_dump = true };
static const struct catalog catalog;

static void trigger(struct triggers *triggers, u64 time, bool is_signal)
{
	const struct trigger_body body = { 1, is_signal };
	AUTO(out_free) struct out bytes = {};
	struct record record;
	struct error err;

	build_private(&bytes, PRIVATE_TRIGGER, origin_at(time), &body, sizeof(body));
	assert_int_equal(record_parse(NULL, (const void *)bytes.data, &record, &err), 0);
	assert_true(triggers_take(triggers, &record));
}

/* Returns the number of dumps. Each trigger must be in the time that its dump is to cover. */
static u64 run(struct triggers *triggers, u64 from, u64 length, u64 gap)
{
	u64 dumps = 0;

	for (u64 now = from; now < from + length; now += gap) {
		trigger(triggers, now, false);
		assert_true(triggers->pending.start <= triggers->pending.time - options.keep_ns);
		if (triggers_due_at(triggers) < now + gap) {
			assert_true(triggers_due_at(triggers) <=
				    triggers->pending.time + DUMP_PERIOD_NS);
			triggers_served(triggers, MAX(now, triggers_due_at(triggers)));
			dumps++;
		}
	}
	return dumps;
}

static void test_a_storm_is_limited_and_counted(void **state)
{
	AUTO(triggers_free) struct triggers triggers;
	struct error err;

	(void)state;
	assert_int_equal(triggers_init(&triggers, &options, &catalog, &err), 0);
	assert_int_equal(run(&triggers, START, HOUR, 100 * NS_PER_MS),
			 DUMP_BURST - 1 + HOUR / DUMP_PERIOD_NS);
	assert_int_equal(triggers.count, 36000);

	/* Someone who asks in the middle of it does not wait. */
	trigger(&triggers, START + HOUR - NS_PER_MS, true);
	assert_true(triggers_due_at(&triggers) < START + HOUR);
	triggers_served(&triggers, START + HOUR);

	/* After a calm, a burst gets a dump for each trigger again. */
	assert_int_equal(run(&triggers, START + 2 * HOUR, DUMP_BURST * DUMP_GAP_NS, DUMP_GAP_NS),
			 DUMP_BURST);
}

static void test_rare_triggers_never_wait(void **state)
{
	AUTO(triggers_free) struct triggers triggers;
	struct error err;

	(void)state;
	assert_int_equal(triggers_init(&triggers, &options, &catalog, &err), 0);
	for (u64 now = START; now < START + HOUR; now += DUMP_PERIOD_NS) {
		trigger(&triggers, now, false);
		assert_int_equal(triggers_due_at(&triggers), now);
		triggers_served(&triggers, now);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_storm_is_limited_and_counted),
		cmocka_unit_test(test_rare_triggers_never_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
