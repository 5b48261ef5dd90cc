/* The perfetto view: Perfetto's own format, written as it comes. */
#include "base/clock.h"
#include "views/json/values.h"
#include "views/shown.h"
#include "views/traces/counters.h"
#include "views/traces/sequence.h"
#include "views/traces/tracks.h"

/* A live run writes this often at least. Smaller batches would not compress. */
#define BATCH_AGE_MAX (5 * NS_PER_SECOND)

#define KERNEL_MODE 1
#define USER_MODE 2

/* A track under a thread's own, whose slices follow each other. */
struct lane {
	u64 id, end;
};

typedef VEC(struct lane) lane_list; /* the last to be used is the last */

struct thread_track {
	struct track track;
	u64 id; /* 0 until it is needed */
	u32 described_pid;
	lane_list states, spans; /* those spans that do not nest */
};

struct perfetto {
	struct tracks tracks;
	struct packets packets;
	VEC(struct sequence *) sequences; /* the main one, then by the index of a sampled event */
	struct counters counters;
	u64 marks;	     /* their track */
	u64 forgotten_until; /* the last end of a span of any thread that has exited */
	u64 written_at;
	struct out name, json;
};

static struct perfetto *perfetto_of(struct tracks *tracks)
{
	return container_of(tracks, struct perfetto, tracks);
}

static char *escaped(struct out *out, const char *text)
{
	out->size = 0;
	escape_name(out, text);
	return (char *)out_text(out);
}

/* Perfetto knows a sample's event by its sequence. */
static struct sequence *sequence_of(struct perfetto *perfetto, u32 number, const char *event)
{
	struct sequence **sequence;

	while (perfetto->sequences.count < number)
		vec_push(&perfetto->sequences, NULL);
	sequence = &perfetto->sequences.items[number - 1];
	*sequence = *sequence ?: sequence_create(&perfetto->packets, number, event);
	return *sequence;
}

/* Its id comes from the thread's, since Perfetto takes a second track for a second thread. */
static struct thread_track *described(struct perfetto *perfetto, struct track *track)
{
	struct thread_track *own = container_of(track, struct thread_track, track);
	const u32 ids[] = { perfetto->packets.machine, track->pid, track->tid };
	Perfetto__Track message = PERFETTO__TRACK__INIT;
	Perfetto__Thread thread = PERFETTO__THREAD__INIT;

	if (own->id && own->described_pid == track->pid)
		return own;
	/* We no longer know what a span about a thread that has exited would cross. */
	if (!own->id && !track->is_announced)
		track_nest(track, (struct extent){ 0, perfetto->forgotten_until }, false);
	thread.pid = (s32)(own->described_pid = track->pid);
	thread.tid = (s32)track->tid;
	message.id = hash_bytes(ids, sizeof(ids));
	message.thread = &thread;
	own->id = packets_put_track(&perfetto->packets, &message);
	return own;
}

static void put_name(struct tracks *tracks, struct track *track, const char *process_name)
{
	struct perfetto *perfetto = perfetto_of(tracks);
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;
	Perfetto__Tasks tasks = PERFETTO__TASKS__INIT;
	Perfetto__ProcessName process = PERFETTO__PROCESS_NAME__INIT;
	Perfetto__ThreadName thread = PERFETTO__THREAD_NAME__INIT;

	process.pid = thread.pid = (s32)track->pid;
	process.name = escaped(&perfetto->json, process_name ?: "");
	thread.tid = (s32)track->tid;
	thread.name = escaped(&perfetto->name, track->comm);
	tasks.process = process_name ? &process : NULL;
	tasks.thread = &thread;
	packet.tasks = &tasks;
	packets_put(&perfetto->packets, &packet, tracks->now);
}

static void put_sample(struct tracks *tracks, struct track *track, const struct moment *moment)
{
	struct perfetto *perfetto = perfetto_of(tracks);
	const struct record *record = moment->record;
	const struct stack stack = output_stack(&tracks->output, moment);
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;
	Perfetto__Sample sample = PERFETTO__SAMPLE__INIT;

	SET(packet, sequence, MAIN_SEQUENCE + 1 + record->event->index);
	sample.pid = track->pid;
	sample.tid = track->tid;
	if (record->cpu != NO_CPU)
		SET(sample, cpu, record->cpu);
	if (stack.depth)
		SET(sample, mode, stack.frames->kind == FRAME_USER ? USER_MODE : KERNEL_MODE);
	sample.stack = sequence_stack(sequence_of(perfetto, packet.sequence, record->event->name),
				      moment->machine, record->pid, stack);
	packet.sample = &sample;
	packets_put(&perfetto->packets, &packet, record->time ?: 1);
}

/* An event with its arguments. It points into itself. */
struct full_event {
	Perfetto__Event event;
	Perfetto__Argument arguments[2], *list[2];
};

