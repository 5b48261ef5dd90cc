#include "views/profile/profile.h"

#include "base/containers/cursor.h"
#include "records/stream/aggregate.h"
#include "timeline/names/user_names.h"
#include "views/aggregates/aggregate.h"
#include "timeline/spans/path/path.h"
#include "views/shown.h"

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

static void add_level(struct profile *profile, const char *name, enum level_kind kind)
{
	out_string(&profile->name, name);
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

static inline void add_frames(struct profile *profile, struct stack stack)
{
	while (stack.depth--)
		vec_push(&profile->key, level_of(profile, &stack.frames[stack.depth]));
}

/* A key starts with its event or aggregate, since the weights of different ones cannot be added. */
static void start_key(struct profile *profile, const char *origin, const char *comm,
		      struct stack stack)
{
	profile->key.count = 0;
	add_task_level(profile, origin, &profile->last_origin);
	if (comm)
		add_task_level(profile, *comm ? comm : "[unnamed]", &profile->last_comm);
	add_frames(profile, stack);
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

static void add_weight(struct profile *profile, u64 weight)
{
	if (weight)
		add_to_stack(intern_key(profile), weight);
}

static enum profile_source source_of(const struct event *event)
{
	return event->kind == EVENT_SAMPLED    ? SOURCE_SAMPLES :
	       event->kind == EVENT_TRACEPOINT ? SOURCE_TRACEPOINTS :
						 SOURCE_SCRIPT_EVENTS;
}

/* The first of enum profile_source that the stream has. */
static enum profile_source choose_source(const struct output *output)
{
	enum profile_source best = SOURCE_UNDECIDED;

	if (output->spans->off_cpu)
		return SOURCE_TIME;
	if (output->catalog->has_stack_aggregates)
		best = SOURCE_AGGREGATES;
	vec_for_each(event, &output->catalog->events)
		if (event_is_shown(*event) && (!best || source_of(*event) < best))
			best = source_of(*event);
	return best;
}

static bool counts(struct profile *profile, enum profile_source source)
{
	if (unlikely(!profile->source))
		profile->source = choose_source(&profile->output);
	return profile->source == source;
}

void profile_sample(struct view *view, const struct moment *moment)
{
	struct profile *profile = profile_of(view);
	const struct record *record = moment->record;
	const enum profile_source source =
		moment->weight_ns ? SOURCE_TIME : source_of(record->event);
	struct stack stack = {};
	char spare[COMM_SIZE];

	profile->machine = moment->machine;
	if (!counts(profile, source))
		return;
	if (source <= SOURCE_SAMPLES || output_shows_stacks(&profile->output, record->event))
		stack = output_stack(&profile->output, moment);
	start_key(profile, source == SOURCE_SAMPLES ? record->event->name : "",
		  comm_or_tid(moment->comm, record->tid, spare), stack);
	if (!stack.depth && source > SOURCE_SAMPLES)
		add_level(profile, record->event->name,
			  source == SOURCE_TRACEPOINTS ? LEVEL_KERNEL : LEVEL_BPF);
	add_weight(profile, source == SOURCE_TIME ? moment->weight_ns : 1);
}

static void add_note(struct profile *profile, const char *prefix, const char *name,
		     enum level_kind kind)
{
	out_printf(&profile->name, "[%s%s", prefix, name);
	add_level(profile, "]", kind);
}

static void add_function_frames(struct profile *profile, const struct interned *stack)
{
	if (!profile->output.hides_stacks)
		add_frames(profile, functions_frames(stack));
}

/* The levels of the wakers in turn, down to this one. The first waiter's are there already. */
static void add_wakers(struct profile *profile, const struct activity *activity)
{
	if (!activity->waiter)
		return;
	add_wakers(profile, activity->waiter);
	add_note(profile, "waker:", activity->waiter->cause.task.comm, LEVEL_TASK);
	add_function_frames(profile, activity->stack);
	if (activity->state != THREAD_RUNNING || !activity->stack)
		add_note(profile, "", thread_state_name(activity->state),
			 LEVEL_STATE + activity->state);
}

static void add_cause(struct profile *profile, const struct activity *last)
{
	const enum level_kind kind = LEVEL_STATE + last->state;

	if (last->cause.kind == WAIT_THREAD) {
		add_note(profile, "waker:", last->cause.task.comm, kind);
		add_function_frames(profile, last->waker_stack);
	} else if (last->cause.kind == WAIT_BEHIND) {
		add_note(profile, "behind:", last->cause.task.comm, kind);
	} else if (last->cause.kind) {
		add_note(profile, "", wait_name(last->cause.kind) ?: "throttled", kind);
	}
}

void profile_slice(struct view *view, const struct moment *moment, const struct state_slice *slice)
{
	struct profile *profile = profile_of(view);
	char spare[COMM_SIZE];

	profile->machine = moment->machine;
	start_key(profile, "", comm_or_tid(moment->comm, moment->record->tid, spare),
		  output_slice_stack(&profile->output, slice));
	add_note(profile, "", thread_state_name(slice->state), LEVEL_STATE + slice->state);
	if (slice->waker) {
		add_wakers(profile, slice->waker);
		add_cause(profile, slice->waker);
	}
	add_weight(profile, slice->ns);
}

static void add_counted_stack(const struct weighted_stack *counted, void *context)
{
	struct profile *profile = context;

	start_key(profile, counted->name, counted->comm, counted->stack);
	if (!counted->comm && !counted->stack.depth)
		add_level(profile, "[no stack]", LEVEL_USER);
	if (counted->cumulative)
		vec_push(&profile->totals,
			 (struct stack_weight){ intern_key(profile), counted->weight });
	else
		add_weight(profile, counted->weight);
}

/* Says once that the picture has no place for this aggregate. */
static void note_left_out(struct profile *profile, const struct aggregate *aggregate)
{
	const char *name = aggregate->name;

	if (aggregate->head.row_count &&
	    !intern_bytes(&profile->left_out, name, strlen(name))->value++)
		notice("the format %s leaves out the aggregate %s; text and json show it",
		       profile->output.type->name, name);
}

void profile_aggregate(struct view *view, const struct moment *moment)
{
	struct profile *profile = profile_of(view);
	struct aggregate aggregate;

	profile->machine = moment->machine;
	if (aggregate_decode(moment->record, &aggregate)) {
		if (!counts(profile, SOURCE_AGGREGATES) || !aggregate.head.stack_count)
			note_left_out(profile, &aggregate);
		if (aggregate.head.flags & AGGREGATE_CUMULATIVE &&
		    aggregate.head.end != profile->totals_time) {
			profile->totals_time = aggregate.head.end;
			profile->totals.count = 0;
		}
	}
	if (counts(profile, SOURCE_AGGREGATES))
		aggregate_each_stack(profile->output.catalog, moment, add_counted_stack, profile);
}

static int compare_paths(const void *left, const void *right)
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
		if (!user_names_find_late(machine_user_names(profile->machine), i + 1, &name))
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
	intern_free(&stacks);
}

void profile_sort(struct profile *profile)
{
	struct level origin;

	vec_for_each(total, &profile->totals)
		add_to_stack(total->stack, total->weight);
	if (profile->unnamed.count)
		name_late_levels(profile);
	spell_paths(profile);
	vec_sort(&profile->paths, compare_paths);
	/* Leave out the event's or aggregate's name if all stacks have the same. */
	if (profile->paths.count &&
	    !strcmp(profile->paths.items->at, vec_last(&profile->paths)->at))
		vec_for_each(path, &profile->paths)
			path_next(path, &origin);
}

int profile_start(struct output *output, struct error *err)
{
	/* A pipe may yet add events, so its source is chosen at the first sample. */
	if (output->catalog->piped)
		return 0;
	profile_of(&output->view)->source = choose_source(output);
	if (profile_of(&output->view)->source)
		return 0;
	fail(err, "there are no samples, events or stacks for the format %s", output->type->name);
	return error_hint(err, "sample with -F 999 -g, or use the format text or json");
}

void profile_release(struct output *output)
{
	struct profile *profile = profile_of(&output->view);

	intern_free(&profile->stacks);
	intern_free(&profile->levels);
	intern_free(&profile->left_out);
	out_free(&profile->name);
	vec_free(&profile->key);
	vec_free(&profile->unnamed);
	vec_free(&profile->totals);
	out_free(&profile->path_texts);
	vec_free(&profile->paths);
}
