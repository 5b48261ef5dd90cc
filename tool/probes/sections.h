/* Section names: which kind of probe each stands for, and its target. */
#pragma once

#include "probes/probe.h"

/* The kind that a section of this name has, or NULL. */
const struct probe_kind *section_kind(const char *section);

/* Sets the kind and the target from the program's section. */
int section_parse(struct probe *probe, struct error *err);

/* Replaces the target; with a whole section name, the kind as well. */
int section_retarget(struct probe *probe, const char *target, struct error *err);

/* Turns the probe into one of another kind, and prepares that. */
int probe_become(struct probe *probe, const char *kind, const char *target, struct error *err);
