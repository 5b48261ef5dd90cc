#include "views/text/columns.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"

#define HEAD_COLUMNS (COLUMN_COMM | COLUMN_TID | COLUMN_CPU | COLUMN_TIME | COLUMN_EVENT)

static const struct column_name {
	const char *name;
	enum column column;
	u64 needs; /* one of these bits of attr.sample_type */
} column_names[] = {
	{ "comm", COLUMN_COMM, 0 },
	{ "pid", COLUMN_PID, PERF_SAMPLE_TID },
	{ "tid", COLUMN_TID, PERF_SAMPLE_TID },
	{ "cpu", COLUMN_CPU, PERF_SAMPLE_CPU },
	{ "time", COLUMN_TIME, PERF_SAMPLE_TIME },
	{ "tod", COLUMN_TOD, 0 },
	{ "period", COLUMN_PERIOD, 0 },
	{ "event", COLUMN_EVENT, 0 },
	{ "trace", COLUMN_TRACE, 0 },
	{ "ip", COLUMN_IP, PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN },
	{ "sym", COLUMN_SYM, 0 },
	{ "symoff", COLUMN_SYMOFF, 0 },
	{ "dso", COLUMN_DSO, 0 },
	{ "addr", COLUMN_ADDR, PERF_SAMPLE_ADDR },
	{ "srcline", COLUMN_SRCLINE, 0 },
	{ "bpf-output", COLUMN_BPF_OUTPUT, 0 },
	{ "cmdline", COLUMN_CMDLINE, 0 },
};

static const char *const class_names[EVENT_CLASSES] = {
	[PERF_TYPE_HARDWARE] = "hw",	  [PERF_TYPE_SOFTWARE] = "sw",
	[PERF_TYPE_TRACEPOINT] = "trace", [PERF_TYPE_RAW] = "raw",
	[PERF_TYPE_BREAKPOINT] = "break",
};

void columns_list(struct out *out, u32 columns)
{
	for (size_t i = 0; i < ARRAY_SIZE(column_names); i++)
		if (columns & column_names[i].column)
			out_printf(out, "%s%s", out->size ? ", " : "", column_names[i].name);
}

static u32 find_column(const char *name, struct error *err)
{
	struct suggestions near = { .typed = name };
	struct out names = {};

	for (size_t i = 0; i < ARRAY_SIZE(column_names); i++)
		if (!strcmp(name, column_names[i].name))
			return column_names[i].column;
	for (size_t i = 0; i < ARRAY_SIZE(column_names); i++)
		suggest_offer(&near, column_names[i].name);
	columns_list(&names, ~0U);
	fail_usage(err, "there is no field '%s'", name);
	suggest_hint(&near, err);
	error_hint(err, "the fields are %s", out_text(&names));
	out_free(&names);
	return 0;
}

static int parse_list(struct column_choice *choice, char *list, struct error *err)
{
	char *position;

	choice->replaces_defaults = *list != '+' && *list != '-';
	for (char *name = strtok_r(list, ", ", &position); name;
	     name = strtok_r(NULL, ", ", &position)) {
		const bool has_sign = *name == '+' || *name == '-';
		const u32 column = find_column(name + has_sign, err);

		if (!column)
			return -1;
		if (has_sign == choice->replaces_defaults) {
			fail_usage(err, "some fields have + or -, and some do not");
			return error_hint(err, "either list them all (comm,tid) or change the "
					       "defaults (+pid,-cpu)");
		}
		choice->added = *name == '-' ? choice->added & ~column : choice->added | column;
		choice->removed =
			*name == '-' ? choice->removed | column : choice->removed & ~column;
	}
	return 0;
}

static void merge(struct column_choice *choice, const struct column_choice *change)
{
	if (change->replaces_defaults)
		*choice = *change;
	choice->added = (choice->added | change->added) & ~change->removed;
	choice->removed = (choice->removed | change->removed) & ~change->added;
}

int columns_parse(struct column_choices *choices, const char *list, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(list);
	char *colon = strchr(copy, ':');
	struct column_choice change = {};
	bool merged = false;

	if (!*list)
		return fail_usage(err, "the list of fields is empty");
	if (colon)
		*colon = '\0';
	if (parse_list(&change, colon ? colon + 1 : copy, err))
		return -1;
	for (u32 i = 0; i < EVENT_CLASSES; i++) {
		if (colon && !(class_names[i] && !strcmp(class_names[i], copy)))
			continue;
		merge(&choices->of[i], &change);
		merged = true;
	}
	if (merged)
		return 0;
	fail_usage(err, "there is no type of event '%s'", copy);
	return error_hint(err, "the types are hw, sw, trace, raw and break");
}

