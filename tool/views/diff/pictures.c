/* A comparison as a differential flame graph, and as the folded stacks to draw one from. */
#include <math.h>

#include "base/guard.h"
#include "views/diff/comparison.h"
#include "views/profile/flames.h"
#include "views/profile/folded.h"

static const struct paint grew = { "grew", "share grew", 240, 104, 88 },
			  shrank = { "shrank", "share shrank", 88, 156, 240 },
			  same = { "same", "no clear change", 228, 229, 232 };

/* The least change that has the full colour, in points. */
#define FULL_CHANGE_MIN 5

struct picture {
	const struct shares *shares;
	double full_change;
};

/* A box's amounts are its weights before and after. */
static struct paint paint(const struct flames *flames, const struct box *box)
{
	const struct picture *picture = flames->context;
	const double change = share_change(picture->shares, box->amounts);
	const double strength = sqrt(fabs(change) / picture->full_change);
	struct paint result = change > 0 ? grew : shrank;

	if (fabs(change) < 0.005 || share_change_is_noise(picture->shares, box->amounts))
		return same;
	result.red = (u8)(same.red + strength * (result.red - same.red));
	result.green = (u8)(same.green + strength * (result.green - same.green));
	result.blue = (u8)(same.blue + strength * (result.blue - same.blue));
	return result;
}

static void put_weights(struct out *out, const struct shares *shares, const double weights[SIDES])
{
	out_weight(out, (struct weight_unit){ .unit = shares->unit.unit }, weights[BEFORE]);
	out_string(out, " → ");
	out_weight(out, shares->unit, weights[AFTER]);
}

static void describe(struct out *out, const struct flames *flames, const struct box *box)
{
	const struct shares *shares = ((const struct picture *)flames->context)->shares;

	out_printf(out, "%.2f%% → %.2f%%, %+.2f points; ", share_of(shares, box->amounts, BEFORE),
		   share_of(shares, box->amounts, AFTER), share_change(shares, box->amounts));
	put_weights(out, shares, box->amounts);
}

static void put_footer(struct out *out, const struct comparison *comparison)
{
	for (enum side side = BEFORE; side < SIDES; side++) {
		const struct compared_run *run = &comparison->runs[side];

		if (run->gaps.size)
			out_printf(out, "%s: %.*s. ", run->name, (int)run->gaps.size,
				   run->gaps.data);
	}
	out_string(out, "A box is as wide as the mean of its two shares.");
}

/* Widths come from both sides, so that code which is gone is there to see. */
int comparison_flamegraph(struct comparison *comparison, struct output *output, struct error *err)
{
	const struct shares *shares = &comparison->shares;
	struct picture picture = { shares, FULL_CHANGE_MIN };
	AUTO(flames_free) struct flames flames = { 200, paint, describe, .context = &picture };

	vec_for_each(stack, &shares->stacks)
		flames_add(&flames, stack->path,
			   share_of(shares, stack->weights, BEFORE) +
				   share_of(shares, stack->weights, AFTER),
			   stack->weights);
	flames_end(&flames);
	vec_for_each(box, &flames.boxes)
		picture.full_change =
			MAX(picture.full_change, fabs(share_change(shares, box->amounts)));
	vec_push(&flames.legend, grew);
	vec_push(&flames.legend, shrank);
	vec_push(&flames.legend, same);
	out_printf(&flames.title, "%s → %s", basename(comparison->runs[BEFORE].name),
		   basename(comparison->runs[AFTER].name));
	put_weights(&flames.subtitle, shares, shares->totals);
	put_footer(&flames.footer, comparison);
	return flames_write(&flames, output, err);
}

/* As difffolded.pl writes them. Times are in nanoseconds, so that none is rounded. */
int comparison_folded(struct comparison *comparison, struct output *output, struct error *err)
{
	for (enum side side = BEFORE; side < SIDES; side++) {
		struct compared_run *run = &comparison->runs[side];

		if (run->gaps.size)
			notice("%s: %s", run->name, out_text(&run->gaps));
	}
	vec_for_each(stack, &comparison->shares.stacks) {
		out_folded_path(&output->buffer, stack->path);
		out_printf(&output->buffer, "%.0f %.0f\n", stack->weights[BEFORE],
			   stack->weights[AFTER]);
		if (view_flush_if_large(&output->view, err))
			return -1;
	}
	return output_flush(&output->view, err);
}
