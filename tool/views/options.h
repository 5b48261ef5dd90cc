/* What the user asked a view to show, and where. */
#pragma once

#include "perfdata/read/file_map.h"
#include "views/text/columns.h"

/* The side-band records that can be asked for. */
enum shown_records {
	SHOW_BPF = 1 << 0,
	SHOW_TASKS = 1 << 1,
	SHOW_MAPPINGS = 1 << 2,
	SHOW_LOST = 1 << 3,
	SHOW_SWITCHES = 1 << 4,
};

enum key_order {
	ORDER_BY_RESULT,
	ORDER_BY_COUNT,
	ORDER_BY_SUM,
	ORDER_BY_MAX,
	ORDER_BY_P99,
	ORDER_BY_KEY,
};

struct view_options {
	const char *name;	       /* the value of --format; NULL for text */
	const char *path;	       /* NULL or "-" for standard output */
	const char *heading;	       /* lines to open the text with, or NULL */
	const struct file_map *source; /* to be checked before each write, or NULL */
	u32 top;		       /* the keys shown of each aggregate; 0 for all */
	enum key_order order;
	u32 max_series; /* of each aggregate, as metrics; 0 for the default */
	u64 refresh_ns; /* how often a live run is shown anew, or 0 */
	struct column_choices columns;
	u32 shown; /* of enum shown_records */
	bool hide_bpf_events;
	bool hide_call_graph;
	bool hide_interval, hide_bars; /* in the text of aggregates */
	bool nanoseconds;
	bool in_memory; /* nothing is written: the output gathers in view->buffer */
	bool is_public; /* any user can order it: it tells no address, and reads no DWARF */
};

/* Which of those options a format can obey. */
struct view_traits {
	u32 records;	   /* of enum shown_records */
	u32 columns;	   /* that --fields can add and drop */
	u32 fixed_columns; /* that it always has */
	bool keys;	   /* it lists the keys of aggregates */
	bool source_lines; /* it has them unasked */
	bool metrics;	   /* it makes series of those keys */
	bool only_totals;  /* it writes nothing until the stream has ended */
	enum {
		TIMES_NOWHERE,
		TIMES_ON_LINES,
		TIMES_EVERYWHERE, /* on aggregates too */
	} times;
};