bool columns_include(const struct column_choices *choices, enum column column)
{
	for (u32 i = 0; i < EVENT_CLASSES; i++)
		if (choices->of[i].added & column)
			return true;
	return false;
}

const char *columns_name_outside(const struct column_choices *choices, u32 possible, u32 fixed)
{
	u32 idle = 0;

	for (u32 i = 0; i < EVENT_CLASSES; i++) {
		const struct column_choice *choice = &choices->of[i];

		idle |= (choice->added & ~possible & ~fixed) | (choice->removed & ~possible);
		if (choice->replaces_defaults)
			idle |= fixed & ~choice->added;
	}
	for (size_t i = 0; i < ARRAY_SIZE(column_names); i++)
		if (idle & column_names[i].column)
			return column_names[i].name;
	return NULL;
}

u32 columns_of_frames(const struct column_choices *choices)
{
	const struct column_choice *choice = &choices->of[PERF_TYPE_SOFTWARE];

	return ((choice->replaces_defaults ? 0 : FRAME_COLUMNS) | choice->added) & ~choice->removed;
}

static u32 columns_missing(u64 sample_type)
{
	u32 missing = 0;

	for (size_t i = 0; i < ARRAY_SIZE(column_names); i++)
		if (column_names[i].needs && !(column_names[i].needs & sample_type))
			missing |= column_names[i].column;
	return missing;
}

int columns_check(const struct column_choices *choices, const struct catalog *catalog,
		  struct error *err)
{
	u64 sample_type = 0;

	vec_for_each(event, &catalog->events)
		sample_type |= (*event)->attr.sample_type;
	if (!sample_type)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(column_names); i++)
		if (columns_include(choices,
				    column_names[i].column & columns_missing(sample_type))) {
			fail(err, "the samples do not hold the field '%s'", column_names[i].name);
			return error_hint(err, "leave it out of the list of fields");
		}
	if (columns_include(choices, COLUMN_TOD) && !catalog->reference_wall_ns) {
		fail(err, "the field 'tod' needs clock data, and the recording has none");
		return error_hint(err, "perf record adds it when given -k monotonic");
	}
	return 0;
}

static u32 class_of(const struct event *event)
{
	/* A bpf-output event that has been given a type prints like a tracepoint too. */
	if (!event || event->schema)
		return PERF_TYPE_TRACEPOINT;
	return MIN(event->attr.type, PERF_TYPE_MAX);
}

static u32 default_columns(u32 class)
{
	switch (class) {
	case PERF_TYPE_TRACEPOINT:
		return HEAD_COLUMNS | COLUMN_TRACE;
	case PERF_TYPE_SOFTWARE:
		return HEAD_COLUMNS | COLUMN_PERIOD | FRAME_COLUMNS | COLUMN_BPF_OUTPUT;
	case PERF_TYPE_RAW:
		return HEAD_COLUMNS | COLUMN_PERIOD | FRAME_COLUMNS | COLUMN_ADDR;
	default:
		return HEAD_COLUMNS | COLUMN_PERIOD | FRAME_COLUMNS;
	}
}

/* perf takes a class's fields from its first event, plus a call chain if any event has one. */
static u64 class_sample_type(const struct catalog *catalog, u32 class)
{
	u64 sample_type = 0;

	vec_for_each(entry, &catalog->events) {
		const struct event *event = *entry;

		if (class_of(event) == class && event->kind != EVENT_SIDEBAND)
			sample_type |= event->attr.sample_type &
				       (sample_type ? PERF_SAMPLE_CALLCHAIN : ~0ULL);
	}
	return sample_type;
}

u32 columns_of(const struct column_choices *choices, const struct catalog *catalog,
	       const struct event *event, bool call_graphs)
{
	const u32 class = class_of(event);
	const struct column_choice *choice = &choices->of[class];
	const u64 sample_type = !catalog->prints_like_perf && event ?
					event->attr.sample_type :
					class_sample_type(catalog, class);
	u32 columns = choice->replaces_defaults ? 0 : default_columns(class);

	/* In perf even +pid hides a tracepoint's call chain. In our streams it stays. */
	if (class == PERF_TYPE_TRACEPOINT && call_graphs && (sample_type & PERF_SAMPLE_CALLCHAIN) &&
	    !choice->replaces_defaults &&
	    (!catalog->prints_like_perf || !(choice->added | choice->removed)))
		columns |= catalog->piped ? COLUMN_IP | COLUMN_SYM : FRAME_COLUMNS;
	columns = (columns | choice->added) & ~choice->removed;
	if (class != PERF_TYPE_TRACEPOINT)
		columns &= ~COLUMN_TRACE;
	return sample_type ? columns & ~columns_missing(sample_type) : columns;
}
