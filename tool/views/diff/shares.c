#include "views/diff/shares.h"

#include <math.h>

#include "base/guard.h"

/* In standard errors. Of hundreds of functions, 2 would single out several by chance. */
#define NOISE_LIMIT 3

/* For the threads whose names only one side has, as when the two builds are named apart. */
#define OTHER_THREADS "[threads of one side]"

static const char *const side_names[SIDES] = { "first", "second" };

/* Takes its origin off a path. */
static bool is_of(const struct profile *profile, const char *origin, struct path *path)
{
	struct level own = { .name = profile->origin };

	return (own.name || path_next(path, &own)) && !strcmp(own.name, origin);
}

static bool has_origin(const struct profile *profile, const char *origin)
{
	vec_for_each(path, &profile->paths)
		if (is_of(profile, origin, &(struct path){ path->at, .end = path->end }))
			return true;
	return false;
}

static const char *first_origin(const struct profile *profile)
{
	return profile->origin ?: profile->paths.items->at;
}

/* NULL if they have none in common. */
static const char *common_origin(const struct profile *const profiles[SIDES])
{
	const char *tried = NULL;

	vec_for_each(path, &profiles[BEFORE]->paths) {
		const char *origin = profiles[BEFORE]->origin ?: path->at;

		if ((!tried || strcmp(tried, origin) != 0) && has_origin(profiles[AFTER], origin))
			return origin;
		tried = origin;
	}
	return NULL;
}

static int check_profiles(const struct profile *const profiles[SIDES], const char *wanted,
			  struct error *err)
{
	enum profile_source source;

	for (enum side side = BEFORE; side < SIDES; side++) {
		if (!profiles[side] || !profiles[side]->paths.count) {
			fail(err, "the %s recording has no samples or stacks", side_names[side]);
			error_hint(err, "record both with -F 999 -g");
			return -1;
		}
		if (wanted && !has_origin(profiles[side], wanted)) {
			fail(err, "the %s recording has no stacks of %s", side_names[side], wanted);
			return error_hint(err, "`script --format folded` shows what it has");
		}
	}
	source = profiles[BEFORE]->counter.source;
	if (source == profiles[AFTER]->counter.source &&
	    (source == SOURCE_SAMPLES || common_origin(profiles)))
		return 0;
	fail(err, "the stacks of the two recordings count different things");
	return error_hint(err, "record both with the same scripts and options");
}

static void choose_origins(const char *origins[SIDES], const struct profile *const profiles[SIDES],
			   const char *wanted)
{
	const char *common = wanted ?: common_origin(profiles);

	for (enum side side = BEFORE; side < SIDES; side++)
		origins[side] = common ?: first_origin(profiles[side]);
	if (!common)
		notice("comparing the samples of %s with those of %s", origins[BEFORE],
		       origins[AFTER]);
	else if (!wanted && (!profiles[BEFORE]->origin || !profiles[AFTER]->origin))
		notice("comparing the stacks of %s; -e chooses others", common);
}

/* The value of a thread's name has a bit for each side that has it. */
static void list_threads(struct intern *threads, const struct profile *profile, const char *origin,
			 enum side side)
{
	vec_for_each(each, &profile->paths) {
		struct path path = *each;
		struct level root;

		if (is_of(profile, origin, &path) && path_next(&path, &root) &&
		    root.kind == LEVEL_TASK)
			intern_bytes(threads, root.name, root.size)->value |= 1 << side;
	}
}

static void add_stacks(struct shares *shares, const struct intern *threads,
		       const struct profile *profile, const char *origin, enum side side)
{
	AUTO(out_free) struct out key = {};

	vec_for_each(each, &profile->paths) {
		struct path path = *each, rest;
		const struct interned *entry;
		struct level root;

		if (!is_of(profile, origin, &path))
			continue;
		key.size = 0;
		rest = path;
		if (path_next(&rest, &root) && root.kind == LEVEL_TASK &&
		    intern_find(threads, root.name, root.size)->value == 1U << side) {
			out_bytes(&key, OTHER_THREADS, sizeof(OTHER_THREADS));
			out_char(&key, LEVEL_TASK);
			path = rest;
		}
		out_bytes(&key, path.at, path.end - path.at);
		entry = intern_bytes(&shares->paths, key.data, key.size);
		if (entry->index == shares->stacks.count)
			vec_push(&shares->stacks,
				 (struct matched_stack){
					 .path = { entry->bytes,
						   .end = entry->bytes + entry->size } });
		shares->stacks.items[entry->index].weights[side] += (double)path.weight;
		shares->totals[side] += (double)path.weight;
	}
}

