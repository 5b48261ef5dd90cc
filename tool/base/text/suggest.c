#include "base/text/suggest.h"

#include <ctype.h>
#include <string.h>

#include "base/containers/out.h"

#define NAME_SIZE sizeof(((struct suggestion *)0)->name)

static int fold(char c)
{
	return c == '-' ? '_' : tolower((u8)c);
}

/*
 * Damerau-Levenshtein distance. It gives up once past `limit`, which saves most of the work when
 * the candidates are all of the kernel's functions.
 */
static u32 edit_distance(const char *a, size_t a_size, const char *b, size_t b_size, u32 limit)
{
	u8 rows[3][NAME_SIZE] = {};

	for (size_t j = 0; j <= b_size; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_size; i++) {
		const u8 *older = rows[(i + 1) % 3], *last = rows[(i - 1) % 3];
		u8 *row = rows[i % 3];
		u32 least = i;

		row[0] = i;
		for (size_t j = 1; j <= b_size; j++) {
			const u32 changed = last[j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));

			row[j] = MIN(changed, MIN(last[j], row[j - 1]) + 1U);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], older[j - 2] + 1);
			least = MIN(least, row[j]);
		}
		if (least > limit)
			return least;
	}
	return rows[a_size % 3][b_size];
}

void suggest_offer(struct suggestions *suggestions, const char *candidate)
{
	const size_t typed_size = strlen(suggestions->typed), size = strlen(candidate);
	const u32 allowed = MIN(1 + typed_size / 4, 3);
	u32 distance = UINT32_MAX, at = 0;

	if (size >= NAME_SIZE || typed_size >= NAME_SIZE)
		return;
	if (MAX(size, typed_size) - MIN(size, typed_size) <= allowed)
		distance = edit_distance(suggestions->typed, typed_size, candidate, size, allowed);
	if (distance > allowed) {
		/* A substring match ranks below every typo. */
		if (typed_size < 4 || !strstr(candidate, suggestions->typed))
			return;
		distance = allowed + size - typed_size;
	}
	for (; at < suggestions->count && suggestions->best[at].distance <= distance; at++)
		if (strcmp(suggestions->best[at].name, candidate) == 0)
			return;
	if (at == SUGGESTIONS)
		return;
	suggestions->count = MIN(suggestions->count + 1, SUGGESTIONS);
	memmove(&suggestions->best[at + 1], &suggestions->best[at],
		(suggestions->count - 1 - at) * sizeof(suggestions->best[0]));
	memcpy(suggestions->best[at].name, candidate, size + 1);
	suggestions->best[at].distance = distance;
}

bool suggest_match(struct suggestions *suggestions, const char *candidate)
{
	suggest_offer(suggestions, candidate);
	return strcmp(suggestions->typed, candidate) == 0;
}

int suggest_hint(const struct suggestions *suggestions, struct error *err)
{
	struct out names = {};

	for (u32 i = 0; i < suggestions->count; i++) {
		if (i)
			out_string(&names, i + 1 == suggestions->count ? " or " : ", ");
		out_string(&names, suggestions->best[i].name);
	}
	if (names.size)
		error_hint(err, "did you mean %s?", out_text(&names));
	out_free(&names);
	return -1;
}
