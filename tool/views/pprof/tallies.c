/* The profile is written as many small ones, each with one item, which a reader joins. */
#include "views/pprof/tallies.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "views/packing.h"
#include "views/pprof/profile.pb-c.h"

#define PAGE 4096

struct encoder {
	struct tallies *tallies;
	struct out plain;
	struct intern locations; /* each the ids of a real frame's spot and of the calls inlined */
	struct intern functions; /* each a name and a source path */
	VEC(uint64_t) stack;
	VEC(int64_t) values;
	VEC(Pprof__Label) labels;
	VEC(Pprof__Label *) label_list;
};

#define PUT_ITEM(encoder, list, item)                       \
	do {                                                \
		Pprof__Profile part = PPROF__PROFILE__INIT; \
		typeof(*part.list) only = (item);           \
                                                            \
		part.n_##list = 1;                          \
		part.list = &only;                          \
		out_message(&(encoder)->plain, &part.base); \
	} while (0)

u32 tallies_stack(struct tallies *tallies, const void *key, size_t size)
{
	const u32 stack = intern_bytes(&tallies->stacks, key, size)->index;

	if (stack == tallies->values.count)
		vec_push(&tallies->values, (struct tally){});
	return stack;
}

void tallies_add(struct tallies *tallies, u32 stack, const struct tally *tally)
{
	s64 *sums = tallies->values.items[stack].values;

	for (u32 i = 0; i < TALLY_VALUES; i++)
		if (__builtin_add_overflow(sums[i], tally->values[i], &sums[i]))
			sums[i] = tally->values[i] < 0 ? INT64_MIN : INT64_MAX;
}

static const struct spot *spot_of(const struct encoder *encoder, u32 id)
{
	return &encoder->tallies->spots.all.items[id - 1];
}

static u32 function_of(struct encoder *encoder, const struct spot *spot)
{
	const u32 key[] = { spot->name, spot->source_path };
	struct interned *entry = intern_bytes(&encoder->functions, key, sizeof(key));
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.id = entry->index + 1;
	function.name = spot->name;
	function.source_path = spot->source_path;
	if (!entry->value++)
		PUT_ITEM(encoder, functions, &function);
	return function.id;
}

/* `ids` are of a frame, and then of the calls that are inlined there, the innermost last. */
static u32 location_of(struct encoder *encoder, const u32 *ids, u32 count)
{
	struct interned *entry = intern_bytes(&encoder->locations, ids, count * sizeof(*ids));
	const struct spot *real = spot_of(encoder, *ids);
	Pprof__Location location = PPROF__LOCATION__INIT;
	AUTO_FREE Pprof__Line *lines = NULL;
	AUTO_FREE Pprof__Line **list = NULL;

	location.id = entry->index + 1;
	if (entry->value++)
		return location.id;
	location.mapping = real->file;
	location.address = real->offset;
	if (real->file)
		location.address += encoder->tallies->spots.files.items[real->file - 1].bias;
	lines = xcalloc(count, sizeof(*lines));
	location.lines = list = xcalloc(count, sizeof(Pprof__Line *));
	location.n_lines = count;
	for (u32 i = 0; i < count; i++) {
		const struct spot *spot = spot_of(encoder, ids[count - 1 - i]);

		pprof__line__init(list[i] = &lines[i]);
		lines[i].function = function_of(encoder, spot);
		lines[i].number = spot->line;
	}
	PUT_ITEM(encoder, locations, &location);
	return location.id;
}

static void list_locations(struct encoder *encoder, const u32 *ids, u32 end)
{
	encoder->stack.count = 0;
	while (end) {
		u32 start = end - 1, location;

		while (start && spot_of(encoder, ids[start])->inlined)
			start--;
		location = location_of(encoder, ids + start, end - start);
		vec_push(&encoder->stack, location);
		end = start;
	}
}

static void list_labels(struct encoder *encoder, const struct interned *set)
{
	const struct label_value *values = (const void *)set->bytes;

	encoder->labels.count = encoder->label_list.count = 0;
	for (u32 i = 0; i < set->size / sizeof(*values); i++) {
		Pprof__Label label = PPROF__LABEL__INIT;

		label.key = values[i].key;
		label.text = values[i].text;
		label.number = values[i].number;
		/* A reader drops a 0 that has no unit. This one is also what it would assume. */
		label.unit = label.text || label.number ? 0 : label.key;
		vec_push(&encoder->labels, label);
	}
	vec_for_each(label, &encoder->labels)
		vec_push(&encoder->label_list, label);
}

