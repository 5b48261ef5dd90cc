/* The json view: one object a line, and a summary last. */
#include "views/aggregates/aggregate.h"
#include "views/json/values.h"
#include "views/slow/report.h"
#include "views/text/frame_texts.h"
#include "views/text/prefixes.h"
#include "views/shown.h"

struct json {
	struct output output;
	struct prefixes prefixes;
	struct frame_texts frames;
	bool command_lines, source_lines;
};

static struct json *json_of(struct view *view)
{
	return container_of(view, struct json, output.view);
}

static void open_object(struct out *out, const char *type)
{
	out_string(out, "{\"type\":\"");
	out_string(out, type);
	out_char(out, '"');
}

/* The keys that every record has, up to the whole seconds of `time`: this much can be cached. */
static void put_origin(struct out *out, const struct moment *moment)
{
	const struct record *record = moment->record;

	json_id(out, "cpu", record->cpu);
	json_id(out, "pid", record->pid);
	json_id(out, "tid", record->tid);
	json_string(out, "comm", moment->comm);
	json_key(out, "time");
	if (record->time >= NS_PER_SECOND)
		out_unsigned(out, record->time / NS_PER_SECOND);
}

static inline void finish_time(struct out *out, u64 time)
{
	if (likely(time >= NS_PER_SECOND))
		out_advance(out, put_9_digits(out_reserve(out, DIGITS_ROOM), time % NS_PER_SECOND));
	else
		out_unsigned(out, time);
}

static void open_record(struct out *out, const char *type, const struct moment *moment)
{
	open_object(out, type);
	put_origin(out, moment);
	finish_time(out, moment->record->time);
}

static void open_sample(struct json *json, const struct moment *moment)
{
	const struct event *event = moment->record->event;
	struct out *out = &json->output.buffer;
	const struct prefix *kept = prefixes_find(&json->prefixes, moment);
	const size_t start = out->size;

	if (likely(kept)) {
		out_kept_prefix(out, kept);
	} else {
		if (event->kind == EVENT_PRINT) {
			open_object(out, "print");
		} else {
			open_object(out, event->kind == EVENT_SAMPLED ? "sample" : "event");
			json_string(out, "name", event_short_name(event));
		}
		put_origin(out, moment);
		prefixes_keep(&json->prefixes, out, start, moment);
	}
	finish_time(out, moment->record->time);
}

static void put_bytes(struct out *out, const u8 *data, size_t size)
{
	out_char(out, '"');
	out_hex_bytes(out, data, size, 0);
	out_char(out, '"');
}

static void put_event_keys(struct out *out, const struct moment *moment)
{
	const struct record *record = moment->record;
	const struct schema *schema = record->event->schema;
	u64 duration;
	u32 subject;

	if (event_is_span(record->event) && payload_span(record, &duration, &subject)) {
		json_number(out, "duration", duration);
		if (subject != record->tid)
			json_id(out, "subject", subject);
	}
	json_key(out, "fields");
	json_payload(out, moment);
	if (!schema && !record->event->tracepoint) {
		json_key(out, "data");
		put_bytes(out, record->body, record->body_size);
	}
}

static void put_stack(struct json *json, const struct moment *moment)
{
	struct stack stack = output_stack(&json->output, moment);
	struct out *out = &json->output.buffer;

	out_string(out, ",\"stack\":[");
	for (const struct frame *frame = stack.frames; stack.depth--; frame++) {
		const size_t start = out->size;

		/*
		 * Not cached with source lines: a leaf and a caller at one address have different
		 * ones.
		 */
		if (json->source_lines) {
			json_frame(out, frame, moment->machine);
		} else if (!frame_texts_recall(&json->frames, out, frame, 0)) {
			json_frame(out, frame, NULL);
			frame_texts_keep(&json->frames, out, start, frame, 0);
		}
		if (stack.depth)
			out_char(out, ',');
	}
	out_char(out, ']');
}

static void json_sample(struct view *view, const struct moment *moment)
{
	struct json *json = json_of(view);
	struct out *out = &json->output.buffer;
	const struct record *record = moment->record;
	const struct event *event = record->event;

	open_sample(json, moment);
	if (json->command_lines)
		json_string(out, "cmdline", machine_cmdline(moment->machine, record->pid));
	if (event->kind == EVENT_PRINT) {
		json_key(out, "text");
		json_payload(out, moment);
	} else if (event->kind == EVENT_SAMPLED) {
		json_number(out, "period", record->period);
		if (json->output.spans->off_cpu)
			json_number(out, "weight", moment->weight_ns);
		if (event->attr.sample_type & PERF_SAMPLE_ADDR)
			json_address(out, "addr", record->addr);
	} else {
		put_event_keys(out, moment);
	}
	if (event->kind == EVENT_SAMPLED || output_shows_stacks(&json->output, event))
		put_stack(json, moment);
	out_string(out, "}\n");
}

static void json_slice(struct view *view, const struct moment *moment,
		       const struct state_slice *slice)
{
	struct output *output = output_of(view);
	struct out *out = &output->buffer;

	open_record(out, "stretch", moment);
	json_string(out, "state", thread_state_name(slice->state));
	json_number(out, "weight", slice->ns);
	json_cause_keys(out, slice->state, &slice->cause);
	json_key(out, "stack");
	json_stack(out, output_slice_stack(output, slice));
	out_string(out, "}\n");
}

