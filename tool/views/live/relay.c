#include "views/live/relay.h"

static struct view *next_of(struct view *view)
{
	return container_of(view, struct relay, view)->next;
}

void relay_sample(struct view *view, const struct moment *moment)
{
	if (next_of(view)->sample)
		next_of(view)->sample(next_of(view), moment);
}

void relay_slice(struct view *view, const struct moment *moment, const struct state_slice *slice)
{
	if (next_of(view)->slice)
		next_of(view)->slice(next_of(view), moment, slice);
}

static void relay_sideband(struct view *view, const struct moment *moment)
{
	next_of(view)->sideband(next_of(view), moment);
}

void relay_loss(struct view *view, const struct moment *moment, const struct loss *loss)
{
	if (next_of(view)->loss)
		next_of(view)->loss(next_of(view), moment, loss);
}

void relay_aggregate(struct view *view, const struct moment *moment)
{
	if (next_of(view)->aggregate)
		next_of(view)->aggregate(next_of(view), moment);
}

static void relay_slowest(struct view *view, const struct slowest *report)
{
	next_of(view)->slowest(next_of(view), report);
}

int relay_refresh(struct view *view, const struct ledger *ledger, u64 now, struct error *err)
{
	return next_of(view)->refresh ? next_of(view)->refresh(next_of(view), ledger, now, err) : 0;
}

static int relay_flush(struct view *view, struct error *err)
{
	return next_of(view)->flush(next_of(view), err);
}

int relay_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	return next_of(view)->finish(next_of(view), ledger, err);
}

static int relay_make_room(struct view *view, struct error *err)
{
	return next_of(view)->make_room(next_of(view), err);
}

void relay_init(struct relay *relay, struct view *next)
{
	relay->next = next;
	relay->view = (struct view){
		.sample = relay_sample,
		.slice = relay_slice,
		.sideband = next->sideband ? relay_sideband : NULL,
		.loss = relay_loss,
		.aggregate = relay_aggregate,
		.slowest = next->slowest ? relay_slowest : NULL,
		.refresh = relay_refresh,
		.flush = relay_flush,
		.finish = relay_finish,
		.buffer = next->buffer,
		.make_room = relay_make_room,
	};
}