static void put_sample(struct encoder *encoder, const struct interned *stack)
{
	const struct tallies *tallies = encoder->tallies;
	const struct tally *tally = &tallies->values.items[stack->index];
	const struct stack_head *head = (const void *)stack->bytes;
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	/* Less than nothing is left of a key that has gone from its map. */
	if (tally->values[0] <= 0)
		return;
	encoder->values.count = 0;
	while (encoder->values.count < tallies->measures.count)
		vec_push(&encoder->values, 0);
	for (u32 i = 0; i < TALLY_VALUES && head->measures[i]; i++)
		encoder->values.items[head->measures[i] - 1] = tally->values[i];
	list_locations(encoder, (const u32 *)(head + 1),
		       (stack->size - sizeof(*head)) / sizeof(u32));
	list_labels(encoder, tallies->labels.entries.items[head->labels]);
	sample.locations = encoder->stack.items;
	sample.n_locations = encoder->stack.count;
	sample.values = encoder->values.items;
	sample.n_values = encoder->values.count;
	sample.labels = encoder->label_list.items;
	sample.n_labels = encoder->label_list.count;
	PUT_ITEM(encoder, samples, &sample);
}

static void put_mapping(struct encoder *encoder, const struct code_file *file)
{
	struct spots *spots = &encoder->tallies->spots;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	AUTO(out_free) struct out build_id = {};

	out_hex_bytes(&build_id, file->build_id.bytes, file->build_id.size, 0);
	mapping.id = file - spots->files.items + 1;
	mapping.file_offset = file->lowest / PAGE * PAGE;
	mapping.start = file->bias + mapping.file_offset;
	mapping.end = file->bias + file->highest / PAGE * PAGE + PAGE;
	mapping.path = file->path;
	mapping.build_id = spots_add_text(spots, out_text(&build_id));
	/* Else pprof would ask for names from whatever is at that path, or at a server's URL. */
	mapping.has_functions = true;
	mapping.has_source_paths = mapping.has_lines = file->has_lines;
	PUT_ITEM(encoder, mappings, &mapping);
}

/* A reader names the profile after the first: the program that has most places in it. */
static void put_mappings(struct encoder *encoder)
{
	const struct spots *spots = &encoder->tallies->spots;
	const struct code_file *first = NULL;

	vec_for_each(file, &spots->files)
		if (file->is_program && (!first || file->spot_count > first->spot_count))
			first = file;
	if (first)
		put_mapping(encoder, first);
	vec_for_each(file, &spots->files)
		if (file != first)
			put_mapping(encoder, file);
}

static Pprof__Measure message_of(const struct measure *measure)
{
	Pprof__Measure message = PPROF__MEASURE__INIT;

	message.name = measure->name;
	message.unit = measure->unit;
	return message;
}

static void put_head(struct encoder *encoder)
{
	const struct tallies *tallies = encoder->tallies;
	Pprof__Measure main_measure =
		message_of(&tallies->measures.items[tallies->main_measure - 1]);
	Pprof__Profile head = PPROF__PROFILE__INIT;

	vec_for_each(measure, &tallies->measures) {
		Pprof__Measure message = message_of(measure);

		PUT_ITEM(encoder, measures, &message);
	}
	vec_for_each(comment, &tallies->comments)
		PUT_ITEM(encoder, comments, *comment);
	head.start_unix_ns = tallies->start_unix_ns;
	head.duration_ns = tallies->duration_ns;
	head.period_measure = &main_measure;
	head.period = tallies->period ?: 1;
	head.default_measure = main_measure.name;
	out_message(&encoder->plain, &head.base);
}

void tallies_encode(struct tallies *tallies, struct out *out)
{
	struct encoder encoder = { .tallies = tallies };

	put_head(&encoder);
	put_mappings(&encoder);
	vec_for_each(stack, &tallies->stacks.entries)
		put_sample(&encoder, *stack);
	for (u32 id = 0; id <= tallies->spots.texts.entries.count; id++)
		PUT_ITEM(&encoder, strings, (char *)spots_text(&tallies->spots, id));
	out_deflated(out, &encoder.plain, WRAP_GZIP);

	out_free(&encoder.plain);
	intern_free(&encoder.locations);
	intern_free(&encoder.functions);
	vec_free(&encoder.stack);
	vec_free(&encoder.values);
	vec_free(&encoder.labels);
	vec_free(&encoder.label_list);
}

void tallies_free(struct tallies *tallies)
{
	spots_free(&tallies->spots);
	vec_free(&tallies->measures);
	intern_free(&tallies->labels);
	intern_free(&tallies->stacks);
	vec_free(&tallies->values);
	vec_free(&tallies->comments);
}
