/*
 * Giving a uprobe's program the right arguments or results at each of its sites. Scripts are
 * compiled to read C's registers; where those are wrong, the reads are changed as the program
 * loads.
 */
#pragma once

#include "probes/arguments/layout.h"
#include "probes/probe.h"

/* Before loading. `is_copy` marks a clone or an inlined copy of the function that was asked for. */
void arguments_add_site(struct probe *probe, u64 offset, const struct layout *layout, bool is_copy);

/* Once all sites are there: see result_type_show(). */
void arguments_show_result(const struct probe *probe);

/*
 * After loading: takes the sites out of probe->sites at which an argument that the program reads
 * cannot be known, with a notice. It is an error if none is left.
 */
int arguments_settle(struct probe *probe, struct error *err);

/* The low 16 bits of the cookie for the site at this offset. Always 0 for a return probe. */
u64 arguments_cookie(const struct probe *probe, u64 offset);

void arguments_release(struct probe *probe);
