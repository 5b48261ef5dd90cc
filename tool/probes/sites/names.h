/* What probe() shows: a site's name, spelt so that -x takes it back. */
#pragma once

#include "probes/probe.h"

/* `site` is NULL for a probe that has no list of them. The caller frees the name. */
char *site_name(const struct probe *probe, const struct probe_site *site);

/* After loading: gives those names to the fields and keys of type probe_t. */
int site_names_publish(struct script *script, struct error *err);
