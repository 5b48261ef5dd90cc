#include "views/profile/profile.h"

#include "base/containers/cursor.h"
#include "timeline/names/user_names.h"
#include "views/aggregates/distribution.h"

/* In a key, this marks a frame's `unnamed` number in place of a level's index. */
#define UNNAMED_LEVEL (1U << 31)

/* Interns the level that profile->name names, and empties that buffer. */
static const struct interned *take_level(struct profile *profile, enum level_kind kind)
{
	struct out *name = &profile->name;
	const struct interned *level;

	out_char(name, '\0');
	out_char(name, (char)kind);
	level = intern_bytes(&profile->levels, name->data, name->size);
	name->size = 0;
	return level;
}

static struct profile *profile_in(struct counter *counter)
{
	return container_of(counter, struct profile, counter);
}

static void add_note(struct counter *counter, const char *text, enum level_kind kind)
{
	struct profile *profile = profile_in(counter);

	out_string(&profile->name, text);
	vec_push(&profile->key, take_level(profile, kind)->index);
}

/* A level of its own for the address, until profile_sort() knows whether it has got a name. */
static NEVER_INLINE u32 unnamed_level_of(struct profile *profile, const struct frame *frame)
{
	struct unnamed_level *unnamed;

	while (profile->unnamed.count < frame->unnamed)
		vec_push(&profile->unnamed, (struct unnamed_level){});
	unnamed = &profile->unnamed.items[frame->unnamed - 1];
	if (!unnamed->level) {
		frame_name(&profile->name, frame);
		unnamed->level = take_level(profile, LEVEL_USER);
	}
	return UNNAMED_LEVEL | frame->unnamed;
}

static inline u32 level_of(struct profile *profile, const struct frame *frame)
{
	struct known_frame *known = &profile->known_frames[frame_slot(frame, KNOWN_FRAME_BITS)];

	if (unlikely(known->serial != frame->serial || !frame->serial)) {
		if (frame->unnamed)
			return unnamed_level_of(profile, frame);
		frame_name(&profile->name, frame);
		*known = (struct known_frame){
			frame->serial, take_level(profile, (enum level_kind)frame->kind)->index
		};
	}
	return known->level;
}

bool path_next(struct path *path, struct level *level)
{
	if (path->at == path->end)
		return false;
	level->name = path->at;
	level->size = strlen(level->name);
	level->kind = (enum level_kind)level->name[level->size + 1];
	path->at += level->size + 2;
	return true;
}

/* `last` caches the previous result, since consecutive samples are often of one thread. */
static void add_task_level(struct profile *profile, const char *name, const struct interned **last)
{
	if (!*last || strcmp((*last)->bytes, name) != 0) {
		out_string(&profile->name, name);
		*last = take_level(profile, LEVEL_TASK);
	}
	vec_push(&profile->key, (*last)->index);
}

static void add_frames(struct counter *counter, struct stack stack, u32 pid)
{
	struct profile *profile = profile_in(counter);

	(void)pid;
	while (stack.depth--)
		vec_push(&profile->key, level_of(profile, &stack.frames[stack.depth]));
}

static void start_key(struct counter *counter, const struct counted *counted)
{
	struct profile *profile = profile_in(counter);
	const char *comm = counted->comm;

	profile->key.count = 0;
	add_task_level(profile, counted->origin, &profile->last_origin);
	if (comm)
		add_task_level(profile, *comm ? comm : "[unnamed]", &profile->last_comm);
}

static inline struct interned *intern_key(struct profile *profile)
{
	return intern_bytes(&profile->stacks, profile->key.items, profile->key.count * sizeof(u32));
}

static inline void add_to_stack(struct interned *stack, u64 weight)
{
	if (__builtin_add_overflow(stack->value, weight, &stack->value))
		stack->value = UINT64_MAX;
}

static void add_pending(struct profile *profile)
{
	const struct pending_stack *end = profile->pending + profile->pending_count;

	for (const struct pending_stack *each = profile->pending; each < end; each++)
		__builtin_prefetch(table_get(&profile->stacks.by_hash, each->hash));
	for (const struct pending_stack *each = profile->pending; each < end; each++)
		add_to_stack(intern_bytes(&profile->stacks,
					  profile->pending_keys.data + each->start, each->size),
			     each->weight);
	profile->pending_count = profile->pending_keys.size = 0;
}

/* A large profile misses the CPU's cache twice for each stack. In a batch, those misses overlap. */
static void add_weight(struct profile *profile, u64 weight)
{
	const struct table *table = &profile->stacks.by_hash;
	const u32 size = profile->key.count * sizeof(u32);
	const u64 hash = hash_bytes(profile->key.items, size);

	if (!weight)
		return;
	if (table->count)
		__builtin_prefetch(&table->slots[table_home(table, hash)]);
	profile->pending[profile->pending_count++] =
		(struct pending_stack){ profile->pending_keys.size, size, hash, weight };
	out_bytes(&profile->pending_keys, profile->key.items, size);
	if (profile->pending_count == PENDING_STACKS_MAX)
		add_pending(profile);
}

