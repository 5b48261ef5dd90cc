/* The text view: that of perf script, with the columns of perf 6.12. */
#include <time.h>

#include "base/text/escape.h"
#include "views/aggregates/aggregate.h"
#include "views/slow/report.h"
#include "views/terminal.h"
#include "views/text/frames.h"
#include "views/text/prefixes.h"
#include "views/text/records.h"
#include "views/shown.h"

#define COMM_WIDTH 16
#define ID_WIDTH 7
#define SECONDS_WIDTH 5
#define PERIOD_WIDTH 10
#define ADDRESS_WIDTH 16
#define SHORT_NAME_SIZE 48
#define USUAL_HEAD_ROOM (PREFIX_SIZE + 2 * DIGITS_ROOM + PERIOD_WIDTH + SHORT_NAME_SIZE)

/* How the lines of one event look. */
struct layout {
	u32 columns;
	bool flush_left; /* the name is not padded, to stand out from the call chain below it */
	struct out name;

	/* The fast path: a line with a time, perhaps a period, and a name that fits here. */
	bool is_usual;
	char short_name[SHORT_NAME_SIZE];
};

struct text {
	struct output output;
	VEC(struct layout) layouts; /* by event.index */
	struct layout own_layout;   /* for the tool's own records */
	struct prefixes prefixes;
	struct frame_texts frames;
	struct out scratch;
	time_t date_second;
	char date[64];
};

static struct text *text_of(struct view *view)
{
	return container_of(view, struct text, output.view);
}

static void put_event_name(struct text *text, struct out *out, const char *name)
{
	size_t width = strlen(name);

	vec_for_each(event, &text->output.catalog->events)
		width = MAX(width, strlen((*event)->name));
	out_repeat(out, ' ', width - strlen(name));
	output_colour(&text->output, out, COLOUR_EVENT);
	escape_name(out, name);
	out_char(out, ':');
	output_colour(&text->output, out, COLOUR_END);
	out_char(out, ' ');
}

static void prepare_short_name(struct layout *layout)
{
	const u32 needed = COLUMN_TIME | COLUMN_EVENT;

	if ((layout->columns & (needed | COLUMN_CMDLINE)) != needed ||
	    layout->name.size > SHORT_NAME_SIZE)
		return;
	memcpy(layout->short_name, layout->name.data, layout->name.size);
	layout->is_usual = true;
}

static NEVER_INLINE struct layout make_layout(struct text *text, const struct event *event)
{
	const struct output *output = &text->output;
	struct layout layout = {
		.columns = columns_of(&output->options->columns, output->catalog, event,
				      !output->hides_stacks),
	};

	if (event && event->kind != EVENT_SIDEBAND) {
		layout.flush_left =
			(layout.columns & COLUMN_IP) && output_shows_stacks(output, event);
		put_event_name(text, &layout.name, event->name);
		prepare_short_name(&layout);
	} else if (!output->catalog->prints_like_perf) {
		/* An indented line among call chains would be taken for a frame. */
		vec_for_each(other, &output->catalog->events)
			layout.flush_left |=
				output_shows_stacks(output, *other) && event_is_shown(*other);
	} else if (event) {
		layout.flush_left =
			(layout.columns & COLUMN_IP) && output_shows_stacks(output, event);
	}
	return layout;
}

static inline const struct layout *layout_of(struct text *text, const struct event *event)
{
	while (unlikely(event->index >= text->layouts.count))
		vec_push(
			&text->layouts,
			make_layout(text, text->output.catalog->events.items[text->layouts.count]));
	return &text->layouts.items[event->index];
}

static void put_id(struct out *out, u32 id, void (*align)(struct out *, size_t, size_t))
{
	const size_t start = out->size;

	out_signed(out, (s32)id);
	align(out, start, ID_WIDTH);
}

