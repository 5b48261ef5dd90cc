#include "views/traces/tracks.h"

#include "base/alloc.h"
#include "views/aggregates/aggregate.h"
#include "views/json/values.h"
#include "views/shown.h"

#define SLICES_KEPT 1024

static void name_track(struct tracks *tracks, struct track *track, const char *comm,
		       struct machine *machine)
{
	const size_t size = strnlen(comm, COMM_SIZE - 1);

	memcpy(track->comm, comm, size);
	track->comm[size] = '\0';
	tracks->ops->name(tracks, track,
			  track->pid == track->tid ? track->comm :
						     machine_comm(machine, track->pid, track->pid));
}

static void forget_track(struct tracks *tracks, struct track *track)
{
	if (!track)
		return;
	if (tracks->ops->forget)
		tracks->ops->forget(tracks, track);
	vec_free(&track->slices);
	free(track);
}

static struct track *find_track(struct tracks *tracks, u32 tid)
{
	struct track *track = table_get(&tracks->by_tid, tid);

	if (!track) {
		track = xcalloc(1, tracks->ops->track_size);
		track->pid = track->tid = tid == NO_TASK ? 0 : tid;
		table_put(&tracks->by_tid, tid, track);
	}
	return track;
}

static struct track *track_of(struct tracks *tracks, const struct moment *moment)
{
	struct track *track = find_track(tracks, moment->record->tid);

	if (moment->record->pid != NO_TASK)
		track->pid = moment->record->pid;
	if (moment->comm && strncmp(track->comm, moment->comm, COMM_SIZE - 1) != 0)
		name_track(tracks, track, moment->comm, moment->machine);
	return track;
}

static struct track *track_of_subject(struct tracks *tracks, u32 tid, struct machine *machine)
{
	const struct record record = { .pid = find_track(tracks, tid)->pid, .tid = tid };

	return track_of(tracks, &(struct moment){ .record = &record,
						  .comm = machine_comm(machine, record.pid, tid),
						  .machine = machine });
}

bool track_nest(struct track *track, struct extent slice, bool may_share_start)
{
	struct extent *kept = track->slices.items;
	size_t count = track->slices.count;

	if (count && kept[count - 1].end > slice.end)
		return false;
	while (count && (kept[count - 1].start > slice.start ||
			 (kept[count - 1].start == slice.start && may_share_start)))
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

static struct tracks *tracks_at(struct view *view, const struct moment *moment)
{
	struct tracks *tracks = tracks_of(view);

	tracks->now = MAX(tracks->now, moment->record->time);
	return tracks;
}

void tracks_sample(struct view *view, const struct moment *moment)
{
	struct tracks *tracks = tracks_at(view, moment);
	const struct record *record = moment->record;
	const u64 end = record->time;
	u64 duration;
	u32 subject;

	if (record->event->kind == EVENT_SAMPLED)
		tracks->ops->sample(tracks, track_of(tracks, moment), moment);
	else if (!event_is_span(record->event) || !payload_span(record, &duration, &subject))
		tracks->ops->event(tracks, track_of(tracks, moment), moment);
	else
		tracks->ops->span(tracks,
				  subject == record->tid ?
					  track_of(tracks, moment) :
					  track_of_subject(tracks, subject, moment->machine),
				  moment, (struct extent){ end - MIN(duration, end), end });
}

static void put_arrow(struct tracks *tracks, const struct moment *moment,
		      const struct named_task *waker)
{
	const struct record record = { .pid = waker->pid, .tid = waker->tid };
	const struct moment of_waker = { &record, waker->comm, .machine = moment->machine };

	tracks->arrows++;
	tracks->ops->arrow(tracks, track_of(tracks, &of_waker), moment->record->time, true);
	tracks->ops->arrow(tracks, track_of(tracks, moment), moment->record->time, false);
}

void tracks_slice(struct view *view, const struct moment *moment, const struct state_slice *slice)
{
	struct tracks *tracks = tracks_at(view, moment);

	if (slice->state != THREAD_WAITING && slice->state != THREAD_BLOCKED)
		return;
	tracks->ops->state(tracks, track_of(tracks, moment), moment, slice);
	if (slice->cause.kind == WAIT_THREAD && slice->cause.task.tid)
		put_arrow(tracks, moment, &slice->cause.task);
}

static void announce(struct tracks *tracks, u32 pid, u32 tid)
{
	struct track *track = find_track(tracks, tid);

	track->pid = pid;
	track->is_announced = true;
}

/* Learns each thread's process, since a span may be about a thread that has no samples. */
static void follow_tasks(struct tracks *tracks, const struct record *record)
{
	const struct task_body *task = record->body;
	const struct comm_body *comm = record->body;

	if (record->header->type == PERF_RECORD_COMM)
		announce(tracks, comm->pid, comm->tid);
	else if (record->header->type == PERF_RECORD_FORK)
		announce(tracks, task->pid, task->tid);
	else if (record->header->type == PERF_RECORD_EXIT)
		forget_track(tracks, table_remove(&tracks->by_tid, task->tid));
}

static void start_mark(struct tracks *tracks, const char *name, const char *details)
{
	tracks->name.size = tracks->details.size = 0;
	out_string(&tracks->name, name);
	out_string(&tracks->details, details);
}

static void end_mark(struct tracks *tracks, const char *category, const struct moment *moment,
		     bool is_loss)
{
	out_char(&tracks->details, '}');
	tracks->now = MAX(tracks->now, moment->record->time);
	tracks->ops->mark(tracks,
			  &(struct mark){ category, out_text(&tracks->name), moment->record->time,
					  out_text(&tracks->details), is_loss });
}

void tracks_sideband(struct view *view, const struct moment *moment)
{
	struct tracks *tracks = tracks_of(view);
	const struct record *record = moment->record;
	const struct ksymbol_body *symbol = record->body;

	follow_tasks(tracks, record);
	/* What was there at the start has no time, and would stretch the viewer's scale. */
	if (record->header->type != PERF_RECORD_KSYMBOL || !record->time ||
	    !output_shows_sideband(&tracks->output, moment))
		return;
	start_mark(tracks,
		   symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? "unload " : "load ",
		   "{\"type\":\"ksymbol\"");
	out_string(&tracks->name, symbol->name);
	json_ksymbol_keys(&tracks->details, symbol);
	end_mark(tracks, "bpf", moment, false);
}

void tracks_loss(struct view *view, const struct moment *moment, const struct loss *loss)
{
	struct tracks *tracks = tracks_of(view);

	start_mark(tracks, "lost ", "{\"type\":\"lost\"");
	loss_describe(&tracks->name, loss);
	json_loss_keys(&tracks->details, loss);
	end_mark(tracks, "lost", moment, true);
}

void tracks_aggregate(struct view *view, const struct moment *moment)
{
	struct tracks *tracks = tracks_of(view);
	struct out *lines = &tracks->details;
	size_t start;

	start_mark(tracks, "aggregate", "{\"values\":[");
	start = lines->size;
	aggregate_json(lines, tracks->output.catalog, moment, tracks->output.options);
	if (lines->size == start)
		return;
	for (size_t i = start; i < lines->size; i++)
		if (lines->data[i] == '\n')
			lines->data[i] = i + 1 < lines->size ? ',' : ']';
	end_mark(tracks, "aggregate", moment, false);
}

void tracks_release(struct tracks *tracks)
{
	table_for_each(slot, &tracks->by_tid)
		forget_track(tracks, slot->value);
	table_free(&tracks->by_tid, NULL);
	out_free(&tracks->name);
	out_free(&tracks->details);
}
