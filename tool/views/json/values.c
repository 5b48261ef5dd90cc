#include "views/json/values.h"

void json_frame(struct out *out, const struct frame *frame, struct machine *source)
{
	out_string(out, "{\"addr\":");
	json_hex(out, frame->address);
	json_string(out, "sym", frame->symbol);
	json_string(out, "dso", frame->dso);
	if (frame->inlined)
		json_bool(out, "inlined", true);
	if (source)
		json_string(out, "srcline", machine_srcline(source, frame));
	out_char(out, '}');
}

void json_stack_with_lines(struct out *out, struct stack stack, struct machine *source)
{
	out_char(out, '[');
	for (u32 i = 0; i < stack.depth; i++) {
		if (i)
			out_char(out, ',');
		json_frame(out, &stack.frames[i], source);
	}
	out_char(out, ']');
}

void json_stack(struct out *out, struct stack stack)
{
	json_stack_with_lines(out, stack, NULL);
}

void json_payload(struct out *out, const struct moment *moment)
{
	const struct record *record = moment->record;

	if (record->event->schema || (record->event->tracepoint && record->body_size))
		payload_json(out, record, moment->context);
	else
		out_string(out, "null");
}

void json_ksymbol_keys(struct out *out, const struct ksymbol_body *symbol)
{
	json_string(out, "name", symbol->name);
	json_address(out, "addr", symbol->address);
	json_number(out, "len", symbol->length);
	json_bool(out, "unregister", symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
}

static void put_count(struct out *out, u64 count)
{
	if (count == LOSS_UNKNOWN)
		out_string(out, "null");
	else
		out_unsigned(out, count);
}

static void put_loss_details(struct out *out, const struct loss *loss)
{
	json_key(out, "count");
	put_count(out, loss->count);
	json_string(out, "unit", loss_unit_name(loss->unit));
	json_string(out, "subject", loss->subject[0] ? loss->subject : NULL);
	if (loss->error)
		json_string(out, "error", strerrorname_np(loss->error));
}

static void json_task(struct out *out, const struct named_task *task)
{
	out_string(out, "{\"comm\":");
	out_json_string(out, task->comm);
	json_id(out, "pid", (task->pid ?: NO_TASK));
	json_id(out, "tid", (task->tid ?: NO_TASK));
	out_char(out, '}');
}

void json_cause_keys(struct out *out, enum thread_state state, const struct wait_cause *cause)
{
	if (state == THREAD_BLOCKED)
		json_string(out, "wait", wait_name(cause->kind));
	if (state == THREAD_WAITING)
		json_bool(out, "throttled", cause->kind == WAIT_THROTTLED);
	if (cause->kind == WAIT_THREAD)
		json_key(out, "waker");
	if (cause->kind == WAIT_BEHIND)
		json_key(out, "behind");
	if (cause->kind == WAIT_THREAD || cause->kind == WAIT_BEHIND)
		json_task(out, &cause->task);
}

void json_loss_keys(struct out *out, const struct loss *loss)
{
	json_string(out, "cause", loss_cause_name(loss->cause));
	put_loss_details(out, loss);
}

/* The sum of the known counts. LOSS_UNKNOWN if that is 0 and the kernel could not count some. */
static u64 cause_total(const struct ledger *ledger, enum loss_cause cause)
{
	bool uncounted = false;
	u64 total = 0;

	vec_for_each(loss, &ledger->losses) {
		if (loss->cause == cause && loss->count == LOSS_UNKNOWN)
			uncounted = true;
		else if (loss->cause == cause)
			total += loss->count;
	}
	return uncounted && !total ? LOSS_UNKNOWN : total;
}

static void put_dump(struct out *out, const struct dump_body *dump)
{
	out_string(out, ",\"dump\":{\"start\":");
	out_unsigned(out, dump->start);
	json_number(out, "end", dump->end);
	json_bool(out, "cut_short", dump->wanted_start < dump->start);
	json_string(out, "trigger", dump->trigger);
	json_number(out, "trigger_time", dump->trigger_time);
	json_number(out, "triggers", dump->triggers);
	json_number(out, "missed_triggers", dump->missed);
	out_char(out, '}');
}

void json_ledger_keys(struct out *out, const struct ledger *ledger)
{
	json_number(out, "events", ledger->events);
	json_number(out, "samples", ledger->samples);
	json_number(out, "lost_events", ledger_lost(ledger, LOST_EVENTS));
	json_number(out, "lost_samples", ledger_lost(ledger, LOST_SAMPLES));
	json_number(out, "lost_records",
		    ledger_lost(ledger, LOST_RECORDS) + ledger_lost(ledger, LOST_SIDEBAND));
	json_number(out, "late", ledger->late);
	json_key(out, "unfinished");
	put_count(out, ledger->knows_unfinished ? ledger->unfinished : LOSS_UNKNOWN);
	if (ledger->dump.end)
		put_dump(out, &ledger->dump);
	json_key(out, "causes");
	for (u32 cause = 0; cause < LOSS_CAUSES; cause++) {
		out_char(out, cause ? ',' : '{');
		out_json_string(out, loss_cause_name(cause));
		out_char(out, ':');
		put_count(out, cause_total(ledger, cause));
	}
	out_string(out, "},\"losses\":[");
	vec_for_each(loss, &ledger->losses) {
		out_string(out, loss == ledger->losses.items ? "{\"cause\":" : ",{\"cause\":");
		out_json_string(out, loss_cause_name(loss->cause));
		put_loss_details(out, loss);
		out_char(out, '}');
	}
	out_char(out, ']');
}
