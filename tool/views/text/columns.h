/* The fields of a line of text, as --fields chooses them, by the rules of perf script. */
#pragma once

#include "base/containers/out.h"
#include "records/stream/catalog.h"

enum column {
	COLUMN_COMM = 1 << 0,
	COLUMN_PID = 1 << 1,
	COLUMN_TID = 1 << 2,
	COLUMN_CPU = 1 << 3,
	COLUMN_TIME = 1 << 4,
	COLUMN_TOD = 1 << 5,
	COLUMN_PERIOD = 1 << 6,
	COLUMN_EVENT = 1 << 7,
	COLUMN_TRACE = 1 << 8,
	COLUMN_IP = 1 << 9,
	COLUMN_SYM = 1 << 10,
	COLUMN_SYMOFF = 1 << 11,
	COLUMN_DSO = 1 << 12,
	COLUMN_ADDR = 1 << 13,
	COLUMN_SRCLINE = 1 << 14,
	COLUMN_BPF_OUTPUT = 1 << 15,
	COLUMN_CMDLINE = 1 << 16,
};

#define FRAME_COLUMNS (COLUMN_IP | COLUMN_SYM | COLUMN_SYMOFF | COLUMN_DSO)

/* Events have their columns by attr.type; those of all other PMUs share the last class. */
#define EVENT_CLASSES (PERF_TYPE_MAX + 1)

/* All zeroes asks for the defaults. */
struct column_choices {
	struct column_choice {
		u32 added, removed;
		bool replaces_defaults;
	} of[EVENT_CLASSES];
};

/* Takes one argument of --fields: comm,tid or +pid,-cpu, perhaps after hw:, sw: or trace:. */
int columns_parse(struct column_choices *choices, const char *list, struct error *err);

/* Whether the user named the column, for any class. */
bool columns_include(const struct column_choices *choices, enum column column);

/*
 * The name of a column that the user added or dropped in vain, or NULL. A view can add and drop
 * those in `possible`, and always has those in `fixed`.
 */
const char *columns_name_outside(const struct column_choices *choices, u32 possible, u32 fixed);

/* Their names, with commas. */
void columns_list(struct out *out, u32 columns);

/* The columns of the frames in aggregates, which follow the choice for software events. */
u32 columns_of_frames(const struct column_choices *choices);

/* Fails if the user named a column that none of the events can fill. */
int columns_check(const struct column_choices *choices, const struct catalog *catalog,
		  struct error *err);

/* The columns of an event's lines. NULL stands for the tool's own records. */
u32 columns_of(const struct column_choices *choices, const struct catalog *catalog,
	       const struct event *event, bool call_graphs);