static void start_event(struct full_event *full, u64 track, Perfetto__Event__Type type,
			const char *category, const char *name)
{
	full->event = event_on(track, type);
	full->event.category = (char *)category;
	full->event.name = (char *)name;
	full->event.arguments = full->list;
}

static Perfetto__Argument *add_argument(struct full_event *full, const char *name)
{
	Perfetto__Argument *argument = &full->arguments[full->event.n_arguments];

	perfetto__argument__init(argument);
	argument->name = (char *)name;
	return full->list[full->event.n_arguments++] = argument;
}

/* As text: older readers count an event's own field for a stack as an error. */
static void add_stack(struct perfetto *perfetto, struct full_event *full,
		      const struct moment *moment, struct stack stack)
{
	struct sequence *sequence = sequence_of(perfetto, MAIN_SEQUENCE, NULL);
	Perfetto__Argument *argument;

	if (!stack.depth)
		return;
	argument = add_argument(full, "stack");
	SET(*argument, text,
	    sequence_stack_text(sequence, moment->machine, moment->record->pid, stack));
}

static void put_with_fields(struct perfetto *perfetto, const struct moment *moment, u64 track,
			    Perfetto__Event__Type type, u64 time)
{
	const struct event *event = moment->record->event;
	struct full_event full;

	start_event(&full, track, type, type == PERFETTO__EVENT__TYPE__BEGIN ? "span" : "event",
		    escaped(&perfetto->name, event_short_name(event)));
	perfetto->json.size = 0;
	json_payload(&perfetto->json, moment);
	add_argument(&full, event->kind == EVENT_PRINT ? "text" : "fields")->json =
		(char *)out_text(&perfetto->json);
	if (output_shows_stacks(&perfetto->tracks.output, event))
		add_stack(perfetto, &full, moment, moment_stack(moment));
	packets_put_event(&perfetto->packets, &full.event, time);
}

static void put_event(struct tracks *tracks, struct track *track, const struct moment *moment)
{
	struct perfetto *perfetto = perfetto_of(tracks);

	put_with_fields(perfetto, moment, described(perfetto, track)->id,
			PERFETTO__EVENT__TYPE__INSTANT, moment->record->time);
}

static void end_slice(struct perfetto *perfetto, u64 track, u64 time)
{
	Perfetto__Event event = event_on(track, PERFETTO__EVENT__TYPE__END);

	packets_put_event(&perfetto->packets, &event, time);
}

/* The lane that fell free last, or a new one. The viewer shows those of one name as one. */
static u64 take_lane(struct perfetto *perfetto, const struct thread_track *own, lane_list *lanes,
		     struct extent slice)
{
	Perfetto__Track track = PERFETTO__TRACK__INIT;
	size_t at = lanes->count;

	while (at && lanes->items[at - 1].end > slice.start)
		at--;
	if (at) {
		track.id = lanes->items[at - 1].id;
		memmove(lanes->items + at - 1, lanes->items + at,
			(lanes->count-- - at) * sizeof(struct lane));
	} else {
		track.name = lanes == &own->states ? "state" : "overlapping spans";
		track.has_parent = true;
		track.parent = own->id;
		packets_put_track(&perfetto->packets, &track);
	}
	vec_push(lanes, (struct lane){ track.id, slice.end });
	return track.id;
}

static void put_span(struct tracks *tracks, struct track *track, const struct moment *moment,
		     struct extent extent)
{
	struct perfetto *perfetto = perfetto_of(tracks);
	struct thread_track *own = described(perfetto, track);
	const u64 id = track_nest(track, extent, false) ?
			       own->id :
			       take_lane(perfetto, own, &own->spans, extent);

	put_with_fields(perfetto, moment, id, PERFETTO__EVENT__TYPE__BEGIN, extent.start);
	end_slice(perfetto, id, extent.end);
}

static void put_state(struct tracks *tracks, struct track *track, const struct moment *moment,
		      const struct state_slice *slice)
{
	struct perfetto *perfetto = perfetto_of(tracks);
	struct thread_track *own = described(perfetto, track);
	const u64 end = moment->record->time;
	const struct extent extent = { end - MIN(slice->ns, end), end };
	struct out *cause = &perfetto->json;
	struct full_event full;

	start_event(&full, take_lane(perfetto, own, &own->states, extent),
		    PERFETTO__EVENT__TYPE__BEGIN, "off-cpu", thread_state_name(slice->state));
	cause->size = 0;
	json_cause_keys(cause, slice->state, &slice->cause);
	out_char(cause, '}');
	*cause->data = '{'; /* in place of the first comma */
	add_argument(&full, "cause")->json = (char *)out_text(cause);
	add_stack(perfetto, &full, moment, output_slice_stack(&tracks->output, slice));
	packets_put_event(&perfetto->packets, &full.event, extent.start);
	end_slice(perfetto, full.event.track, end);
}

