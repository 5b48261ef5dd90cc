/* The trace view: Trace Event JSON, for Perfetto and chrome://tracing, written as it comes. */
#include "base/alloc.h"
#include "views/aggregates/aggregate.h"
#include "views/json/values.h"
#include "views/shown.h"

#define SLICES_KEPT 1024

struct extent {
	u64 start, end;
};

/* A thread's row in the viewer. */
struct track {
	u32 pid, tid;
	char comm[COMM_SIZE];
	VEC(struct extent) slices; /* the latest outermost ones, the oldest first */
};

struct trace {
	struct output output;
	struct table tracks;
	struct out scratch;
	u64 overlaps, arrows;
	bool started;
};

static struct trace *trace_of(struct view *view)
{
	return container_of(view, struct trace, output.view);
}

static void put_microseconds(struct out *out, u64 ns)
{
	out_unsigned(out, ns / NS_PER_US);
	out_char(out, '.');
	out_unsigned_in(out, ns % NS_PER_US, 3, '0');
}

static void start_list(struct trace *trace)
{
	out_string(&trace->output.buffer, "{\"traceEvents\":[\n");
	trace->started = true;
}

/* `track` is NULL for what belongs to no thread. */
static void open_event(struct trace *trace, char phase, const char *name, const struct track *track,
		       u64 time)
{
	struct out *out = &trace->output.buffer;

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
	json_string(&trace->output.buffer, "cat", category);
	out_string(&trace->output.buffer, track ? ",\"s\":\"t\"" : ",\"s\":\"g\"");
}

static void put_label(struct trace *trace, const char *kind, const struct track *track,
		      const char *name)
{
	open_event(trace, 'M', kind, track, 0);
	out_string(&trace->output.buffer, ",\"args\":{\"name\":");
	out_json_string(&trace->output.buffer, name);
	out_string(&trace->output.buffer, "}}");
}

static void name_track(struct trace *trace, struct track *track, const char *comm,
		       struct machine *machine)
{
	const size_t size = strnlen(comm, COMM_SIZE - 1);
	const char *process;

	memcpy(track->comm, comm, size);
	track->comm[size] = '\0';
	put_label(trace, "thread_name", track, track->comm);
	process = track->pid == track->tid ? track->comm :
					     machine_comm(machine, track->pid, track->pid);
	if (process)
		put_label(trace, "process_name", track, process);
}

static void track_free(void *pointer)
{
	struct track *track = pointer;

	if (track)
		vec_free(&track->slices);
	free(track);
}

static struct track *find_track(struct trace *trace, u32 tid)
{
	struct track *track = table_get(&trace->tracks, tid);

	if (!track) {
		track = NEW(struct track);
		track->pid = track->tid = tid == NO_TASK ? 0 : tid;
		table_put(&trace->tracks, tid, track);
	}
	return track;
}

static struct track *track_of(struct trace *trace, const struct moment *moment)
{
	struct track *track = find_track(trace, moment->record->tid);

	if (moment->record->pid != NO_TASK)
		track->pid = moment->record->pid;
	if (moment->comm && strncmp(track->comm, moment->comm, COMM_SIZE - 1) != 0)
		name_track(trace, track, moment->comm, moment->machine);
	return track;
}

static struct track *track_of_subject(struct trace *trace, u32 tid, struct machine *machine)
{
	const struct record record = { .pid = find_track(trace, tid)->pid, .tid = tid };

	return track_of(trace, &(struct moment){ .record = &record,
						 .comm = machine_comm(machine, record.pid, tid),
						 .machine = machine });
}

/* Slices come in order of their ends. Returns false if this one would cross an earlier one. */
static bool nest(struct track *track, struct extent slice)
{
	struct extent *kept = track->slices.items;
	size_t count = track->slices.count;

	while (count && kept[count - 1].start >= slice.start)
		count--;
	if (count && kept[count - 1].end > slice.start)
		return false;
	if (count == SLICES_KEPT) {
		/* The older half becomes one slice, which no later one may start inside. */
		count /= 2;
		kept[count].start = kept->start;
		memmove(kept, kept + count, count * sizeof(slice));
	}
	track->slices.count = count;
	vec_push(&track->slices, slice);
	return true;
}

