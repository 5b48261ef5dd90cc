#include "capture/flight/recorder.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "base/worker.h"
#include "capture/flight/dump.h"
#include "capture/flight/prelude.h"
#include "capture/flight/triggers.h"
#include "capture/run/checkpoints.h"
#include "perfdata/write/kernel_addresses.h"
#include "records/stream/build.h"
#include "timeline/names/keeper.h"

/* Records leave a chunk at a time, and each chunk repeats the names that it uses. */
#define CHUNKS_IN_TIME 8
#define CHUNKS_IN_SIZE 16
#define CHECKPOINT_NS_LEAST (50 * NS_PER_MS)
#define CHECKPOINT_NS_UNTIMED (5 * NS_PER_SECOND)

/* How soon to look again whether the last dump has been written. */
#define BUSY_RETRY_NS (100 * NS_PER_MS)

struct recorder {
	struct record_sink sink;
	const struct catalog *catalog;
	const struct flight_options *options;
	struct triggers triggers;
	u64 now;
	bool has_stopped;     /* the run has: a dump must wait for its last records */
	u64 trigger_position; /* in buffer.total, of the first that is pending */

	/* The way into the buffer. */
	struct name_keeper *keeper;
	struct record_sink store;
	struct kernel_excerpt *excerpt;
	struct out kernel_symbols;

	struct chunk_buffer buffer;
	struct prelude *prelude; /* the state before the buffer's oldest chunk */
	u64 squeezed_until;	 /* the end of the last chunk that left for lack of room */
	u64 missed;		 /* triggers that had left by the time of their dump */

	struct worker *worker; /* the rest is its own while it is busy */
	struct dump dump;
	struct dump_files files;
	u32 compression;
	u64 written, failed;
};

u64 recorder_checkpoint_ns(const struct flight_options *options)
{
	if (!options->keep_ns)
		return CHECKPOINT_NS_UNTIMED;
	return MAX(options->keep_ns / CHUNKS_IN_TIME, CHECKPOINT_NS_LEAST);
}

static int store(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct recorder *recorder = container_of(sink, struct recorder, store);
	struct out *symbols = &recorder->kernel_symbols, *chunk = &recorder->buffer.open;

	(void)err;
	note_kernel_addresses(recorder->excerpt, recorder->catalog, record);
	if (unlikely(symbols->size))
		build_private(chunk, PRIVATE_KERNEL_SYMBOLS, origin_at(record->time), symbols->data,
			      symbols->size);
	symbols->size = 0;
	if (unlikely(record->private_kind))
		build_private(chunk, record->private_kind,
			      (struct record_origin){ record->time, record->pid, record->tid,
						      record->cpu },
			      record->body, record->body_size);
	else
		out_bytes(chunk, record->header, record->header->size);
	return 0;
}

static int finish_storing(struct record_sink *sink, struct error *err)
{
	(void)sink;
	(void)err;
	return 0;
}

static void write_dump(void *context)
{
	struct recorder *recorder = context;

	if (dump_write(&recorder->dump, recorder->catalog, recorder->compression, &recorder->files))
		recorder->written++;
	else
		recorder->failed++;
}

static void seal(struct recorder *recorder)
{
	const struct chunk_head next = {
		.start = MAX(recorder->now, recorder->buffer.head.start + 1),
		.triggers_before = recorder->triggers.count,
		.names_round = name_keeper_start_over(recorder->keeper),
	};

	chunk_buffer_seal(&recorder->buffer, next);
}

static struct dump_body describe_dump(const struct recorder *recorder)
{
	const struct pending *pending = &recorder->triggers.pending;
	const struct chunk_buffer *buffer = &recorder->buffer;
	const u64 before = recorder->triggers.count - pending->count;
	/* At the very end there may be less than a chunk to keep. */
	const u64 wanted = MIN(pending->start, buffer->head.start - 1);
	const struct chunk_head *first =
		chunk_buffer_at(buffer, recorder->options->keep_ns ? wanted : 0);
	struct dump_body about = {
		.start = first->start,
		.end = buffer->head.start,
		.wanted_start = recorder->squeezed_until > wanted ? wanted : first->start,
		.trigger_time = pending->time,
		.triggers = pending->count,
		.missed = first->triggers_before - MIN(before, first->triggers_before),
	};

