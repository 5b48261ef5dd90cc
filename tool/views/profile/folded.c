/* The folded view: a line for each stack, as flamegraph.pl and speedscope read them. */
#include "views/profile/folded.h"

#include "base/text/escape.h"

static void put_level(struct out *out, const struct level *level)
{
	const size_t start = out->size;

	escape_text(out, level->name, level->size);
	/* The same changes as stackcollapse-perf.pl makes. */
	for (char *at = out->data + start; at < out->data + out->size; at++) {
		if (*at == ';')
			*at = ':';
		else if (*at == ' ' && level->kind == LEVEL_TASK)
			*at = '_';
	}
}

void out_folded_path(struct out *out, struct path path)
{
	struct level level;

	while (path_next(&path, &level)) {
		put_level(out, &level);
		out_char(out, path.at == path.end ? ' ' : ';');
	}
}

static void put_line(struct out *out, struct path path, u64 weight)
{
	out_folded_path(out, path);
	out_unsigned(out, weight);
	out_char(out, '\n');
}

static int folded_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct profile *profile = profile_of(view);
	const u64 unit = profile->counter.source == SOURCE_TIME ? NS_PER_US : 1;
	u64 rest = unit / 2;

	(void)ledger;
	profile_sort(profile);
	vec_for_each(path, &profile->paths) {
		/* Carry each rounding error to the next line, so that the total stays exact. */
		const u64 weight = (path->weight + rest) / unit;

		rest = (path->weight + rest) % unit;
		if (weight)
			put_line(&profile->counter.output.buffer, *path, weight);
		if (view_flush_if_large(view, err))
			return -1;
	}
	return output_flush(view, err);
}

const struct view_type folded_view = PROFILE_VIEW("folded", folded_finish, false);