/* Viewers need a track's slices to nest. One that does not becomes an async pair, beside it. */
static bool open_slice(struct trace *trace, const char *category, const char *name,
		       struct track *track, struct extent slice)
{
	struct out *out = &trace->output.buffer;
	const bool nested = nest(track, slice);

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
	json_string(&trace->output.buffer, "cat", category);
	json_number(&trace->output.buffer, "id", trace->overlaps);
	out_char(&trace->output.buffer, '}');
}

static const char *name_of(struct trace *trace, const struct frame *frame)
{
	trace->scratch.size = 0;
	frame_name(&trace->scratch, frame);
	return out_text(&trace->scratch);
}

static void put_stack(struct trace *trace, struct stack stack)
{
	struct out *out = &trace->output.buffer;

	out_string(out, "\"stack\":[");
	for (u32 i = 0; i < stack.depth; i++) {
		if (i)
			out_char(out, ',');
		out_json_string(out, name_of(trace, &stack.frames[i]));
	}
	out_char(out, ']');
}

static void put_sample(struct trace *trace, const struct moment *moment)
{
	const struct record *record = moment->record;
	const struct track *track = track_of(trace, moment);
	const struct stack stack = output_stack(&trace->output, moment);
	struct out *out = &trace->output.buffer;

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
	struct out *out = &trace->output.buffer, *fields = &trace->scratch;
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
	if (output_shows_stacks(&trace->output, moment->record->event)) {
		/* The space keeps this key apart from the event's own fields. */
		out_string(out, out->size > start ? ",\"sent from\":{" : "\"sent from\":{");
		put_stack(trace, output_stack(&trace->output, moment));
		out_char(out, '}');
	}
	out_string(out, "}}");
}

static void trace_sample(struct view *view, const struct moment *moment)
{
	struct trace *trace = trace_of(view);
	const struct record *record = moment->record;
	const char *name = event_short_name(record->event);
	struct extent slice = { .end = record->time };
	struct track *track;
	u64 duration;
	u32 subject;
	bool nested;

	if (record->event->kind == EVENT_SAMPLED) {
		put_sample(trace, moment);
		return;
	}
	if (!event_is_span(record->event) || !payload_span(record, &duration, &subject)) {
		open_instant(trace, "event", name, track_of(trace, moment), record->time);
		put_fields(trace, moment);
		return;
	}
	track = subject == record->tid ? track_of(trace, moment) :
					 track_of_subject(trace, subject, moment->machine);
	slice.start = slice.end - MIN(duration, slice.end);
	nested = open_slice(trace, "span", name, track, slice);
	put_fields(trace, moment);
	if (!nested)
		end_async_slice(trace, "span", name, track, slice.end);
}

/* Each end of an arrow needs a slice to hold on to, so each gets one of no length. */
static void put_arrow_end(struct trace *trace, char phase, const char *name,
			  const struct track *track, u64 time)
{
	struct out *out = &trace->output.buffer;

	open_event(trace, 'X', name, track, time);
	out_string(out, ",\"cat\":\"wakeup\",\"dur\":0}");
	open_event(trace, phase, "wakeup", track, time);
	json_number(out, "id", trace->arrows);
	out_string(out, ",\"cat\":\"wakeup\",\"bp\":\"e\"}");
}

static void put_arrow(struct trace *trace, const struct moment *moment,
		      const struct named_task *waker)
{
	const struct record record = { .pid = waker->pid, .tid = waker->tid };
	const struct moment of_waker = { &record, waker->comm, .machine = moment->machine };

	trace->arrows++;
	put_arrow_end(trace, 's', "wakes", track_of(trace, &of_waker), moment->record->time);
	put_arrow_end(trace, 'f', "woken", track_of(trace, moment), moment->record->time);
}

static void trace_slice(struct view *view, const struct moment *moment,
			const struct state_slice *slice)
{
	struct trace *trace = trace_of(view);
	const u64 end = moment->record->time;
	const char *name = thread_state_name(slice->state);
	struct out *out = &trace->output.buffer;
	struct track *track;
	bool nested;

	if (slice->state != THREAD_WAITING && slice->state != THREAD_BLOCKED)
		return;
	track = track_of(trace, moment);
	/* Viewers add floating-point times, and slices that touch could seem to overlap. */
	nested = open_slice(trace, "off-cpu", name, track,
			    (struct extent){ end - slice->ns, end - 1 });
	out_string(out, nested ? ",\"cname\":\"thread_state_runnable\",\"args\":{" : ",\"args\":{");
	put_stack(trace, output_slice_stack(&trace->output, slice));
	json_cause_keys(out, slice->state, &slice->cause);
	out_string(out, "}}");
	if (!nested)
		end_async_slice(trace, "off-cpu", name, track, end);
	if (slice->cause.kind == WAIT_THREAD && slice->cause.task.tid)
		put_arrow(trace, moment, &slice->cause.task);
}

