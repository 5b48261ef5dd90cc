/* Turning what a machine of the other byte order wrote into native order. */
#pragma once

#include "records/stream/catalog.h"
#include "records/stream/record.h"

void swap_attr(struct perf_event_attr *attr);

/* A record of the kernel's, whose header is native already. Raw data stays as it was. */
void swap_record(const struct catalog *catalog, struct perf_event_header *header);
