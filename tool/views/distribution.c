#include "views/distribution.h"

static wide cell_min(const struct aggregate_cell *cell)
{
	return cell->negative ? -(wide)cell->most : (wide)cell->least;
}

static wide cell_max(const struct aggregate_cell *cell)
{
	return cell->negative ? -(wide)cell->least : (wide)cell->most;
}

struct distribution distribution_of(const struct aggregate *aggregate, u32 row)
{
	const struct aggregate_cell *cells = aggregate->cells + aggregate->rows[row].first_cell;
	struct distribution result = {
		.head = &aggregate->head,
		.cells = cells,
		.cells_end = cells + aggregate->rows[row].cell_count,
	};
	unsigned_wide sum = 0;

	for (const struct aggregate_cell *cell = cells; cell < result.cells_end; cell++) {
		const unsigned_wide part = (unsigned_wide)cell->sum_high << 64 | cell->sum;

		result.min = cell == cells ? cell_min(cell) : MIN(result.min, cell_min(cell));
		result.max = cell == cells ? cell_max(cell) : MAX(result.max, cell_max(cell));
		result.count += cell->count;
		sum += cell->negative ? -part : part;
	}
	result.sum = (wide)sum;
	return result;
}

wide distribution_percentile(const struct distribution *distribution, u32 per_mille)
{
	u64 rank = ((unsigned_wide)distribution->count * per_mille + 999) / 1000;

	for (const struct aggregate_cell *cell = distribution->cells;
	     cell < distribution->cells_end; cell++) {
		if (rank == cell->count)
			return cell_max(cell);
		if (rank < cell->count)
			return rank == 1 ? cell_min(cell) : (cell_min(cell) + cell_max(cell)) / 2;
		rank -= cell->count;
	}
	return distribution->max;
}

static struct bucket linear_bucket(const struct aggregate_head *head, wide value)
{
	wide start;

	if (value < head->low)
		return (struct bucket){ .min = NO_LOWER_BOUND, .max = (wide)head->low - 1 };
	if (value >= head->high)
		return (struct bucket){ .min = head->high, .max = NO_UPPER_BOUND };
	start = value - (value - head->low) % head->step;
	return (struct bucket){ .min = start, .max = MIN(start + head->step, head->high) - 1 };
}

struct bucket bucket_around(const struct aggregate_head *head, wide value)
{
	const u64 magnitude = magnitude_of(value);
	const wide power = magnitude ? 1ULL << (63 - __builtin_clzll(magnitude)) : 0;

	if (head->kind == AGGREGATE_LINEAR_HIST)
		return linear_bucket(head, value);
	if (head->flags & AGGREGATE_BUCKETS_ONLY && head->high && value >= head->high)
		return (struct bucket){ .min = head->high, .max = NO_UPPER_BOUND };
	if (head->flags & AGGREGATE_BUCKETS_ONLY && magnitude < 2)
		return (struct bucket){ .min = 0, .max = 1 };
	if (value < 0)
		return (struct bucket){ .min = MAX(1 - 2 * power, INT64_MIN), .max = -power };
	return (struct bucket){ .min = power, .max = power ? 2 * power - 1 : 0 };
}

bool distribution_take_bucket(struct distribution *distribution, struct bucket *bucket)
{
	if (distribution->cells == distribution->cells_end)
		return false;
	*bucket = bucket_around(distribution->head, cell_min(distribution->cells));
	do
		bucket->count += distribution->cells++->count;
	while (distribution->cells < distribution->cells_end &&
	       cell_min(distribution->cells) <= bucket->max);
	return true;
}

static void out_magnitude(struct out *out, unsigned_wide value)
{
	char digits[40], *first = digits + sizeof(digits);

	do
		*--first = (char)('0' + (int)(value % 10));
	while (value /= 10);
	out_bytes(out, first, digits + sizeof(digits) - first);
}

void out_wide(struct out *out, wide value)
{
	if (value < 0)
		out_char(out, '-');
	out_magnitude(out, magnitude_of(value));
}

void out_mean(struct out *out, const struct distribution *distribution, u32 places)
{
	const unsigned_wide sum = magnitude_of(distribution->sum);
	const u64 count = distribution->count;
	u64 scale = 1, fraction;

	for (u32 i = 0; i < places; i++)
		scale *= 10;
	fraction = (sum % count * scale + count / 2) / count;
	if (distribution->sum < 0 && (sum >= count || fraction))
		out_char(out, '-');
	out_magnitude(out, sum / count + fraction / scale);
	fraction %= scale;
	if (!fraction)
		return;
	for (; fraction % 10 == 0; places--)
		fraction /= 10;
	out_char(out, '.');
	out_unsigned_in(out, fraction, places, '0');
}
