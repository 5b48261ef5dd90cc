/*
 * Profiles on request. The server's thread orders one, and the output thread gathers it. They pass
 * it to and fro without a lock.
 */
#pragma once

#include "views/output.h"

struct profiles;
struct profile_order;

struct profiles *profiles_create(const struct output *run);
void profiles_free(struct profiles *profiles);

/* Why this run has none to give, or NULL. */
const char *profiles_lack(const struct profiles *profiles);

/* For the server's thread. An order lasts until it is collected or cancelled. */
struct profile_order *profiles_order(struct profiles *profiles, u64 ns); /* NULL if too many */
bool profile_collect(struct profile_order *order, struct out *pprof);	 /* false if not ready */
void profile_cancel(struct profile_order *order);

/* For the output thread. */
void profiles_add_sample(struct profiles *profiles, const struct moment *moment);
void profiles_add_slice(struct profiles *profiles, const struct moment *moment,
			const struct state_slice *slice);
void profiles_add_aggregate(struct profiles *profiles, const struct moment *moment);

/* Begins and ends profiles, as of the stream's time `now`. Returns whether any has become ready. */
bool profiles_advance(struct profiles *profiles, const struct ledger *ledger, u64 now, bool at_end);
