#include "timeline/spans/slowest.h"

#include "base/alloc.h"

struct tally_key {
	u64 state;
	const struct interned *stack;
};

bool slowest_admits(const struct slowest *slowest, u64 duration)
{
	return slowest->spans.count < slowest->wanted ||
	       (slowest->wanted && duration > (*vec_last(&slowest->spans))->duration);
}

void slowest_tally(struct span *span, enum thread_state state, const struct interned *stack,
		   u64 amount)
{
	const struct tally_key key = { state, stack };

	intern_bytes(&span->tally, &key, sizeof(key))->value += amount;
}

static struct slow_stack read_tally(const struct interned *tally)
{
	const struct tally_key *key = (const void *)tally->bytes;

	return (struct slow_stack){
		.state = key->state,
		.ns = key->state == THREAD_RUNNING ? 0 : tally->value,
		.samples = key->state == THREAD_RUNNING ? tally->value : 0,
		.stack = functions_frames(key->stack),
	};
}

static bool is_heavier(const struct slow_stack *a, const struct slow_stack *b)
{
	return a->ns != b->ns ? a->ns > b->ns : a->samples > b->samples;
}

static void rank_stack(struct slow_span *slow, const struct slow_stack *stack)
{
	u32 at = slow->stack_count;

	for (; at && is_heavier(stack, &slow->stacks[at - 1]); at--)
		if (at < SLOW_SPAN_STACKS)
			slow->stacks[at] = slow->stacks[at - 1];
	if (at < SLOW_SPAN_STACKS)
		slow->stacks[at] = *stack;
	slow->stack_count = MIN(slow->stack_count + 1, SLOW_SPAN_STACKS);
}

/* Each of the span's samples gets an equal share of its running time. */
static void rank_stacks(const struct span *span, struct slow_span *slow)
{
	const u64 running = slow->spent[THREAD_RUNNING];

	vec_for_each(tally, &span->tally.entries)
		slow->samples += read_tally(*tally).samples;
	vec_for_each(tally, &span->tally.entries) {
		struct slow_stack stack = read_tally(*tally);

		if (stack.samples && slow->samples)
			stack.ns = (unsigned __int128)running * stack.samples / slow->samples;
		rank_stack(slow, &stack);
	}
	if (running && !slow->samples)
		rank_stack(slow, &(struct slow_stack){ .state = THREAD_RUNNING, .ns = running });
}

static void slow_span_put(struct slow_span *slow)
{
	if (--slow->owners)
		return;
	out_free(&slow->text);
	out_free(&slow->json);
	path_free(&slow->path);
	free(slow);
}

struct slow_span *slowest_offer(struct slowest *slowest, const struct span *span,
				const struct moment *moment, const struct slow_span *about)
{
	struct slow_span *slow;
	size_t at;

	slowest->seen++;
	if (!slowest_admits(slowest, span->duration))
		return NULL;
	if (slowest->spans.count == slowest->wanted)
		slow_span_put(slowest->spans.items[--slowest->spans.count]);
	slow = xmemdup(about, sizeof(*about));
	slow->owners = 1;
	slow->comm = functions_name(slowest->functions, about->comm);
	if (about->unfinished) {
		slow->stopwatch = functions_name(slowest->functions, about->stopwatch);
		slow->last.stack =
			functions_frames(functions_stack(slowest->functions, about->last.stack));
	} else {
		payload_text(&slow->text, moment->record, moment->context);
		payload_json(&slow->json, moment->record, moment->context);
	}
	rank_stacks(span, slow);

	at = slowest->spans.count;
	vec_push(&slowest->spans, slow);
	for (; at && slowest->spans.items[at - 1]->duration < slow->duration; at--)
		slowest->spans.items[at] = slowest->spans.items[at - 1];
	slowest->spans.items[at] = slow;
	return slow;
}

/* Reservoir sampling, by a hash so that a replay picks the same. */
struct slow_span *slowest_sample(struct slowest *slowest, const struct slow_span *about,
				 struct slow_span *listed)
{
	struct slow_span **slot;
	u64 place;

	if (about->unfinished)
		return NULL;
	if (++slowest->finished <= SPANS_SAMPLED) {
		vec_push(&slowest->sample, NULL);
		slot = vec_last(&slowest->sample);
	} else {
		place = hash_bytes(&slowest->finished, sizeof(u64)) % slowest->finished;
		if (place >= SPANS_SAMPLED)
			return NULL;
		slot = &slowest->sample.items[place];
		slow_span_put(*slot);
	}
	*slot = listed ?: NEW(struct slow_span);
	(*slot)->owners++;
	(*slot)->duration = about->duration;
	return *slot;
}

void slowest_free(struct slowest *slowest)
{
	vec_for_each(slow, &slowest->spans)
		slow_span_put(*slow);
	vec_free(&slowest->spans);
	vec_for_each(slow, &slowest->sample)
		slow_span_put(*slow);
	vec_free(&slowest->sample);
}
