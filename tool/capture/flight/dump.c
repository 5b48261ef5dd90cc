#include "capture/flight/dump.h"

#include <ctype.h>

#include "base/containers/table.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "capture/flight/prelude.h"
#include "capture/run/checkpoints.h"
#include "capture/snapshots/sums.h"
#include "perfdata/write/writer.h"
#include "records/stream/build.h"
#include "records/stream/details.h"
#include "timeline/ledger.h"
#include "timeline/spans/join_events.h"

#define SLOWEST_SUGGESTED_MAX 5

/* The stage that makes the last checkpoint look like the end of a run, and drops the others. */
struct ending {
	struct record_sink sink, *next;
	u64 time;
};

static int put(struct record_sink *sink, const struct record *record, struct error *err)
{
	const struct ending *ending = container_of(sink, struct ending, sink);
	const struct checkpoint_body *body = record->body;

	if (likely(record->private_kind != PRIVATE_CHECKPOINT))
		return ending->next->put(ending->next, record, err);
	if (record->time != ending->time)
		return 0;
	return put_new_private(ending->next, PRIVATE_STOPPED, origin_at(record->time), NULL, 0, err) ?:
		       put_records(ending->next, NULL, body->records,
				   record->body_size - sizeof(*body), err);
}

/* The buffer may reach much further back than the dump does, in case of a long span. */
static void skip_to_start(struct dump *dump, const struct catalog *catalog)
{
	struct prelude *prelude;

	if (dump->chunks.items[0]->head.start == dump->about.start)
		return;
	prelude = prelude_create(catalog);
	prelude_apply(prelude, dump->prelude.data, dump->prelude.size,
		      dump->chunks.items[0]->head.start);
	for (struct chunk **chunk = dump->chunks.items; (*chunk)->head.start < dump->about.start;
	     chunk++) {
		prelude_apply(prelude, (*chunk)->records, (*chunk)->size, (*chunk)->head.end);
		chunk_put(TAKE(*chunk));
	}
	dump->prelude.size = 0;
	prelude_write(prelude, &dump->prelude);
	prelude_free(prelude);
}

static void note_inodes(struct table *inodes, const void *records, size_t size)
{
	for_each_record(header, records, size)
		if (header->type == PERF_RECORD_MMAP2)
			table_put(inodes, ((const struct mmap2_body *)(header + 1))->inode, inodes);
}

/*
 * The prelude knows of files that were last mapped days ago. perf takes one build id for a path, so
 * a program's former build would cost the present one its names.
 */
static void drop_unmapped_files(struct dump *dump)
{
	struct table inodes = {};
	struct out kept = {};

	note_inodes(&inodes, dump->prelude.data, dump->prelude.size);
	vec_for_each(chunk, &dump->chunks)
		if (*chunk)
			note_inodes(&inodes, (*chunk)->records, (*chunk)->size);
	for_each_record(header, dump->prelude.data, dump->prelude.size) {
		const struct private_head *head = (const void *)header;

		if (header->type != RECORD_PRIVATE || head->kind != PRIVATE_FILE ||
		    table_get(&inodes, ((const struct file_body *)(head + 1))->inode))
			out_bytes(&kept, header, record_size(header));
	}
	table_free(&inodes, NULL);
	out_free(&dump->prelude);
	dump->prelude = kept;
}

static int put_dump(struct dump *dump, const struct catalog *catalog, struct record_sink *next,
		    struct error *err)
{
	struct ending ending = { { .put = put }, next, dump->checkpoint_time };

	if (put_new_private(next, PRIVATE_DUMP, origin_at(0), &dump->about, sizeof(dump->about),
			    err) ||
	    put_records(next, catalog, dump->prelude.data, dump->prelude.size, err))
		return -1;
	vec_for_each(chunk, &dump->chunks) {
		if (*chunk &&
		    put_records(&ending.sink, catalog, (*chunk)->records, (*chunk)->size, err))
			return -1;
		chunk_put(TAKE(*chunk));
	}
	return next->finish(next, err);
}

static int fill(const struct new_file *file, struct dump *dump, const struct catalog *catalog,
		u32 compression, struct error *err)
{
	struct writer *writer = writer_create_in(
		file->fd, catalog, &(struct writer_options){ file->path, compression }, err);
	struct sums *sums;
	int result;

	if (!writer)
		return -1;
	skip_to_start(dump, catalog);
	drop_unmapped_files(dump);
	sums = sums_create(catalog, writer_sink(writer));
	result = put_dump(dump, catalog, sums_sink(sums), err);
	sums_free(sums);
	writer_free(writer);
	return result;
}

static void out_shell_word(struct out *out, const char *word)
{
	for (; *word; word++) {
		if (!isalnum((u8)*word) && !strchr("/._-+:@", *word) && (u8)*word < 0x80)
			out_char(out, '\\');
		out_char(out, *word);
	}
}

static void suggest_command(struct out *out, const struct dump *dump, const struct catalog *catalog,
			    const char *path)
{
	bool has_other_spans = false;

	out_string(out, "bpftrace-lite script -i ");
	out_shell_word(out, path);
	if (!dump->span)
		return;
	out_printf(out, " --slowest %llu", MIN(dump->span_count, SLOWEST_SUGGESTED_MAX));
	vec_for_each(event, &catalog->events)
		has_other_spans |=
			event_is_span(*event) && strcmp((*event)->name, dump->span->name) != 0;
	if (has_other_spans)
		out_printf(out, " --during %s", event_short_name(dump->span));
}

bool dump_write(struct dump *dump, const struct catalog *catalog, u32 compression,
		struct dump_files *files)
{
	AUTO(new_file_close) struct new_file file = NO_NEW_FILE;
	AUTO(out_free) struct out text = {};
	struct error err;
	const bool failed = dump_files_begin(files, &file, &err) ||
			    fill(&file, dump, catalog, compression, &err) ||
			    dump_files_publish(files, &file, &err);

	dump_describe(&text, &dump->about);
	if (failed) {
		new_file_close(&file);
		notice("lost a dump of %s: %s", out_text(&text), err.message);
	} else {
		out_string(&text, "; see `");
		suggest_command(&text, dump, catalog, file.path);
		notice("wrote %s: %s`", file.path, out_text(&text));
	}
	vec_for_each(chunk, &dump->chunks)
		chunk_put(*chunk);
	vec_free(&dump->chunks);
	out_free(&dump->prelude);
	return !failed;
}
