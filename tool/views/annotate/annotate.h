/* Samples counted by BPF program and address, and shown beside the programs' source. */
#pragma once

#include "base/containers/out.h"
#include "records/stream/catalog.h"
#include "records/stream/record.h"

struct annotation;

struct annotation_options {
	const char *program; /* a name, symbol or id; NULL for all that have samples */
	const char *event;   /* NULL for the first that samples */
	bool assembly;
};

/* Both arguments must outlive the annotation. */
struct annotation *annotation_create(const struct catalog *catalog,
				     const struct annotation_options *options, struct error *err);
struct record_sink *annotation_sink(struct annotation *annotation);

/* After the stream has ended. Fails if there is nothing to show. */
int annotation_text(struct annotation *annotation, struct out *out, struct error *err);

void annotation_free(struct annotation *annotation);
