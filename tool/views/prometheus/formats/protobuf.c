/* Prometheus's protobuf format. */
#include <math.h>

#include "base/guard.h"
#include "views/packing.h"
#include "views/prometheus/exposition.h"
#include "views/prometheus/formats/metrics.pb-c.h"

/* Below any value but 0. A threshold that is set marks a histogram as native, even an empty one. */
#define ZERO_THRESHOLD 0x1p-128

#define METRIC_FIELD 4 /* of a MetricFamily */

/* protobuf-c wants repeated messages as an array of pointers. */
#define MESSAGES(type)                 \
	struct {                       \
		VEC(type) messages;    \
		VEC(type *) addresses; \
	}

#define messages_link(list, message, member)                          \
	do {                                                          \
		(list)->addresses.count = 0;                          \
		vec_for_each(each, &(list)->messages)                 \
			vec_push(&(list)->addresses, each);           \
		(message)->member = (list)->addresses.items;          \
		(message)->n_##member = (list)->addresses.count;      \
		(list)->messages.count = 0; /* for the next series */ \
	} while (0)

#define messages_free(list) (vec_free(&(list)->messages), vec_free(&(list)->addresses))

struct native_side {
	MESSAGES(Prometheus__Span) spans;
	VEC(int64_t) deltas;
};

/* The parts of one series at a time. */
struct encoder {
	const struct exposition *exposition;
	MESSAGES(Prometheus__Label) labels;
	MESSAGES(Prometheus__Bucket) buckets;
	struct native_side positive, negative;
};

static double in_base_unit(const struct series *series, s128 value)
{
	return (double)value / (double)power_of_ten(series->decimals);
}

static void add_labels(struct encoder *encoder, const struct series *series,
		       Prometheus__Metric *metric)
{
	char *text = encoder->exposition->labels.data;

	for (size_t at = series->labels; at < series->labels_end;) {
		Prometheus__Label label = PROMETHEUS__LABEL__INIT;

		label.name = text + at;
		at += strlen(label.name) + 1;
		label.value = text + at;
		at += strlen(label.value) + 1;
		vec_push(&encoder->labels.messages, label);
	}
	messages_link(&encoder->labels, metric, label);
}

static void add_classic(struct encoder *encoder, const struct family *family,
			const struct series *series, Prometheus__Histogram *histogram)
{
	Prometheus__Bucket bucket = PROMETHEUS__BUCKET__INIT;

	for (size_t i = 0; i < family->bounds.count; i++) {
		bucket.cumulative_count += series->histogram.classic.items[i];
		bucket.upper_bound = in_base_unit(series, family->bounds.items[i]);
		vec_push(&encoder->buckets.messages, bucket);
	}
	messages_link(&encoder->buckets, histogram, bucket);
}

static void fill_side(struct native_side *side, const native_list *buckets)
{
	s32 end = 0;
	u64 before = 0;

	side->deltas.count = 0;
	vec_for_each(bucket, buckets) {
		Prometheus__Span span = PROMETHEUS__SPAN__INIT;

		span.offset = bucket->index - end;
		if (span.offset || bucket == buckets->items)
			vec_push(&side->spans.messages, span);
		vec_last(&side->spans.messages)->length++;
		vec_push(&side->deltas, (s64)(bucket->count - before));
		end = bucket->index + 1;
		before = bucket->count;
	}
}

static void add_native(struct encoder *encoder, const struct histogram *native,
		       Prometheus__Histogram *histogram)
{
	histogram->has_schema = histogram->has_zero_threshold = histogram->has_zero_count = true;
	histogram->schema = NATIVE_SCHEMA;
	histogram->zero_threshold = ZERO_THRESHOLD;
	histogram->zero_count = native->zeroes;

	fill_side(&encoder->positive, &native->positive);
	messages_link(&encoder->positive.spans, histogram, positive_span);
	histogram->positive_delta = encoder->positive.deltas.items;
	histogram->n_positive_delta = encoder->positive.deltas.count;

	fill_side(&encoder->negative, &native->negative);
	messages_link(&encoder->negative.spans, histogram, negative_span);
	histogram->negative_delta = encoder->negative.deltas.items;
	histogram->n_negative_delta = encoder->negative.deltas.count;
}

static void put_length(struct out *out, size_t length)
{
	for (; length >= 0x80; length >>= 7)
		out_char(out, (char)(length | 0x80));
	out_char(out, (char)length);
}

/* As the field `metric` of a family, so that only one series is in memory as messages. */
static void put_series(struct out *out, struct encoder *encoder, const struct family *family,
		       const struct series *series)
{
	Prometheus__Metric metric = PROMETHEUS__METRIC__INIT;
	Prometheus__Value value = PROMETHEUS__VALUE__INIT;
	Prometheus__Summary summary = PROMETHEUS__SUMMARY__INIT;
	Prometheus__Histogram histogram = PROMETHEUS__HISTOGRAM__INIT;

	add_labels(encoder, series, &metric);
	value.value = family->buckets_only ? NAN : in_base_unit(series, series->value);
	summary.sum = histogram.sum = value.value;
	summary.count = histogram.count = series->count;
	metric.counter = family->type == METRIC_COUNTER ? &value : NULL;
	metric.gauge = family->type == METRIC_GAUGE ? &value : NULL;
	metric.untyped = family->type == METRIC_UNTYPED ? &value : NULL;
	metric.summary = family->type == METRIC_SUMMARY ? &summary : NULL;
	if (family->type == METRIC_HISTOGRAM) {
		metric.histogram = &histogram;
		add_classic(encoder, family, series, &histogram);
		if (!family->buckets_only)
			add_native(encoder, &series->histogram, &histogram);
	}
	out_char(out, METRIC_FIELD << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
	put_length(out, protobuf_c_message_get_packed_size(&metric.base));
	out_message(out, &metric.base);
}

static void put_family(struct out *out, struct encoder *encoder, const struct family *family)
{
	Prometheus__MetricFamily head = PROMETHEUS__METRIC_FAMILY__INIT;
	AUTO(out_free) struct out body = {};

	head.name = family->name;
	head.help = family->help;
	head.type = family->type;
	out_message(&body, &head.base);
	vec_for_each(series, &family->series)
		put_series(&body, encoder, family, series);
	put_length(out, body.size);
	out_bytes(out, body.data, body.size);
}

void exposition_protobuf(const struct exposition *exposition, struct out *out)
{
	struct encoder encoder = { .exposition = exposition };

	vec_for_each(family, &exposition->families)
		if (family->series.count)
			put_family(out, &encoder, family);
	messages_free(&encoder.labels);
	messages_free(&encoder.buckets);
	messages_free(&encoder.positive.spans);
	messages_free(&encoder.negative.spans);
	vec_free(&encoder.positive.deltas);
	vec_free(&encoder.negative.deltas);
}
