#include "views/aggregates/distribution.h"

static s128 cell_min(const struct aggregate_cell *cell)
{
	return cell->negative ? -(s128)cell->most : (s128)cell->least;
}

static s128 cell_max(const struct aggregate_cell *cell)
{
	return cell->negative ? -(s128)cell->least : (s128)cell->most;
}

struct distribution distribution_of(const struct aggregate *aggregate, u32 row)
{
	const struct aggregate_cell *cells = aggregate->cells + aggregate->rows[row].first_cell;
	struct distribution result = {
		.head = &aggregate->head,
		.cells = cells,
		.cells_end = cells + aggregate->rows[row].cell_count,
	};
	u128 sum = 0;

	for (const struct aggregate_cell *cell = cells; cell < result.cells_end; cell++) {
		const u128 part = (u128)cell->sum_high << 64 | cell->sum;

		result.min = cell == cells ? cell_min(cell) : MIN(result.min, cell_min(cell));
		result.max = cell == cells ? cell_max(cell) : MAX(result.max, cell_max(cell));
		result.count += cell->count;
		sum += cell->negative ? -part : part;
	}
	result.sum = (s128)sum;
	return result;
}

s128 distribution_percentile(const struct distribution *distribution, u32 per_mille)
{
	u64 rank = ((u128)distribution->count * per_mille + 999) / 1000;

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

static struct bucket linear_bucket(const struct aggregate_head *head, s128 value)
{
	s128 start;

	if (value < head->low)
		return (struct bucket){ .min = NO_LOWER_BOUND, .max = (s128)head->low - 1 };
	if (value >= head->high)
		return (struct bucket){ .min = head->high, .max = NO_UPPER_BOUND };
	start = value - (value - head->low) % head->step;
	return (struct bucket){ .min = start, .max = MIN(start + head->step, head->high) - 1 };
}

struct bucket bucket_around(const struct aggregate_head *head, s128 value)
{
	const u64 magnitude = magnitude_of(value);
	const s128 power = magnitude ? 1ULL << (63 - __builtin_clzll(magnitude)) : 0;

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

void out_mean(struct out *out, const struct distribution *distribution, u32 places)
{
	const u128 sum = magnitude_of(distribution->sum);
	const u64 count = distribution->count;
	u64 scale = 1, fraction;

	for (u32 i = 0; i < places; i++)
		scale *= 10;
	fraction = (sum % count * scale + count / 2) / count;
	if (distribution->sum < 0 && (sum >= count || fraction))
		out_char(out, '-');
	out_integer128(out, sum / count + fraction / scale, false);
	fraction %= scale;
	if (!fraction)
		return;
	for (; fraction % 10 == 0; places--)
		fraction /= 10;
	out_char(out, '.');
	out_unsigned_in(out, fraction, places, '0');
}