static void put_task(struct out *out, const struct layout *layout, const struct moment *moment)
{
	const struct record *record = moment->record;
	const size_t start = out->size;
	char spare[COMM_SIZE];

	if (layout->columns & COLUMN_COMM) {
		escape_name(out, comm_or_tid(moment->comm, record->tid, spare));
		out_align_right(out, start, layout->flush_left ? 0 : COMM_WIDTH);
		out_char(out, ' ');
	}
	if (layout->columns & (COLUMN_PID | COLUMN_TID)) {
		put_id(out, layout->columns & COLUMN_PID ? record->pid : record->tid,
		       out_align_right);
		if ((layout->columns & COLUMN_PID) && (layout->columns & COLUMN_TID)) {
			out_char(out, '/');
			put_id(out, record->tid, out_align_left);
		}
		out_char(out, ' ');
	}
	if (layout->columns & COLUMN_CPU) {
		out_char(out, '[');
		if (record->cpu == NO_CPU)
			out_string(out, "-01");
		else
			out_unsigned_in(out, record->cpu, 3, '0');
		out_string(out, "] ");
	}
}

static inline char *put_fraction(const struct text *text, char *at, u32 ns)
{
	return text->output.options->nanoseconds ? put_9_digits(at, ns) :
						   put_6_digits(at, ns / (u32)NS_PER_US);
}

static void add_fraction(struct text *text, u64 time)
{
	struct out *out = &text->output.buffer;

	out_advance(out, put_fraction(text, out_reserve(out, DIGITS_ROOM), time % NS_PER_SECOND));
}

static void put_time_of_day(struct text *text, u64 time)
{
	const u64 wall_ns = catalog_wall_ns(text->output.catalog, time);
	const time_t second = (time_t)(wall_ns / NS_PER_SECOND);
	struct tm parts;

	if ((second != text->date_second || !text->date[0]) && localtime_r(&second, &parts) &&
	    strftime(text->date, sizeof(text->date), "%F %H:%M:%S.", &parts))
		text->date_second = second;
	out_string(&text->output.buffer, text->date);
	add_fraction(text, wall_ns);
	out_char(&text->output.buffer, ' ');
}

/* The start of a line, as far as the decimal point of its time. */
static void put_prefix(struct text *text, const struct layout *layout, const struct moment *moment)
{
	struct out *out = &text->output.buffer;

	put_task(out, layout, moment);
	if (layout->columns & COLUMN_TOD)
		put_time_of_day(text, moment->record->time);
	if (layout->columns & COLUMN_TIME) {
		out_unsigned_in(out, moment->record->time / NS_PER_SECOND, SECONDS_WIDTH, ' ');
		out_char(out, '.');
	}
}

static inline void finish_time(struct text *text, const struct layout *layout, u64 time)
{
	if (layout->columns & COLUMN_TIME) {
		add_fraction(text, time);
		out_string(&text->output.buffer, ": ");
	}
}

static void put_cmdline(struct out *out, const struct moment *moment)
{
	const char *line = machine_cmdline(moment->machine, moment->record->pid);

	if (!line) {
		out_string(out, "[unknown] ");
		return;
	}
	out_char(out, '"');
	escape_name(out, line);
	out_string(out, "\" ");
}

static void finish_head(struct text *text, const struct layout *layout, const struct moment *moment,
			u64 period)
{
	struct out *out = &text->output.buffer;

	finish_time(text, layout, moment->record->time);
	if (layout->columns & COLUMN_CMDLINE)
		put_cmdline(out, moment);
	if (layout->columns & COLUMN_PERIOD) {
		out_unsigned_in(out, period, PERIOD_WIDTH, ' ');
		out_char(out, ' ');
	}
}