static void json_slowest(struct view *view, const struct slowest *report)
{
	slow_report_json(&output_of(view)->buffer, report);
}

static void put_mapping(struct out *out, const struct record *record)
{
	const struct mmap_body *map = record->body;
	const struct mmap2_body *map2 = record->body;

	json_id(out, "process", map->pid);
	json_address(out, "addr", map->start);
	json_number(out, "len", map->length);
	json_number(out, "offset", map->offset);
	json_string(out, "path", record->header->type == PERF_RECORD_MMAP ? map->path : map2->path);
}

static void put_comm(struct out *out, const struct record *record)
{
	const struct comm_body *comm = record->body;

	json_id(out, "process", comm->pid);
	json_id(out, "thread", comm->tid);
	json_string(out, "name", comm->comm);
	json_bool(out, "exec", record->header->misc & PERF_RECORD_MISC_COMM_EXEC);
}

static void put_task(struct out *out, const struct record *record)
{
	const struct task_body *task = record->body;

	json_id(out, "process", task->pid);
	json_id(out, "thread", task->tid);
	json_id(out, "parent_process", task->parent_pid);
	json_id(out, "parent_thread", task->parent_tid);
}

static void put_switch(struct out *out, const struct record *record)
{
	json_bool(out, "out", record->header->misc & PERF_RECORD_MISC_SWITCH_OUT);
	json_bool(out, "preempted", record->header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
}

static void put_ksymbol(struct out *out, const struct record *record)
{
	json_ksymbol_keys(out, record->body);
}

static void put_bpf_event(struct out *out, const struct record *record)
{
	const struct bpf_event_body *program = record->body;

	json_number(out, "id", program->id);
	json_bool(out, "unload", program->type == PERF_BPF_EVENT_PROG_UNLOAD);
	json_key(out, "tag");
	put_bytes(out, program->tag, sizeof(program->tag));
}

static void json_sideband(struct view *view, const struct moment *moment)
{
	/* The kernel's LOST records are not here: they come as losses. */
	static const struct {
		const char *type;
		void (*put_keys)(struct out *out, const struct record *record);
	} kinds[] = {
		[PERF_RECORD_MMAP] = { "mmap", put_mapping },
		[PERF_RECORD_MMAP2] = { "mmap", put_mapping },
		[PERF_RECORD_COMM] = { "comm", put_comm },
		[PERF_RECORD_FORK] = { "fork", put_task },
		[PERF_RECORD_EXIT] = { "exit", put_task },
		[PERF_RECORD_SWITCH] = { "switch", put_switch },
		[PERF_RECORD_SWITCH_CPU_WIDE] = { "switch", put_switch },
		[PERF_RECORD_KSYMBOL] = { "ksymbol", put_ksymbol },
		[PERF_RECORD_BPF_EVENT] = { "bpf_event", put_bpf_event },
	};
	struct output *output = output_of(view);
	const u32 type = moment->record->header->type;

	if (type >= ARRAY_SIZE(kinds) || !kinds[type].type ||
	    !output_shows_sideband(output, moment))
		return;
	open_record(&output->buffer, kinds[type].type, moment);
	kinds[type].put_keys(&output->buffer, moment->record);
	out_string(&output->buffer, "}\n");
}

static void json_loss(struct view *view, const struct moment *moment, const struct loss *loss)
{
	struct out *out = &output_of(view)->buffer;

	open_record(out, "lost", moment);
	json_loss_keys(out, loss);
	out_string(out, "}\n");
}

static void json_aggregate(struct view *view, const struct moment *moment)
{
	struct output *output = output_of(view);

	aggregate_json(&output->buffer, output->catalog, moment, output->options);
}

static int json_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct out *out = &output_of(view)->buffer;

	open_object(out, "summary");
	json_ledger_keys(out, ledger);
	out_string(out, "}\n");
	return output_flush(view, err);
}

static int json_start(struct output *output, struct error *err)
{
	struct json *json = json_of(&output->view);

	(void)err;
	json->command_lines = columns_include(&output->options->columns, COLUMN_CMDLINE);
	json->source_lines = columns_include(&output->options->columns, COLUMN_SRCLINE);
	return 0;
}

const struct view_type json_view = {
	.name = "json",
	.size = sizeof(struct json),
	.view = {
		.sample = json_sample,
		.slice = json_slice,
		.slowest = json_slowest,
		.sideband = json_sideband,
		.loss = json_loss,
		.aggregate = json_aggregate,
		.shows_previews = true,
		.finish = json_finish,
	},
	.traits = {
		.records = ~0U,
		.columns = COLUMN_SRCLINE | COLUMN_CMDLINE,
		.fixed_columns = ~(u32)(COLUMN_SRCLINE | COLUMN_CMDLINE | COLUMN_TOD | COLUMN_SYMOFF),
		.keys = true,
		.times = TIMES_EVERYWHERE,
	},
	.start = json_start,
};
