/* All that one scrape shows. It refers to nothing else, so it can be handed to another thread. */
#pragma once

#include "base/containers/intern.h"
#include "views/prometheus/histogram.h"

/* The numbers are those of the protobuf format. */
enum metric_type {
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_SUMMARY,
	METRIC_UNTYPED,
	METRIC_HISTOGRAM,
};

struct series {
	size_t labels, labels_end; /* in exposition.labels: each a name, a NUL, a value and a NUL */
	s128 value;		   /* of a summary or a histogram, its sum */
	u32 decimals;		   /* that the value and the bounds have: 9 for nanoseconds */
	u64 count;
	struct histogram histogram;
};

struct family {
	char *name, *help;
	enum metric_type type;
	bound_list bounds;
	bool buckets_only; /* it has no sum, and no native buckets */
	VEC(struct series) series;
};

struct exposition {
	VEC(struct family) families;
	struct out labels;
	struct intern names; /* those in use */
	const char *source;  /* if not NULL, a label of every series that is added */
};

/*
 * Adds the family STEM + UNIT, with "_total" for a counter. A name that is in use is numbered. The
 * result is valid until the next call.
 */
struct family *exposition_add_family(struct exposition *exposition, enum metric_type type,
				     const char *stem, const char *unit, const char *help);

/* Adds a series to the last family. */
struct series *exposition_add_series(struct exposition *exposition, const void *labels,
				     size_t labels_size, s128 value);

void exposition_free(struct exposition *exposition);

/* Appends a label in the form that a series has it. The value is not yet escaped. */
void out_label(struct out *labels, const char *name, const char *value);

/* Appends the text format, version 0.0.4. */
void exposition_text(const struct exposition *exposition, struct out *out);

/* Appends the delimited protobuf format, which alone has native histograms. */
void exposition_protobuf(const struct exposition *exposition, struct out *out);