/* A sample's line as far as its event's name, whatever the columns. */
static NEVER_INLINE void put_any_head(struct text *text, const struct layout *layout,
				      const struct moment *moment, const struct prefix *kept)
{
	struct out *out = &text->output.buffer;
	const size_t start = out->size;

	if (kept) {
		out_kept_prefix(out, kept);
	} else {
		put_prefix(text, layout, moment);
		if (!(layout->columns & COLUMN_TOD))
			prefixes_keep(&text->prefixes, out, start, moment);
	}
	finish_head(text, layout, moment, moment->record->period);
	if (layout->columns & COLUMN_EVENT)
		out_bytes(out, layout->name.data, layout->name.size);
}

static inline void put_sample_head(struct text *text, const struct layout *layout,
				   const struct moment *moment)
{
	const struct prefix *kept = prefixes_find(&text->prefixes, moment);
	struct out *out = &text->output.buffer;
	char *at;

	if (unlikely(!kept || !layout->is_usual)) {
		put_any_head(text, layout, moment, kept);
		return;
	}
	at = put_kept_prefix(out_reserve(out, USUAL_HEAD_ROOM), kept);
	at = put_fraction(text, at, moment->record->time - kept->second_start);
	at = mempcpy(at, ": ", 2);
	if (layout->columns & COLUMN_PERIOD) {
		at = put_unsigned_in(at, moment->record->period, PERIOD_WIDTH, ' ');
		*at++ = ' ';
	}
	memcpy(at, layout->short_name, SHORT_NAME_SIZE);
	out_advance(out, at + layout->name.size);
}

static void put_frames(struct text *text, u32 columns, const struct moment *moment)
{
	if (output_shows_stacks(&text->output, moment->record->event)) {
		text_stack(&text->output, &text->frames, columns, moment, moment_stack(moment));
		return;
	}
	out_char(&text->output.buffer, ' ');
	text_frame(&text->output, columns, moment, moment_leaf(moment));
}