static void put_arrow_end(struct tracks *tracks, struct track *track, u64 time, bool is_waker)
{
	struct perfetto *perfetto = perfetto_of(tracks);
	const u64 id = perfetto->packets.run + tracks->arrows;
	struct full_event full;

	start_event(&full, described(perfetto, track)->id, PERFETTO__EVENT__TYPE__INSTANT, "wakeup",
		    arrow_end_name(is_waker));
	if (is_waker)
		SET(full.event, arrow_from, id);
	else
		SET(full.event, arrow_to, id);
	packets_put_event(&perfetto->packets, &full.event, time);
}

static void put_mark(struct tracks *tracks, const struct mark *mark)
{
	struct perfetto *perfetto = perfetto_of(tracks);
	const char *host = tracks->output.catalog->hostname;
	Perfetto__Track track = PERFETTO__TRACK__INIT;
	struct full_event full;

	if (!perfetto->marks) {
		track.name = escaped(&perfetto->name, host && *host ? host : "marks");
		perfetto->marks = packets_put_track(&perfetto->packets, &track);
	}
	start_event(&full, perfetto->marks, PERFETTO__EVENT__TYPE__INSTANT, mark->category,
		    escaped(&perfetto->name, mark->name));
	add_argument(&full, "details")->json = (char *)mark->details;
	packets_put_event(&perfetto->packets, &full.event, mark->time);
}

static void forget(struct tracks *tracks, struct track *track)
{
	struct perfetto *perfetto = perfetto_of(tracks);
	struct thread_track *own = container_of(track, struct thread_track, track);

	if (track->slices.count)
		perfetto->forgotten_until =
			MAX(perfetto->forgotten_until, vec_last(&track->slices)->end);
	vec_free(&own->states);
	vec_free(&own->spans);
}

static void perfetto_aggregate(struct view *view, const struct moment *moment)
{
	struct perfetto *perfetto = perfetto_of(tracks_of(view));

	tracks_aggregate(view, moment);
	counters_add(&perfetto->counters, &perfetto->packets, output_of(view), moment);
}

static int perfetto_flush(struct view *view, struct error *err)
{
	struct perfetto *perfetto = perfetto_of(tracks_of(view));
	const u64 now = monotonic_ns();

	if (output_of(view)->catalog->live && now - perfetto->written_at >= BATCH_AGE_MAX) {
		packets_end_batch(&perfetto->packets);
		perfetto->written_at = now;
	}
	return output_flush(view, err);
}

static int perfetto_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct tracks *tracks = tracks_of(view);
	struct perfetto *perfetto = perfetto_of(tracks);
	const u64 end = tracks->now ?: ledger->last_time ?: tracks->output.catalog->reference_ns;
	struct out *totals = &perfetto->json;

	counters_finish(&perfetto->counters, &perfetto->packets);
	vec_for_each(sequence, &perfetto->sequences)
		if (*sequence)
			sequence_name_late(*sequence);
	totals->size = 0;
	out_string(totals, "{\"type\":\"summary\"");
	json_ledger_keys(totals, ledger);
	out_char(totals, '}');
	put_mark(tracks, &(struct mark){ "summary", "summary", end, .details = out_text(totals) });
	packets_end_batch(&perfetto->packets);
	return output_flush(view, err);
}

static int perfetto_start(struct output *output, struct error *err)
{
	static const struct track_ops ops = {
		.track_size = sizeof(struct thread_track),
		.name = put_name,
		.sample = put_sample,
		.event = put_event,
		.span = put_span,
		.state = put_state,
		.arrow = put_arrow_end,
		.mark = put_mark,
		.forget = forget,
	};
	struct perfetto *perfetto = perfetto_of(tracks_of(&output->view));

	(void)err;
	perfetto->tracks.ops = &ops;
	output->view.flush = perfetto_flush;
	packets_start(&perfetto->packets, output->catalog, &output->buffer);
	sequence_of(perfetto, MAIN_SEQUENCE, NULL);
	return 0;
}

static void perfetto_release(struct output *output)
{
	struct perfetto *perfetto = perfetto_of(tracks_of(&output->view));

	tracks_release(&perfetto->tracks);
	vec_for_each(sequence, &perfetto->sequences)
		sequence_free(*sequence);
	vec_free(&perfetto->sequences);
	counters_free(&perfetto->counters);
	packets_free(&perfetto->packets);
	out_free(&perfetto->name);
	out_free(&perfetto->json);
}

const struct view_type perfetto_view = {
	.name = "perfetto",
	.size = sizeof(struct perfetto),
	.view = {
		.sample = tracks_sample,
		.slice = tracks_slice,
		.sideband = tracks_sideband,
		.loss = tracks_loss,
		.aggregate = perfetto_aggregate,
		.finish = perfetto_finish,
	},
	.is_document = true,
	.is_binary = true,
	.traits = TRACKS_TRAITS,
	.start = perfetto_start,
	.release = perfetto_release,
};