static struct function_share *function_of(struct shares *shares, const struct level *level)
{
	/* With its kind: the kernel and a program may have functions of the same name. */
	const u32 index = intern_bytes(&shares->levels, level->name, level->size + 2)->index;

	if (index == shares->functions.count)
		vec_push(&shares->functions,
			 (struct function_share){ *level, .depth = UINT32_MAX });
	return &shares->functions.items[index];
}

static void add_weights(double sums[SIDES], const double weights[SIDES])
{
	sums[BEFORE] += weights[BEFORE];
	sums[AFTER] += weights[AFTER];
}

/* `number` counts from 1. A recursive function counts once. */
static void add_functions(struct shares *shares, const struct matched_stack *stack, size_t number)
{
	struct path path = stack->path;
	struct level level;

	for (u32 depth = 0; path_next(&path, &level); depth++) {
		struct function_share *function;

		if (level.kind == LEVEL_TASK)
			continue;
		function = function_of(shares, &level);
		if (path.at == path.end)
			add_weights(function->weights[IN_ITSELF], stack->weights);
		if (function->last_stack == number)
			continue;
		function->last_stack = number;
		function->stacks += hash_bytes(&number, sizeof(number));
		function->depth = MIN(function->depth, depth);
		add_weights(function->weights[WITH_CALLEES], stack->weights);
	}
}

int shares_compare(struct shares *shares, const struct profile *const profiles[SIDES],
		   const char *origin, struct error *err)
{
	AUTO(intern_free) struct intern threads = {};
	const char *origins[SIDES];

	if (check_profiles(profiles, origin, err))
		return -1;
	choose_origins(origins, profiles, origin);
	shares->origin = origins[AFTER];
	shares->unit = profile_unit(profiles[AFTER], origins[AFTER]);
	shares->is_sampled = profiles[AFTER]->counter.source == SOURCE_SAMPLES;
	for (enum side side = BEFORE; side < SIDES; side++)
		list_threads(&threads, profiles[side], origins[side], side);
	for (enum side side = BEFORE; side < SIDES; side++)
		add_stacks(shares, &threads, profiles[side], origins[side], side);
	vec_sort(&shares->stacks, compare_paths);
	vec_for_each(stack, &shares->stacks)
		add_functions(shares, stack, stack - shares->stacks.items + 1);
	return 0;
}

bool share_change_is_noise(const struct shares *shares, const double weights[SIDES])
{
	const double *totals = shares->totals;
	const double pooled = (weights[BEFORE] + weights[AFTER]) / (totals[BEFORE] + totals[AFTER]);
	const double error = sqrt(pooled * (1 - pooled) * (1 / totals[BEFORE] + 1 / totals[AFTER]));

	return shares->is_sampled &&
	       fabs(share_change(shares, weights)) <= 100 * NOISE_LIMIT * error;
}

static int by_rank(const void *left, const void *right)
{
	const struct function_share *a = left, *b = right;

	return COMPARE(b->rank, a->rank)	     ?:
		       COMPARE(a->stacks, b->stacks) ?:
		       COMPARE(a->depth, b->depth)   ?:
						       strcmp(a->level.name, b->level.name);
}

void shares_sort_functions(struct shares *shares, enum reach reach)
{
	vec_for_each(function, &shares->functions)
		function->rank = fabs(share_change(shares, function->weights[reach]));
	vec_sort(&shares->functions, by_rank);
}

void shares_free(struct shares *shares)
{
	vec_free(&shares->stacks);
	vec_free(&shares->functions);
	intern_free(&shares->paths);
	intern_free(&shares->levels);
}
