/* The trace view: Trace Event JSON, for Perfetto and chrome://tracing, written as it comes. */
#include "views/json/values.h"
#include "views/shown.h"
#include "views/traces/tracks.h"

struct trace {
	struct tracks tracks;
	struct out scratch;
	u64 overlaps;
	bool started;
};

static struct trace *trace_of(struct tracks *tracks)
{
	return container_of(tracks, struct trace, tracks);
}

static void put_microseconds(struct out *out, u64 ns)
{
	out_unsigned(out, ns / NS_PER_US);
	out_char(out, '.');
	out_unsigned_in(out, ns % NS_PER_US, 3, '0');
}

static void start_list(struct trace *trace)
{
	out_string(&trace->tracks.output.buffer, "{\"traceEvents\":[\n");
	trace->started = true;
}

/* `track` is NULL for what belongs to no thread. */
static void open_event(struct trace *trace, char phase, const char *name, const struct track *track,
		       u64 time)
{
	struct out *out = &trace->tracks.output.buffer;

	if (trace->started)
		out_string(out, ",\n");
	else
		start_list(trace);
	out_string(out, "{\"ph\":\"");
	out_char(out, phase);
	out_char(out, '"');
	json_string(out, "name", name);
	json_number(out, "pid", track ? track->pid : 0);
	json_number(out, "tid", track ? track->tid : 0);
	json_key(out, "ts");
	put_microseconds(out, time);
}

static void open_instant(struct trace *trace, const char *category, const char *name,
			 const struct track *track, u64 time)
{
	open_event(trace, 'i', name, track, time);
	json_string(&trace->tracks.output.buffer, "cat", category);
	out_string(&trace->tracks.output.buffer, track ? ",\"s\":\"t\"" : ",\"s\":\"g\"");
}

static void put_label(struct trace *trace, const char *kind, const struct track *track,
		      const char *name)
{
	open_event(trace, 'M', kind, track, 0);
	out_string(&trace->tracks.output.buffer, ",\"args\":{\"name\":");
	out_json_string(&trace->tracks.output.buffer, name);
	out_string(&trace->tracks.output.buffer, "}}");
}

static void put_name(struct tracks *tracks, struct track *track, const char *process)
{
	put_label(trace_of(tracks), "thread_name", track, track->comm);
	if (process)
		put_label(trace_of(tracks), "process_name", track, process);
}

/* A slice that does not nest becomes an async pair, beside the track. */
static bool open_slice(struct trace *trace, const char *category, const char *name,
		       struct track *track, struct extent slice)
{
	struct out *out = &trace->tracks.output.buffer;
	const bool nested = track_nest(track, slice, true);

	open_event(trace, nested ? 'X' : 'b', name, track, slice.start);
	json_string(out, "cat", category);
	if (nested) {
		json_key(out, "dur");
		put_microseconds(out, slice.end - slice.start);
	} else {
		json_number(out, "id", ++trace->overlaps);
	}
	return nested;
}

static void end_async_slice(struct trace *trace, const char *category, const char *name,
			    const struct track *track, u64 time)
{
	open_event(trace, 'e', name, track, time);
	json_string(&trace->tracks.output.buffer, "cat", category);
	json_number(&trace->tracks.output.buffer, "id", trace->overlaps);
	out_char(&trace->tracks.output.buffer, '}');
}

static const char *name_of(struct trace *trace, const struct frame *frame)
{
	trace->scratch.size = 0;
	frame_name(&trace->scratch, frame);
	return out_text(&trace->scratch);
}

static void put_stack(struct trace *trace, struct stack stack)
{
	struct out *out = &trace->tracks.output.buffer;

	out_string(out, "\"stack\":[");
	for (u32 i = 0; i < stack.depth; i++) {
		if (i)
			out_char(out, ',');
		out_json_string(out, name_of(trace, &stack.frames[i]));
	}
	out_char(out, ']');
}

static void put_sample(struct tracks *tracks, struct track *track, const struct moment *moment)
{
	struct trace *trace = trace_of(tracks);
	const struct record *record = moment->record;
	const struct stack stack = output_stack(&trace->tracks.output, moment);
	struct out *out = &trace->tracks.output.buffer;

	open_instant(trace, "sample", stack.depth ? name_of(trace, stack.frames) : "[unknown]",
		     track, record->time);
	out_string(out, ",\"args\":{");
	put_stack(trace, stack);
	json_string(out, "event", record->event->name);
	json_number(out, "period", record->period);
	json_id(out, "cpu", record->cpu);
	out_string(out, "}}");
}

