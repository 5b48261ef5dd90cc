/* The report of --slowest, as text. */
#include "base/guard.h"
#include "base/text/units.h"
#include "views/names.h"
#include "views/slow/lines.h"
#include "views/slow/report.h"
#include "views/terminal.h"

#define PLAIN_WIDTH 100
#define NARROWEST 60

/* Under each row, the heaviest are shown if they have this share of the span. */
#define ROWS_SHOWN 5
#define LEAST_SHARE 0.01

#define DIFFERENCES_SHOWN 3
#define HEADING_INDENT 8

static void start_timed(struct lines *lines, u64 ns, u64 whole, u32 level)
{
	AUTO(out_free) struct out amount = {};

	out_duration(&amount, ns);
	out_printf(&amount, " %3.0f%%", 100 * (double)ns / (double)MAX(whole, 1));
	lines_start(lines, out_text(&amount), level);
}

static void put_rest(struct lines *lines, const struct account_row *parent, size_t first, u64 whole,
		     u32 level)
{
	u64 ns[THREAD_STATES] = {};

	for (size_t i = first; i < parent->rows.count; i++)
		ns[parent->rows.items[i]->example->state] += parent->rows.items[i]->ns;
	for (u32 state = 0; state < THREAD_STATES; state++) {
		/* Less than this would be shown as 0%. */
		if (ns[state] <= whole / 200)
			continue;
		start_timed(lines, ns[state], whole, level);
		if (parent->rows.items[0]->is_waker)
			out_string(lines->out, "for others, or in other spans\n");
		else
			out_printf(lines->out, "%s, the rest\n", state_word(state));
	}
}

static void put_rows(struct lines *lines, const struct account_row *parent, u64 whole, u32 level)
{
	size_t shown = 0;

	for (; shown < MIN(parent->rows.count, ROWS_SHOWN); shown++) {
		const struct account_row *row = parent->rows.items[shown];

		if (shown && (double)row->ns < LEAST_SHARE * (double)whole)
			break;
		start_timed(lines, row->ns, whole, level);
		lines_describe(lines, row);
		lines_end(lines, row->place);
		put_rows(lines, row, whole, level + 1);
	}
	put_rest(lines, parent, shown, whole, level);
}

static void put_path(struct lines *lines, const struct slow_span *span)
{
	AUTO(account_free) struct account account = {};

	account_add(&account, &span->path, false);
	account_sort(&account);
	put_rows(lines, &account.top, span->duration, 0);
}

static void put_stack(struct lines *lines, const char *amount, const struct slow_stack *stack)
{
	lines_start(lines, amount, 0);
	out_string(lines->out, state_word(stack->state));
	lines_end(lines, place_of(stack->stack));
}

static void put_samples(struct lines *lines, const struct slow_span *span)
{
	for (const struct slow_stack *stack = span->stacks;
	     stack < span->stacks + span->stack_count; stack++) {
		AUTO(out_free) struct out amount = {};

		out_printf(&amount, "%llu %3.0f%%", stack->samples,
			   100 * (double)stack->samples / (double)MAX(span->samples, 1));
		put_stack(lines, out_text(&amount), stack);
	}
}

static void put_times(struct out *out, const struct slow_span *span)
{
	for (u32 state = 0; state < THREAD_STATES; state++) {
		if (state == THREAD_UNSEEN && !span->spent[state])
			continue;
		out_printf(out, "%s ", state_word(state));
		out_duration(out, span->spent[state]);
		out_string(out, ", ");
	}
}

static void put_age(struct out *out, const struct slow_span *span)
{
	out_string(out, "unfinished after ");
	out_duration(out, span->duration);
	if (span->stopwatch) {
		out_string(out, " on the stopwatch ");
		escape_name(out, span->stopwatch);
	}
}

/* Empties `text`. */
static void put_folded(struct lines *lines, struct out *text, u32 indent)
{
	lines_start_plain(lines, indent);
	lines_fold(lines, text);
	out_char(lines->out, '\n');
	text->size = 0;
}

