/*
 * The breakpoints that make a program run once for each call of a user function: at its entry, or
 * at its return. The kernel's own return probe replaces the return address for the whole call,
 * which breaks exceptions, Go, and all else that reads it. So we probe the return instructions.
 */
#pragma once

#include "probes/probe.h"
#include "probes/user/functions.h"

struct order;

/*
 * Before loading: sets probe->calls for the functions in probe->sites, each probed `offset` bytes
 * in. One that cannot be probed safely is an error; of a wildcard's, it is left out with a notice.
 */
int calls_prepare(struct probe *probe, const struct user_functions *functions, u64 offset,
		  bool is_wildcard, struct error *err);

/*
 * Sites may have been dropped since, but not added or reordered. `cookies` has one for each.
 * Returns the number attached to.
 */
int calls_attach(struct probe *probe, const u64 *cookies, struct error *err);

/* The program that runs in front of the probe's own, or NULL. */
const struct bpf_program *calls_gate(const struct probe *probe);

/* Adds the calls that never returned, as losses. */
void calls_report(const struct probe *probe, struct order *order, u64 time, bool checks_calls);
int calls_check_end(const struct probe *probe, struct error *err);

void calls_free(struct probe *probe);