/* Writes the event's fields as `args`, and closes the object. */
static void put_fields(struct trace *trace, const struct moment *moment)
{
	struct out *out = &trace->tracks.output.buffer, *fields = &trace->scratch;
	size_t start;

	fields->size = 0;
	json_payload(fields, moment);
	out_string(out, ",\"args\":{");
	start = out->size;
	if (fields->data[0] == '{') {
		out_bytes(out, fields->data + 1, fields->size - 2);
	} else {
		out_string(out,
			   moment->record->event->kind == EVENT_PRINT ? "\"text\":" : "\"value\":");
		out_bytes(out, fields->data, fields->size);
	}
	if (output_shows_stacks(&trace->tracks.output, moment->record->event)) {
		/* The space keeps this key apart from the event's own fields. */
		out_string(out, out->size > start ? ",\"sent from\":{" : "\"sent from\":{");
		put_stack(trace, output_stack(&trace->tracks.output, moment));
		out_char(out, '}');
	}
	out_string(out, "}}");
}

static void put_event(struct tracks *tracks, struct track *track, const struct moment *moment)
{
	const struct record *record = moment->record;

	open_instant(trace_of(tracks), "event", event_short_name(record->event), track,
		     record->time);
	put_fields(trace_of(tracks), moment);
}

static void put_span(struct tracks *tracks, struct track *track, const struct moment *moment,
		     struct extent extent)
{
	struct trace *trace = trace_of(tracks);
	const char *name = event_short_name(moment->record->event);
	const bool nested = open_slice(trace, "span", name, track, extent);

	put_fields(trace, moment);
	if (!nested)
		end_async_slice(trace, "span", name, track, extent.end);
}

/* Each end of an arrow needs a slice to hold on to, so each gets one of no length. */
static void put_arrow_end(struct tracks *tracks, struct track *track, u64 time, bool is_waker)
{
	struct trace *trace = trace_of(tracks);
	struct out *out = &tracks->output.buffer;

	open_event(trace, 'X', arrow_end_name(is_waker), track, time);
	out_string(out, ",\"cat\":\"wakeup\",\"dur\":0}");
	open_event(trace, is_waker ? 's' : 'f', "wakeup", track, time);
	json_number(out, "id", tracks->arrows);
	out_string(out, ",\"cat\":\"wakeup\",\"bp\":\"e\"}");
}

static void put_state(struct tracks *tracks, struct track *track, const struct moment *moment,
		      const struct state_slice *slice)
{
	struct trace *trace = trace_of(tracks);
	const u64 end = moment->record->time;
	const char *name = thread_state_name(slice->state);
	struct out *out = &tracks->output.buffer;
	/* Viewers add floating-point times, and slices that touch could seem to overlap. */
	const bool nested = open_slice(trace, "off-cpu", name, track,
				       (struct extent){ end - slice->ns, end - 1 });

	out_string(out, nested ? ",\"cname\":\"thread_state_runnable\",\"args\":{" : ",\"args\":{");
	put_stack(trace, output_slice_stack(&tracks->output, slice));
	json_cause_keys(out, slice->state, &slice->cause);
	out_string(out, "}}");
	if (!nested)
		end_async_slice(trace, "off-cpu", name, track, end);
}

static void put_mark(struct tracks *tracks, const struct mark *mark)
{
	struct out *out = &tracks->output.buffer;

	open_instant(trace_of(tracks), mark->category, mark->name, NULL, mark->time);
	if (mark->is_loss)
		json_string(out, "cname", "terrible");
	json_key(out, "args");
	out_string(out, mark->details);
	out_char(out, '}');
}

static int trace_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct trace *trace = trace_of(tracks_of(view));
	struct out *out = &trace->tracks.output.buffer;

	if (!trace->started)
		start_list(trace);
	out_string(out, "\n],\"displayTimeUnit\":\"ms\",\"otherData\":{\"type\":\"summary\"");
	json_ledger_keys(out, ledger);
	out_string(out, "}}\n");
	return output_flush(view, err);
}

static int trace_start(struct output *output, struct error *err)
{
	static const struct track_ops ops = {
		.track_size = sizeof(struct track),
		.name = put_name,
		.sample = put_sample,
		.event = put_event,
		.span = put_span,
		.state = put_state,
		.arrow = put_arrow_end,
		.mark = put_mark,
	};

	(void)err;
	tracks_of(&output->view)->ops = &ops;
	return 0;
}

static void trace_release(struct output *output)
{
	struct trace *trace = trace_of(tracks_of(&output->view));

	tracks_release(&trace->tracks);
	out_free(&trace->scratch);
}

const struct view_type trace_view = {
	.name = "trace",
	.size = sizeof(struct trace),
	.view = {
		.sample = tracks_sample,
		.slice = tracks_slice,
		.sideband = tracks_sideband,
		.loss = tracks_loss,
		.aggregate = tracks_aggregate,
		.finish = trace_finish,
	},
	.is_document = true,
	.traits = TRACKS_TRAITS,
	.start = trace_start,
	.release = trace_release,
};
