/* Reading a perf.data file or pipe, ours or perf's, in bounded memory. */
#pragma once

#include "perfdata/read/file_map.h"
#include "perfdata/read/input.h"
#include "perfdata/read/recording.h"

struct reader;

struct reader_options {
	const char *path; /* "-" for standard input */
	bool force;	  /* as root, read another user's file */
};

/* Fills the catalog, which starts empty and must outlive the reader. */
struct reader *reader_open(const struct reader_options *options, struct catalog *catalog,
			   struct error *err);
void reader_free(struct reader *reader);

/*
 * The next record in the order of the file: one of the kernel's, a whole private one, or a
 * RECORD_FINISHED_ROUND. It is valid until the next call; one that lies in reader_map() is valid as
 * long as the reader.
 */
enum input_status reader_next(struct reader *reader, const struct perf_event_header **header,
			      struct error *err);

/* Whether its records should go through perfdata/read/translate.h. */
bool reader_is_perfs(const struct reader *reader);

/* Whether they must first be sorted by time, round by round. */
bool reader_needs_sorting(const struct reader *reader);

const char *reader_name(const struct reader *reader); /* for messages */
const struct recording *reader_recording(const struct reader *reader);
struct file_map *reader_map(struct reader *reader);

/* The bytes of the recording that have been read. */
u64 reader_position(const struct reader *reader);

/* After INPUT_END: whether the recording was cut short, or never finished. */
bool reader_incomplete(const struct reader *reader);
