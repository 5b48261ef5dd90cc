#include "timeline/spans/slowest.h"

#include "base/alloc.h"

/* The bytes of an entry of slowest.stacks. */
struct stack_key {
	u64 state;
	struct frame frames[];
};

bool slowest_admits(const struct slowest *slowest, u64 duration)
{
	return slowest->spans.count < slowest->wanted ||
	       (slowest->wanted && duration > (*vec_last(&slowest->spans))->duration);
}

static const char *keep_name(struct slowest *slowest, const char *name)
{
	return name ? intern_string(&slowest->names, name) : NULL;
}

const struct interned *slowest_stack(struct slowest *slowest, enum thread_state state,
				     struct stack stack)
{
	struct stack_key *key;

	/* The padding is part of the key. */
	slowest->key.size = 0;
	out_repeat(&slowest->key, 0, sizeof(*key) + stack.depth * sizeof(struct frame));
	key = (struct stack_key *)slowest->key.data;
	key->state = state;
	for (u32 i = 0; i < stack.depth; i++) {
		const struct frame *frame = &stack.frames[i];

		key->frames[i].address = frame->symbol ? frame->address - frame->offset : 0;
		key->frames[i].symbol = keep_name(slowest, frame->symbol);
		key->frames[i].dso = keep_name(slowest, frame->dso);
		key->frames[i].kind = frame->kind;
	}
	return intern_bytes(&slowest->stacks, key, slowest->key.size);
}

void slowest_tally(struct span *span, const struct interned *stack, u64 amount)
{
	intern_bytes(&span->tally, &stack->index, sizeof(stack->index))->value += amount;
}

static struct stack stack_of(const struct interned *entry)
{
	const struct stack_key *key = (const void *)entry->bytes;

	return (struct stack){ key->frames, (entry->size - sizeof(*key)) / sizeof(struct frame) };
}

static struct slow_stack read_tally(const struct slowest *slowest, const struct interned *tally)
{
	const struct interned *entry = slowest->stacks.entries.items[*(const u32 *)tally->bytes];
	const struct stack_key *key = (const void *)entry->bytes;

	return (struct slow_stack){
		.state = key->state,
		.ns = key->state == THREAD_RUNNING ? 0 : tally->value,
		.samples = key->state == THREAD_RUNNING ? tally->value : 0,
		.stack = stack_of(entry),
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
static void rank_stacks(const struct slowest *slowest, const struct span *span,
			struct slow_span *slow)
{
	const u64 running = slow->spent[THREAD_RUNNING];

	vec_for_each(tally, &span->tally.entries)
		slow->samples += read_tally(slowest, *tally).samples;
	vec_for_each(tally, &span->tally.entries) {
		struct slow_stack stack = read_tally(slowest, *tally);

		if (stack.samples && slow->samples)
			stack.ns = (unsigned __int128)running * stack.samples / slow->samples;
		rank_stack(slow, &stack);
	}
	if (running && !slow->samples)
		rank_stack(slow, &(struct slow_stack){ .state = THREAD_RUNNING, .ns = running });
}

static void slow_span_free(struct slow_span *slow)
{
	out_free(&slow->text);
	out_free(&slow->json);
	free(slow);
}

void slowest_offer(struct slowest *slowest, const struct span *span, const struct moment *moment,
		   const struct slow_span *about)
{
	struct slow_span *slow;
	size_t at;

	slowest->seen++;
	if (!slowest_admits(slowest, span->duration))
		return;
	if (slowest->spans.count == slowest->wanted)
		slow_span_free(slowest->spans.items[--slowest->spans.count]);
	slow = xmemdup(about, sizeof(*about));
	slow->comm = keep_name(slowest, about->comm);
	if (about->unfinished) {
		slow->stopwatch = keep_name(slowest, about->stopwatch);
		slow->last.stack =
			stack_of(slowest_stack(slowest, about->last.state, about->last.stack));
	} else {
		payload_text(&slow->text, moment->record, moment->context);
		payload_json(&slow->json, moment->record, moment->context);
	}
	rank_stacks(slowest, span, slow);

	at = slowest->spans.count;
	vec_push(&slowest->spans, slow);
	for (; at && slowest->spans.items[at - 1]->duration < slow->duration; at--)
		slowest->spans.items[at] = slowest->spans.items[at - 1];
	slowest->spans.items[at] = slow;
}

void slowest_free(struct slowest *slowest)
{
	vec_for_each(slow, &slowest->spans)
		slow_span_free(*slow);
	vec_free(&slowest->spans);
	intern_free(&slowest->names);
	intern_free(&slowest->stacks);
	out_free(&slowest->key);
}