	snprintf(about.trigger, sizeof(about.trigger), "%s", pending->name);
	return about;
}

/* The worker must be idle. `checkpoint_time` is 0 unless it ends at one that was asked for. */
static void start_dump(struct recorder *recorder, u64 checkpoint_time)
{
	const struct pending *pending = &recorder->triggers.pending;
	struct dump *dump = &recorder->dump;

	seal(recorder);
	*dump = (struct dump){ describe_dump(recorder), checkpoint_time, .span = pending->span,
			       .span_count = pending->span_count };
	recorder->missed += dump->about.missed;
	prelude_write(recorder->prelude, &dump->prelude);
	chunk_buffer_share(&recorder->buffer, &dump->chunks);
	triggers_served(&recorder->triggers, recorder->now);
	worker_start(recorder->worker);
}

/* Nothing that is older than this is wanted, unless by a span that has yet to end. */
static u64 horizon_of(const struct recorder *recorder)
{
	const struct pending *pending = &recorder->triggers.pending;
	const u64 keep_ns = recorder->options->keep_ns ?: UINT64_MAX;

	return MIN(recorder->now - MIN(recorder->now, keep_ns),
		   pending->count ? pending->start : UINT64_MAX);
}

static void make_room(struct recorder *recorder)
{
	const u64 size = recorder->options->keep_size, room = size - size / CHUNKS_IN_SIZE;
	const u64 horizon = horizon_of(recorder);
	struct chunk_buffer *buffer = &recorder->buffer;

	for (const struct chunk *oldest; (oldest = chunk_buffer_oldest(buffer));) {
		if (buffer->size > room)
			recorder->squeezed_until = oldest->head.end;
		else if (oldest->head.end > horizon || recorder->triggers.may_need_spans)
			break;
		prelude_apply(recorder->prelude, oldest->records, oldest->size, oldest->head.end);
		chunk_buffer_drop_oldest(buffer);
	}
	name_keeper_forget_before(recorder->keeper, chunk_buffer_at(buffer, horizon)->names_round);
}

static bool can_dump(const struct recorder *recorder, u64 from)
{
	return recorder->triggers.pending.count && recorder->now >= from &&
	       !recorder->has_stopped && worker_is_idle(recorder->worker);
}

/* What came before a trigger matters most, so what follows gets only half of the memory. */
static bool is_pushing_trigger_out(const struct recorder *recorder)
{
	const u64 size = recorder->options->keep_size;
	const u64 since =
		recorder->buffer.total + recorder->buffer.open.size - recorder->trigger_position;

	return since > size / 2 && since < size &&
	       can_dump(recorder, triggers_allowed_at(&recorder->triggers));
}

/* `dump_time` is that of a checkpoint which is to end a dump, or 0. */
static NEVER_INLINE void end_chunk(struct recorder *recorder, u64 dump_time)
{
	struct error never;

	if (dump_time || is_pushing_trigger_out(recorder)) {
		name_keeper_send_late_names(recorder->keeper, &never);
		start_dump(recorder, dump_time);
	} else {
		seal(recorder);
	}
	make_room(recorder);
}

static void take_checkpoint(struct recorder *recorder, const struct record *record)
{
	const struct checkpoint_body *body = record->body;
	const u64 due = triggers_due_at(&recorder->triggers);
	const bool ends_dump = body->was_asked && record->time >= due && can_dump(recorder, due);

	end_chunk(recorder, ends_dump ? record->time : 0);
	if (recorder->triggers.pending.count && body->was_asked)
		checkpoints_ask(MAX(due, recorder->now + BUSY_RETRY_NS));
}

static int put(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct recorder *recorder = container_of(sink, struct recorder, sink);
	struct record_sink *keeper = name_keeper_sink(recorder->keeper);
	const struct chunk_buffer *buffer = &recorder->buffer;
	const bool was_pending = recorder->triggers.pending.count;

	recorder->now = MAX(recorder->now, record->time);
	recorder->has_stopped |= record->private_kind == PRIVATE_STOPPED;
	if (unlikely(triggers_take(&recorder->triggers, record))) {
		if (!was_pending)
			recorder->trigger_position = buffer->total + buffer->open.size;
		checkpoints_ask(triggers_due_at(&recorder->triggers));
	}
	if (likely(record->private_kind != PRIVATE_TRIGGER))
		keeper->put(keeper, record, err);
	if (unlikely(record->private_kind == PRIVATE_CHECKPOINT))
		take_checkpoint(recorder, record);
	else if (unlikely(buffer->open.size >= recorder->options->keep_size / CHUNKS_IN_SIZE))
		end_chunk(recorder, 0);
	return 0;
}

