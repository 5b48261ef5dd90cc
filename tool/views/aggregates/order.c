#include "views/aggregates/order.h"

#include "base/text/escape.h"
#include "base/text/notice_once.h"
#include "records/schema/leaves.h"
#include "records/schema/schema.h"

static s128 rank_by_result(const struct distribution *distribution)
{
	switch (distribution->head->kind) {
	case AGGREGATE_SUM:
	case AGGREGATE_MAP:
		return distribution->sum;
	case AGGREGATE_MINIMUM:
		return -distribution->min;
	case AGGREGATE_MAXIMUM:
		return distribution->max;
	case AGGREGATE_MEAN: /* to a thousandth */
		return (s128)((u128)distribution->sum * 1000) / MAX(distribution->count, 1);
	default: /* a plain map's histogram with empty slots is ranked by its first number */
		return distribution->count ?: distribution->sum;
	}
}

static bool has_statistic(const struct aggregate_head *head, enum key_order order)
{
	const enum aggregate_kind kind = head->kind;

	if (kind == AGGREGATE_MAP)
		return false;
	if (order == ORDER_BY_COUNT)
		return true;
	if (order == ORDER_BY_P99)
		return aggregate_is_histogram(kind);
	if (order == ORDER_BY_SUM)
		return kind != AGGREGATE_COUNT && !(head->flags & AGGREGATE_BUCKETS_ONLY);
	return kind != AGGREGATE_COUNT && kind != AGGREGATE_SUM && kind != AGGREGATE_MEAN;
}

s128 order_rank(const struct distribution *distribution, enum key_order order)
{
	if (order == ORDER_BY_RESULT || order == ORDER_BY_KEY)
		return rank_by_result(distribution);
	if (!has_statistic(distribution->head, order)) {
		if (distribution->head->key_size)
			notice_once(
				"--sort: an aggregate that does not keep that statistic goes by "
				"its own result");
		return rank_by_result(distribution);
	}
	if (order == ORDER_BY_COUNT || !distribution->count)
		return distribution->count;
	if (order == ORDER_BY_P99)
		return distribution_percentile(distribution, 990);
	return order == ORDER_BY_SUM ? distribution->sum : distribution->max;
}

struct speller {
	struct out *out;
	const u8 *key;
	const struct payload_context *context;
};

static void spell_number(struct out *out, const struct field *field, const u8 *at)
{
	const u128 value = scalar_load_wide(field, at) ^ (u128)field->is_signed << 127;

	for (int shift = 120; shift >= 0; shift -= 8)
		out_char(out, (char)(value >> shift));
}

static void spell_leaf(const struct field *field, u32 offset, void *context)
{
	const struct speller *speller = context;
	const u8 *at = speller->key + offset;
	struct out *out = speller->out;

	if (field->display == DISPLAY_STACK) {
		speller->context->stack(speller->context, out, at, field->size, false);
	} else if (field->display == DISPLAY_SYMBOL) {
		out_symbol(out, speller->context, scalar_load(field, at), false, escape_text);
	} else if (field->display == DISPLAY_ADDRESS || field->display == DISPLAY_PORT) {
		out_bytes(out, at, field->size);
	} else if (field->kind == FIELD_STRING) {
		out_bytes(out, at, strnlen((const char *)at, field->size));
	} else {
		if (field->kind == FIELD_ENUM)
			out_string(out, field_enumerator_name(field, scalar_load(field, at)) ?: "");
		out_char(out, 0);
		spell_number(out, field, at);
	}
	out_char(out, 0);
}

void order_spell_key(struct out *out, const struct schema *schema, const u8 *key, u32 size,
		     const struct payload_context *context)
{
	schema_each_leaf(schema, size, spell_leaf, &(struct speller){ out, key, context });
}
