#include "views/prometheus/own.h"

#include "base/guard.h"

#define PREFIX "bpftrace_lite_"

static void add_single(struct exposition *exposition, const char *stem, const char *help, u64 value)
{
	exposition_add_family(exposition, METRIC_COUNTER, stem, "", help);
	exposition_add_series(exposition, NULL, 0, value);
}

/* Adds the label `unit` to the others, and empties them. */
static void add_lost(struct exposition *exposition, struct out *labels, enum loss_unit unit,
		     u64 count)
{
	const bool is_time = unit == LOST_NANOSECONDS;

	out_label(labels, "unit", is_time ? "seconds" : loss_unit_name(unit));
	exposition_add_series(exposition, labels->data, labels->size, count)->decimals =
		is_time ? 9 : 0;
	labels->size = 0;
}

static void add_losses(struct exposition *exposition, const struct ledger *ledger)
{
	AUTO(out_free) struct out labels = {};

	/* These are there from the start, since increase() misses a series' first value. */
	exposition_add_family(exposition, METRIC_COUNTER, PREFIX "lost", "", "All that was lost.");
	for (enum loss_unit unit = 0; unit < LOSS_UNITS; unit++)
		add_lost(exposition, &labels, unit, ledger_lost(ledger, unit));

	exposition_add_family(exposition, METRIC_COUNTER, PREFIX "lost_by_cause", "",
			      "What was lost, why, and of which event, map or program.");
	vec_for_each(loss, &ledger->losses) {
		if (loss->count == LOSS_UNKNOWN)
			continue;
		out_label(&labels, "cause", loss_cause_name(loss->cause));
		out_label(&labels, "subject", loss->subject);
		if (loss->error)
			out_label(&labels, "error", strerrorname_np(loss->error) ?: "unknown");
		add_lost(exposition, &labels, loss->unit, loss->count);
	}
}

static void add_uncountable(struct exposition *exposition, const struct ledger *ledger)
{
	AUTO(out_free) struct out labels = {};
	bool is_named[LOSS_CAUSES] = {};

	exposition_add_family(exposition, METRIC_GAUGE, PREFIX "uncountable", "",
			      "1 for a cause of loss that is possible here and cannot be counted.");
	vec_for_each(loss, &ledger->losses) {
		if (loss->count != LOSS_UNKNOWN || is_named[loss->cause])
			continue;
		is_named[loss->cause] = true;
		labels.size = 0;
		out_label(&labels, "cause", loss_cause_name(loss->cause));
		exposition_add_series(exposition, labels.data, labels.size, 1);
	}
}

void own_metrics_of_ledger(struct exposition *exposition, const struct ledger *ledger)
{
	add_single(exposition, PREFIX "events", "Events that were delivered.", ledger->events);
	add_single(exposition, PREFIX "samples", "Samples that were delivered.", ledger->samples);
	add_losses(exposition, ledger);
	add_uncountable(exposition, ledger);
}

/* The u64 at `offset` in each keyed aggregate. Namesakes in several scripts are added up. */
static void add_by_aggregate(struct exposition *exposition, const struct totals *aggregates,
			     size_t count, size_t offset)
{
	AUTO(intern_free) struct intern sums = {};
	AUTO(out_free) struct out labels = {};

	for (const struct totals *totals = aggregates; count--; totals++) {
		if (!totals->parts.labels.count)
			continue;
		labels.size = 0;
		out_label(&labels, "aggregate", totals->name);
		intern_bytes(&sums, labels.data, labels.size)->value +=
			load_u64((const u8 *)totals + offset);
	}
	vec_for_each(sum, &sums.entries)
		exposition_add_series(exposition, (*sum)->bytes, (*sum)->size, (*sum)->value);
}

void own_metrics_of_aggregates(struct exposition *exposition, const struct catalog *catalog,
			       const struct totals *aggregates, size_t count)
{
	exposition_add_family(exposition, METRIC_GAUGE, PREFIX "overflow_keys", "",
			      "Keys of the last interval that were past the bound on series.");
	add_by_aggregate(exposition, aggregates, count, offsetof(struct totals, overflow_keys));
	exposition_add_family(exposition, METRIC_COUNTER, PREFIX "overflow_updates", "",
			      "Updates of keys that were past the bound on series.");
	add_by_aggregate(exposition, aggregates, count, offsetof(struct totals, overflow_updates));
	exposition_add_family(exposition, METRIC_COUNTER, PREFIX "retired_keys", "",
			      "Idle keys that were dropped to make room for new ones.");
	add_by_aggregate(exposition, aggregates, count, offsetof(struct totals, retired_keys));

	exposition_add_family(exposition, METRIC_GAUGE, PREFIX "read_timestamp", "_seconds",
			      "When the aggregates were last read.");
	if (count && catalog->reference_wall_ns)
		exposition_add_series(exposition, NULL, 0,
				      catalog_wall_ns(catalog, aggregates->head.end))
			->decimals = 9;
}