static void put_heading(struct lines *lines, const struct slow_span *span, size_t rank, bool timed)
{
	AUTO(out_free) struct out text = {};
	char spare[COMM_SIZE];

	out_printf(&text, "%2zu. ", rank);
	escape_name(&text, comm_or_tid(span->comm, span->tid, spare));
	out_printf(&text, " %d until %llu.%06llu: ", (s32)span->tid, span->end / NS_PER_SECOND,
		   span->end % NS_PER_SECOND / NS_PER_US);
	if (span->unfinished)
		put_age(&text, span);
	out_string(&text, span->unfinished && span->text.size ? ", " : "");
	out_bytes(&text, span->text.data, span->text.size);
	put_folded(lines, &text, HEADING_INDENT);

	out_string(&text, "    ");
	if (timed)
		put_times(&text, span);
	out_printf(&text, "%llu sample%s", span->samples, span->samples == 1 ? "" : "s");
	put_folded(lines, &text, HEADING_INDENT);
}

static void put_span(struct lines *lines, const struct slow_span *span, size_t rank, bool timed)
{
	put_heading(lines, span, rank, timed);
	(timed ? put_path : put_samples)(lines, span);
	/* Equal stacks have the same frames. */
	if (span->last.stack.depth && span->last.stack.frames != span->stacks[0].stack.frames)
		put_stack(lines, "at the end", &span->last);
}

/* Leaves in each top row's ns by how much its mean in the slow spans exceeds that in the quick. */
static void subtract_means(struct account *account, u64 slow_count, u64 quick_count)
{
	vec_for_each(entry, &account->top.rows) {
		struct account_row *row = *entry;

		row->quick_ns /= quick_count;
		row->ns /= slow_count;
		row->ns -= MIN(row->quick_ns, row->ns);
	}
	account_sort(account);
}

static void put_difference(struct lines *lines, const struct account_row *row)
{
	AUTO(out_free) struct out amount = {};

	out_char(&amount, '+');
	out_duration(&amount, row->ns);
	lines_start(lines, out_text(&amount), 0);
	lines_describe(lines, row);
	lines_end(lines, row->place);
}

/* A quick span takes at most half the mean of those listed. */
static void put_comparison(struct lines *lines, const struct slowest *slowest)
{
	AUTO(account_free) struct account account = {};
	AUTO(out_free) struct out text = {};
	u64 slow_mean, quick_mean, quick_count = 0;

	vec_for_each(span, &slowest->spans)
		account_add(&account, &(*span)->path, false);
	slow_mean = account.top.ns / slowest->spans.count;
	vec_for_each(span, &slowest->sample) {
		if ((*span)->duration > slow_mean / 2)
			continue;
		account_add(&account, &(*span)->path, true);
		quick_count++;
	}
	out_char(lines->out, '\n');
	if (!quick_count) {
		out_string(&text, "No span was much quicker.");
		if (!slowest->has_unsent_spans)
			out_string(&text, " A lower threshold would give some to compare with.");
		put_folded(lines, &text, 0);
		return;
	}
	quick_mean = account.top.quick_ns / quick_count;
	out_string(&text, "A quick span takes ");
	out_duration(&text, quick_mean);
	out_printf(&text, " (the mean of %llu). These take ", quick_count);
	out_duration(&text, slow_mean - quick_mean);
	out_string(&text, " more:");
	put_folded(lines, &text, 0);
	subtract_means(&account, slowest->spans.count, quick_count);
	for (size_t i = 0; i < MIN(account.top.rows.count, DIFFERENCES_SHOWN); i++)
		if ((double)account.top.rows.items[i]->ns >= LEAST_SHARE * (double)slow_mean)
			put_difference(lines, account.top.rows.items[i]);
}

void slow_report_text(struct out *out, const struct slowest *slowest, bool coloured, u32 width)
{
	struct lines lines = { out, .width = MAX(width ?: PLAIN_WIDTH, NARROWEST) };

	out_printf(out, "\n%s", coloured ? COLOUR_STRONG : "");
	escape_name(out, slowest->event);
	if (slowest->seen)
		out_printf(out, ": the slowest %zu of %llu", slowest->spans.count, slowest->seen);
	else
		out_string(out, ": no spans");
	out_printf(out, "%s\n", coloured ? COLOUR_END : "");
	for (size_t i = 0; i < slowest->spans.count; i++) {
		out_char(out, '\n');
		put_span(&lines, slowest->spans.items[i], i + 1, slowest->timed);
	}
	if (slowest->timed && slowest->spans.count)
		put_comparison(&lines, slowest);
}