static void end_key(struct counter *counter, const struct counted *counted)
{
	struct profile *profile = profile_in(counter);

	if (counted->key && (counted->key->distribution->head->kind == AGGREGATE_SUM ||
			     counted->key->distribution->head->kind == AGGREGATE_MAP))
		intern_string(&profile->sums, counted->origin);
	if (counted->key && counted->key->cumulative)
		vec_push(&profile->totals,
			 (struct stack_weight){ intern_key(profile), counted->weight });
	else
		add_weight(profile, counted->weight);
}

static void drop_totals(struct counter *counter)
{
	profile_in(counter)->totals.count = 0;
}

int compare_paths(const void *left, const void *right)
{
	const struct path *a = left, *b = right;
	const size_t a_size = a->end - a->at, b_size = b->end - b->at;
	const int order = memcmp(a->at, b->at, MIN(a_size, b_size));

	return order ? order : COMPARE(a_size, b_size);
}

static const struct interned *level_at(const struct profile *profile, const struct interned *stack,
				       size_t offset)
{
	return profile->levels.entries.items[load_u32(stack->bytes + offset)];
}

/* Expands each stack's level indexes into a path: the levels' bytes, end to end. */
static void spell_paths(struct profile *profile)
{
	struct out *texts = &profile->path_texts;
	size_t size = 0;
	char *at;

	vec_for_each(stack, &profile->stacks.entries)
		for (size_t i = 0; i < (*stack)->size; i += sizeof(u32))
			size += level_at(profile, *stack, i)->size;
	at = out_reserve(texts, size);
	vec_for_each(stack, &profile->stacks.entries) {
		const char *start = at;

		for (size_t i = 0; i < (*stack)->size; i += sizeof(u32)) {
			const struct interned *level = level_at(profile, *stack, i);

			at = mempcpy(at, level->bytes, level->size);
		}
		if ((*stack)->value)
			vec_push(&profile->paths, (struct path){ start, at, (*stack)->value });
	}
}

static void name_late_levels(struct profile *profile)
{
	struct intern stacks = profile->stacks;
	struct code_name name;

	for (u32 i = 0; i < profile->unnamed.count; i++) {
		if (!user_names_find_late(machine_user_names(profile->counter.machine), i + 1,
					  &name))
			continue;
		out_string(&profile->name, name.name);
		profile->unnamed.items[i].level = take_level(profile, LEVEL_USER);
	}
	profile->stacks = (struct intern){};
	vec_for_each(stack, &stacks.entries) {
		profile->key.count = 0;
		for (size_t i = 0; i < (*stack)->size; i += sizeof(u32)) {
			u32 level = load_u32((*stack)->bytes + i);

			if (level & UNNAMED_LEVEL)
				level = profile->unnamed.items[level - UNNAMED_LEVEL - 1]
						.level->index;
			vec_push(&profile->key, level);
		}
		add_weight(profile, (*stack)->value);
	}
	add_pending(profile);
	intern_free(&stacks);
}

void profile_sort(struct profile *profile)
{
	struct level origin;

	add_pending(profile);
	vec_for_each(total, &profile->totals)
		add_to_stack(total->stack, total->weight);
	if (profile->unnamed.count)
		name_late_levels(profile);
	spell_paths(profile);
	vec_sort(&profile->paths, compare_paths);
	/* Leave out the event's or aggregate's name if all stacks have the same. */
	if (!profile->paths.count ||
	    strcmp(profile->paths.items->at, vec_last(&profile->paths)->at) != 0)
		return;
	profile->origin = profile->paths.items->at;
	vec_for_each(path, &profile->paths)
		path_next(path, &origin);
}

struct weight_unit profile_unit(const struct profile *profile, const char *origin)
{
	const enum profile_source source = profile->counter.source;

	if (source == SOURCE_TIME)
		return (struct weight_unit){ .unit = unit_of("_ns") };
	if (origin && intern_find(&profile->sums, origin, strlen(origin)))
		return (struct weight_unit){ .unit = unit_of(origin) };
	if (!origin && profile->sums.entries.count)
		return (struct weight_unit){};
	return (struct weight_unit){ .thing = source <= SOURCE_AGGREGATES ? "sample" : "event" };
}

void out_weight(struct out *out, struct weight_unit unit, double weight)
{
	if (unit.unit && unit.unit->print) {
		weight *= (double)unit.unit->scale;
		unit.unit->print(out, weight < 0x1p64 ? (u64)weight : UINT64_MAX);
		return;
	}
	out_printf(out, "%.0f", weight);
	if (unit.thing)
		out_printf(out, " %s%s", unit.thing, weight == 1 ? "" : "s");
}

int profile_start(struct output *output, struct error *err)
{
	static const struct counter_ops ops = { start_key, add_frames, add_note, end_key,
						drop_totals };

	return counter_start(counter_of(&output->view), &ops, err);
}

void profile_release(struct output *output)
{
	struct profile *profile = profile_of(&output->view);

	intern_free(&profile->stacks);
	intern_free(&profile->levels);
	intern_free(&profile->sums);
	counter_release(&profile->counter);
	out_free(&profile->name);
	vec_free(&profile->key);
	out_free(&profile->pending_keys);
	vec_free(&profile->unnamed);
	vec_free(&profile->totals);
	out_free(&profile->path_texts);
	vec_free(&profile->paths);
}