static bool is_page_fault(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
						    attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
						    attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static void put_data_address(struct text *text, u32 columns, const struct moment *moment)
{
	const struct record *record = moment->record;

	out_hex_in(&text->output.buffer, record->addr, ADDRESS_WIDTH, ' ');
	if (is_page_fault(&record->event->attr))
		text_symbol(&text->output, columns,
			    machine_frame_in(moment->machine, record, record->addr));
}

static NEVER_INLINE void put_after_payload(struct text *text, u32 columns,
					   const struct moment *moment)
{
	const struct record *record = moment->record;

	if (columns & COLUMN_ADDR)
		put_data_address(text, columns, moment);
	if (columns & COLUMN_IP)
		put_frames(text, columns, moment);
	if ((columns & COLUMN_BPF_OUTPUT) && record->event->kind == EVENT_BPF_OUTPUT &&
	    !record->event->schema)
		text_bpf_output(&text->output.buffer, record->body, record->body_size);
}

static void text_sample(struct view *view, const struct moment *moment)
{
	struct text *text = text_of(view);
	struct out *out = &text->output.buffer;
	const struct record *record = moment->record;
	const struct event *event = record->event;
	const struct layout *layout = layout_of(text, event);
	const u32 columns = layout->columns;

	if (unlikely(!columns))
		return;
	put_sample_head(text, layout, moment);
	if ((columns & COLUMN_TRACE) && (event->schema || (event->tracepoint && record->body_size)))
		payload_text(out, record, moment->context);
	if (columns & (COLUMN_ADDR | COLUMN_IP | COLUMN_BPF_OUTPUT))
		put_after_payload(text, columns, moment);
	out_char(out, '\n');
}

/* Prints a slice like a cpu-clock sample, with its length as the period. */
static void text_slice(struct view *view, const struct moment *moment,
		       const struct state_slice *slice)
{
	struct text *text = text_of(view);
	struct out *out = &text->output.buffer;
	const struct layout *layout = layout_of(text, moment->record->event);

	if (!layout->columns)
		return;
	put_prefix(text, layout, moment);
	finish_head(text, layout, moment, slice->ns);
	if (layout->columns & COLUMN_EVENT)
		put_event_name(text, out, thread_state_name(slice->state));
	if (layout->flush_left)
		text_stack(&text->output, &text->frames, layout->columns & ~COLUMN_SRCLINE, moment,
			   slice->stack);
	out_char(out, '\n');
}

static void text_slowest(struct view *view, const struct slowest *report)
{
	struct output *output = output_of(view);

	slow_report_text(&output->buffer, report, output->coloured,
			 output->fitted ? terminal_width(output->fd) : 0);
}

static void put_head(struct text *text, const struct moment *moment)
{
	const struct event *event = moment->record->event;
	const struct layout *layout = &text->own_layout;

	if (event && text->output.catalog->prints_like_perf)
		layout = layout_of(text, event);
	else if (!layout->columns)
		text->own_layout = make_layout(text, NULL);
	put_prefix(text, layout, moment);
	finish_time(text, layout, moment->record->time);
}

/* perf names the task that the record is about, which need not be the one that sent it. */
static const char *sideband_comm(const struct moment *moment, char spare[static COMM_SIZE])
{
	const struct task_body *task = moment->record->body;
	const struct comm_body *ids = moment->record->body;
	u32 tid;

	switch (moment->record->header->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		tid = task->tid;
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		tid = ids->tid;
		break;
	default:
		return moment->comm;
	}
	/* The kernel's mappings are those of thread 0 in process -1. */
	return comm_or_tid(machine_comm(moment->machine, tid ? ids->pid : 0, tid), tid, spare);
}

static void text_other_record(struct view *view, const struct moment *moment)
{
	struct text *text = text_of(view);
	struct out *out = &text->output.buffer;
	struct moment named = *moment;
	char spare[COMM_SIZE];

	if (!output_shows_sideband(&text->output, moment))
		return;
	named.comm = sideband_comm(moment, spare);
	output_colour(&text->output, out, COLOUR_FAINT);
	put_head(text, &named);
	text_sideband(out, moment->record);
	output_colour(&text->output, out, COLOUR_END);
	out_char(out, '\n');
}

static void text_loss(struct view *view, const struct moment *moment, const struct loss *loss)
{
	struct text *text = text_of(view);
	struct out *out = &text->output.buffer;

	if (text->output.catalog->prints_like_perf || output_has_only_aggregates(&text->output))
		return;
	text->scratch.size = 0;
	loss_describe(&text->scratch, loss);
	output_colour(&text->output, out, COLOUR_LOSS);
	put_head(text, moment);
	out_string(out, "PERF_RECORD_LOST lost ");
	escape_text(out, text->scratch.data, text->scratch.size);
	output_colour(&text->output, out, COLOUR_END);
	out_char(out, '\n');
}

static void text_aggregate(struct view *view, const struct moment *moment)
{
	struct output *output = output_of(view);

	aggregate_text(&output->buffer, output->catalog, moment, output->options,
		       output->fitted ? terminal_width(output->fd) : 0);
}

static int text_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	(void)ledger;
	return output_flush(view, err);
}

static int text_start(struct output *output, struct error *err)
{
	out_string(&output->buffer, output->options->heading ?: "");
	return columns_check(&output->options->columns, output->catalog, err);
}

static void text_release(struct output *output)
{
	struct text *text = text_of(&output->view);

	vec_for_each(layout, &text->layouts)
		out_free(&layout->name);
	vec_free(&text->layouts);
	out_free(&text->scratch);
}

const struct view_type text_view = {
	.name = "text",
	.size = sizeof(struct text),
	.view = {
		.sample = text_sample,
		.slice = text_slice,
		.slowest = text_slowest,
		.sideband = text_other_record,
		.loss = text_loss,
		.aggregate = text_aggregate,
		.shows_previews = true,
		.finish = text_finish,
	},
	.adapts_to_terminal = true,
	.traits = { .records = ~0U, .columns = ~0U, .keys = true, .times = TIMES_ON_LINES },
	.start = text_start,
	.release = text_release,
};
