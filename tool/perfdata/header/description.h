/* Converts between a catalog and the features that describe its machine, events and files. */
#pragma once

#include "perfdata/header/features.h"

/* Fills in the machine, the tracepoints and the events' names. Skips damaged parts. */
void features_to_catalog(const struct features *features, struct catalog *catalog);

/* Finds an event's tracepoint, and makes up a name if the file gave it none. */
void features_complete_event(const struct catalog *catalog, struct event *event);

/* Adds one entry of a BUILD_ID feature or record. `body` follows its header. */
void build_id_to_catalog(u16 misc, struct wire body, struct catalog *catalog);

/* The features that are known before the first record. */
void features_from_catalog(struct features *features, const struct catalog *catalog);