/* Learns each thread's process, since a span may be about a thread that has no samples. */
static void follow_tasks(struct trace *trace, const struct record *record)
{
	const struct task_body *task = record->body;
	const struct comm_body *comm = record->body;

	if (record->header->type == PERF_RECORD_COMM)
		find_track(trace, comm->tid)->pid = comm->pid;
	else if (record->header->type == PERF_RECORD_FORK)
		find_track(trace, task->tid)->pid = task->pid;
	else if (record->header->type == PERF_RECORD_EXIT)
		track_free(table_remove(&trace->tracks, task->tid));
}

static void trace_sideband(struct view *view, const struct moment *moment)
{
	struct trace *trace = trace_of(view);
	const struct record *record = moment->record;
	const struct ksymbol_body *symbol = record->body;
	struct out *out = &trace->output.buffer;

	follow_tasks(trace, record);
	/* What was there at the start has no time, and would stretch the viewer's scale. */
	if (record->header->type != PERF_RECORD_KSYMBOL || !record->time ||
	    !output_shows_sideband(&trace->output, moment))
		return;
	trace->scratch.size = 0;
	out_printf(&trace->scratch, "%s %s",
		   symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? "unload" : "load",
		   symbol->name);
	open_instant(trace, "bpf", out_text(&trace->scratch), NULL, record->time);
	out_string(out, ",\"args\":{\"type\":\"ksymbol\"");
	json_ksymbol_keys(out, symbol);
	out_string(out, "}}");
}

static void trace_loss(struct view *view, const struct moment *moment, const struct loss *loss)
{
	struct trace *trace = trace_of(view);
	struct out *out = &trace->output.buffer;

	trace->scratch.size = 0;
	out_string(&trace->scratch, "lost ");
	loss_describe(&trace->scratch, loss);
	open_instant(trace, "lost", out_text(&trace->scratch), NULL, moment->record->time);
	out_string(out, ",\"cname\":\"terrible\",\"args\":{\"type\":\"lost\"");
	json_loss_keys(out, loss);
	out_string(out, "}}");
}

static void trace_aggregate(struct view *view, const struct moment *moment)
{
	struct trace *trace = trace_of(view);
	struct out *out = &trace->output.buffer, *lines = &trace->scratch;

	lines->size = 0;
	aggregate_json(lines, trace->output.catalog, moment, trace->output.options);
	if (!lines->size)
		return;
	for (char *at = lines->data; at < lines->data + lines->size; at++)
		if (*at == '\n')
			*at = ',';
	open_instant(trace, "aggregate", "aggregate", NULL, moment->record->time);
	out_string(out, ",\"args\":{\"values\":[");
	out_bytes(out, lines->data, lines->size - 1);
	out_string(out, "]}}");
}

static int trace_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct trace *trace = trace_of(view);
	struct out *out = &trace->output.buffer;

	if (!trace->started)
		start_list(trace);
	out_string(out, "\n],\"displayTimeUnit\":\"ms\",\"otherData\":{\"type\":\"summary\"");
	json_ledger_keys(out, ledger);
	out_string(out, "}}\n");
	return output_flush(view, err);
}

static void trace_release(struct output *output)
{
	struct trace *trace = trace_of(&output->view);

	table_free(&trace->tracks, track_free);
	out_free(&trace->scratch);
}

const struct view_type trace_view = {
	.name = "trace",
	.size = sizeof(struct trace),
	.view = {
		.sample = trace_sample,
		.slice = trace_slice,
		.sideband = trace_sideband,
		.loss = trace_loss,
		.aggregate = trace_aggregate,
		.finish = trace_finish,
	},
	.is_document = true,
	.traits = { .records = SHOW_BPF | SHOW_LOST, .keys = true, .times = TIMES_EVERYWHERE },
	.release = trace_release,
};
