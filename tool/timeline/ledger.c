#include "timeline/ledger.h"

#include "base/guard.h"
#include "base/text/lines.h"
#include "base/text/units.h"

/* Beyond this many totals, losses are added up without their subjects. */
#define LEDGER_SUBJECTS_MAX 1024

static u64 add_counts(u64 a, u64 b)
{
	return a > LOSS_UNKNOWN - 1 - b ? LOSS_UNKNOWN - 1 : a + b;
}

static bool same_total(const struct loss *a, const struct loss *b)
{
	return a->cause == b->cause && a->unit == b->unit && a->error == b->error &&
	       (a->count == LOSS_UNKNOWN) == (b->count == LOSS_UNKNOWN) &&
	       strcmp(a->subject, b->subject) == 0;
}

static struct loss *find_total(const struct ledger *ledger, const struct loss *loss)
{
	vec_for_each(total, &ledger->losses)
		if (same_total(total, loss))
			return total;
	return NULL;
}

void ledger_add(struct ledger *ledger, const struct loss *loss)
{
	const struct loss nameless = loss_of(loss->cause, loss->unit, loss->count, NULL);
	struct loss *total = find_total(ledger, loss);

	if (!total && ledger->losses.count >= LEDGER_SUBJECTS_MAX) {
		loss = &nameless;
		total = find_total(ledger, loss);
	}
	if (!total)
		vec_push(&ledger->losses, *loss);
	else if (loss->count != LOSS_UNKNOWN)
		total->count = add_counts(total->count, loss->count);
}

void ledger_withdraw(struct ledger *ledger, const struct loss *loss)
{
	if (!loss->count)
		return;
	ledger->events -= loss->unit == LOST_EVENTS ? loss->count : 0;
	ledger->samples -= loss->unit == LOST_SAMPLES ? loss->count : 0;
	ledger_add(ledger, loss);
}

u64 ledger_lost(const struct ledger *ledger, enum loss_unit unit)
{
	u64 sum = 0;

	vec_for_each(loss, &ledger->losses)
		if (loss->unit == unit && loss->count != LOSS_UNKNOWN)
			sum = add_counts(sum, loss->count);
	return sum;
}

static void out_count(struct out *out, u64 count, const char *plural)
{
	out_unsigned(out, count);
	out_char(out, ' ');
	out_bytes(out, plural, strlen(plural) - (count == 1));
}

void loss_describe(struct out *out, const struct loss *loss)
{
	if (loss->count == LOSS_UNKNOWN)
		out_printf(out, "an unknown number of %s", loss_unit_name(loss->unit));
	else if (loss->unit == LOST_NANOSECONDS)
		out_duration(out, loss->count);
	else
		out_count(out, loss->count, loss_unit_name(loss->unit));
	if (loss->subject[0])
		out_printf(out, " of %s", loss->subject);
	out_printf(out, "%s%s", loss->count == LOSS_UNKNOWN ? ", if " : ": ",
		   loss_cause_text(loss->cause));
	if (loss->error)
		out_printf(out, " (%s)", strerrorname_np(loss->error) ?: "unknown error");
}

/* A cause that this kernel does not count may not have happened, so it gets no line of its own. */
static void describe_uncounted(struct out *out, const struct ledger *ledger)
{
	u32 causes = 0;

	vec_for_each(loss, &ledger->losses) {
		if (loss->count != LOSS_UNKNOWN || causes >> loss->cause & 1)
			continue;
		out_string(out, causes ? ", " : " (not countable here: ");
		out_string(out, loss_cause_name(loss->cause));
		causes |= 1U << loss->cause;
	}
	if (causes)
		out_char(out, ')');
}

void dump_describe(struct out *out, const struct dump_body *dump)
{
	out_duration(out, dump->end - dump->start);
	if (dump->wanted_start < dump->start) {
		out_string(out, " (--keep-size cut it short of ");
		out_duration(out, dump->end - dump->wanted_start);
		out_char(out, ')');
	}
	lines_printf(out, ", triggered by %s", dump->trigger);
	out_printf(out, " at %llu.%06llu", dump->trigger_time / NS_PER_SECOND,
		   dump->trigger_time % NS_PER_SECOND / NS_PER_US);
	if (dump->triggers > 1)
		out_printf(out, " and %llu more", dump->triggers - 1);
	if (dump->missed)
		out_printf(out, ", %llu of them before its start", dump->missed);
}

void ledger_describe(struct out *out, const struct ledger *ledger)
{
	struct out lines = {};

	vec_for_each(loss, &ledger->losses) {
		AUTO(out_free) struct out text = {};

		if (loss->count == LOSS_UNKNOWN)
			continue;
		loss_describe(&text, loss);
		lines_printf(&lines, "\n  %s%s%s", out_text(&text), loss->remedy[0] ? "; " : "",
			     loss->remedy);
	}
	if (ledger->dump.end) {
		out_string(out, "A dump of ");
		dump_describe(out, &ledger->dump);
		out_char(out, '\n');
	}
	out_count(out, ledger->events, "events");
	out_string(out, ", ");
	out_count(out, ledger->samples, "samples");
	if (ledger->unfinished)
		out_printf(out, ", %llu unfinished", ledger->unfinished);
	if (lines.size)
		out_printf(out, "; lost %llu events, %llu samples",
			   ledger_lost(ledger, LOST_EVENTS), ledger_lost(ledger, LOST_SAMPLES));
	else
		out_string(out, ", 0 lost");
	describe_uncounted(out, ledger);
	out_bytes(out, lines.data, lines.size);
	out_free(&lines);
}

void ledger_free(struct ledger *ledger)
{
	vec_free(&ledger->losses);
}