static int flush(struct record_sink *sink, u64 now, struct error *err)
{
	(void)now;
	return finish_storing(sink, err);
}

static int finish(struct record_sink *sink, struct error *err)
{
	struct recorder *recorder = container_of(sink, struct recorder, sink);
	struct record_sink *keeper = name_keeper_sink(recorder->keeper);

	keeper->finish(keeper, err);
	triggers_finish(&recorder->triggers, recorder->now);
	worker_wait(recorder->worker);
	if (recorder->triggers.pending.count)
		start_dump(recorder, 0);
	worker_wait(recorder->worker);
	return 0;
}

struct recorder *recorder_create(const struct catalog *catalog, struct running_kernel *kernel,
				 const char *symfs, const struct flight_options *options,
				 const struct writer_options *output, struct error *err)
{
	struct recorder *recorder = NEW(struct recorder);

	recorder->sink = (struct record_sink){ put, flush, finish };
	recorder->store = (struct record_sink){ store, flush, finish_storing };
	recorder->catalog = catalog;
	recorder->options = options;
	recorder->files = (struct dump_files){ output->path, .most = options->max_dumps };
	recorder->compression = output->compression;
	recorder->keeper = name_keeper_create(catalog, symfs, &recorder->store);
	recorder->excerpt = kernel_excerpt_create(kernel, &recorder->kernel_symbols);
	recorder->prelude = prelude_create(catalog);
	recorder->buffer.head.start = monotonic_ns();
	recorder->worker = worker_create(write_dump, recorder);
	if (!recorder->worker)
		fail_errno(err, "cannot start the thread that writes dumps");
	else if (!triggers_init(&recorder->triggers, options, catalog, err) &&
		 !dump_files_check(&recorder->files, err))
		return recorder;
	recorder_free(recorder);
	return NULL;
}

struct record_sink *recorder_sink(struct recorder *recorder)
{
	return &recorder->sink;
}

void recorder_describe(const struct recorder *recorder, struct out *out)
{
	const struct flight_options *options = recorder->options;

	out_string(out, "keeping the last ");
	if (options->keep_ns)
		out_duration(out, options->keep_ns);
	else
		out_size(out, options->keep_size);
	out_string(out, " in memory, for a dump on ");
	vec_for_each(name, &options->triggers)
		out_printf(out, "%s, ", *name);
	if (options->scripts_call_dump)
		out_string(out, "dump(), ");
	if (!recorder->triggers.has_events)
		out_string(out, "the end of the run, ");
	out_printf(out, "or `kill -USR2 %d`", getpid());
}

int recorder_report(const struct recorder *recorder, struct error *err)
{
	const u64 triggers = recorder->triggers.count, written = recorder->written;
	AUTO(out_free) struct out text = {};

	out_printf(&text, "%llu trigger%s, %llu dump%s", triggers, triggers == 1 ? "" : "s",
		   written, written == 1 ? "" : "s");
	if (written > recorder->files.most)
		out_printf(&text, "; --max-dumps kept the newest %u", recorder->files.most);
	if (recorder->missed)
		out_printf(&text, "; %llu had left memory before their dump: raise --keep-size",
			   recorder->missed);
	notice("%s", out_text(&text));
	if (recorder->failed)
		return fail(err, "%llu of %llu dumps could not be written", recorder->failed,
			    recorder->failed + written);
	return 0;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	worker_free(recorder->worker);
	dump_files_free(&recorder->files);
	prelude_free(recorder->prelude);
	chunk_buffer_free(&recorder->buffer);
	name_keeper_free(recorder->keeper);
	kernel_excerpt_free(recorder->excerpt);
	out_free(&recorder->kernel_symbols);
	triggers_free(&recorder->triggers);
	free(recorder);
}
