/* A view in front of another, to which it passes whatever it does not handle itself. */
#pragma once

#include "timeline/view.h"

struct relay {
	struct view view;
	struct view *next;
};

/* The caller then replaces some of the functions, and sets a `free` that also frees `next`. */
void relay_init(struct relay *relay, struct view *next);

/* These do nothing if the next view has no such function. */
void relay_sample(struct view *view, const struct moment *moment);
void relay_slice(struct view *view, const struct moment *moment, const struct state_slice *slice);
void relay_loss(struct view *view, const struct moment *moment, const struct loss *loss);
void relay_aggregate(struct view *view, const struct moment *moment);
int relay_refresh(struct view *view, const struct ledger *ledger, u64 now, struct error *err);
int relay_finish(struct view *view, const struct ledger *ledger, struct error *err);
