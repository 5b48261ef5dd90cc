#include "views/profile.h"

#include "views/aggregate.h"

/* A key holds its levels from the root: each a name, a NUL, and a byte for its kind. */
static void end_level(struct out *key, enum level_kind kind)
{
	out_char(key, '\0');
	out_char(key, (char)kind);
}

static void add_level(struct out *key, const char *name, enum level_kind kind)
{
	out_string(key, name);
	end_level(key, kind);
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

/* Every key opens with its origin, since the weights of different ones do not add up. */
static void start_key(struct out *key, const char *origin, const char *comm, struct stack stack)
{
	key->size = 0;
	add_level(key, origin, LEVEL_TASK);
	if (comm)
		add_level(key, *comm ? comm : "[unnamed]", LEVEL_TASK);
	while (stack.depth--) {
		frame_name(key, &stack.frames[stack.depth]);
		end_level(key, (enum level_kind)stack.frames[stack.depth].kind);
	}
}

static void add_weight(struct profile *profile, u64 weight)
{
	struct interned *entry;

	if (!weight)
		return;
	entry = intern_bytes(&profile->stacks, profile->key.data, profile->key.size);
	if (__builtin_add_overflow(entry->value, weight, &entry->value))
		entry->value = UINT64_MAX;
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
		if ((*event)->kind <= EVENT_BPF_OUTPUT && (!best || source_of(*event) < best))
			best = source_of(*event);
	return best;
}

static bool counts(struct profile *profile, enum profile_source source)
{
	/* A pipe may name its events after the view is made. */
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

	if (!counts(profile, source))
		return;
	if (source <= SOURCE_SAMPLES || output_shows_stacks(&profile->output, record->event))
		stack = output_stack(&profile->output, moment);
	start_key(&profile->key, source == SOURCE_SAMPLES ? record->event->name : "",
		  comm_or_tid(moment->comm, record->tid, spare), stack);
	if (!stack.depth && source > SOURCE_SAMPLES)
		add_level(&profile->key, record->event->name,
			  source == SOURCE_TRACEPOINTS ? LEVEL_KERNEL : LEVEL_BPF);
	add_weight(profile, source == SOURCE_TIME ? moment->weight_ns : 1);
}

void profile_stretch(struct view *view, const struct moment *moment, const struct stretch *stretch)
{
	struct profile *profile = profile_of(view);
	struct out *key = &profile->key;
	char spare[COMM_SIZE];

	start_key(key, "", comm_or_tid(moment->comm, moment->record->tid, spare),
		  output_stretch_stack(&profile->output, stretch));
	out_char(key, '[');
	out_string(key, stretch_name(stretch->state));
	add_level(key, "]", LEVEL_STATE + stretch->state);
	add_weight(profile, stretch->ns);
}

static void add_counted_stack(const struct weighted_stack *counted, void *context)
{
	struct profile *profile = context;

	start_key(&profile->key, counted->name, counted->comm, counted->stack);
	if (!counted->comm && !counted->stack.depth)
		add_level(&profile->key, "[no stack]", LEVEL_USER);
	add_weight(profile, counted->weight);
}

void profile_aggregate(struct view *view, const struct moment *moment)
{
	struct profile *profile = profile_of(view);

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

void profile_sort(struct profile *profile)
{
	struct level origin;

	vec_for_each(entry, &profile->stacks.entries)
		vec_push(&profile->paths,
			 (struct path){ (*entry)->bytes, (*entry)->bytes + (*entry)->size,
					(*entry)->value });
	vec_sort(&profile->paths, compare_paths);
	/* If all have the same origin, it goes without saying. */
	if (profile->paths.count &&
	    !strcmp(profile->paths.items->at, vec_last(&profile->paths)->at))
		vec_for_each(path, &profile->paths)
			path_next(path, &origin);
}

int profile_start(struct output *output, struct error *err)
{
	profile_of(&output->view)->source = output->catalog->ours ? choose_source(output) : 0;
	if (choose_source(output) || !output->catalog->ours)
		return 0;
	fail(err, "there are no samples, events or stacks for the format %s", output->format->name);
	return error_hint(err, "sample with -F 999 -g, or use the format text or json");
}

void profile_release(struct output *output)
{
	struct profile *profile = profile_of(&output->view);

	intern_free(&profile->stacks);
	out_free(&profile->key);
	vec_free(&profile->paths);
}
