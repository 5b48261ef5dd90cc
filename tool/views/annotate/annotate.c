#include "views/annotate/annotate.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "base/text/suggest.h"
#include "records/stream/bpf_program.h"
#include "records/stream/private.h"
#include "symbols/range_map.h"
#include "views/annotate/listing.h"

#define SYMBOL_PREFIX "bpf_prog_"

struct annotation {
	struct record_sink sink;
	const struct catalog *catalog;
	const struct annotation_options *options;
	const struct event *event;
	u64 samples;

	struct bpf_sources *sources;
	struct table described;	 /* programs that have yet to be loaded, by id */
	struct range_map loaded; /* by address; BPF_EVENT joins a program's functions into one */
	VEC(struct sampled_program *) kept;
	struct suggestions near;
};

static struct sampled_program *program_of(struct refcount *object)
{
	return container_of(object, struct sampled_program, refs);
}

static void release_program(struct refcount *object)
{
	struct sampled_program *program = program_of(object);

	free(program->symbol);
	out_free(&program->details);
	if (program->source)
		refcount_put(&program->source->refs);
	table_free(&program->counts, free);
	free(program);
}

static void put_program(void *program)
{
	if (program)
		refcount_put(&((struct sampled_program *)program)->refs);
}

static struct sampled_program *new_program(void)
{
	struct sampled_program *program = NEW(struct sampled_program);

	program->refs = (struct refcount){ .owners = 1, .release = release_program };
	return program;
}

static void keep(struct annotation *annotation, struct sampled_program *program)
{
	if (!program->kept)
		vec_push(&annotation->kept, program_of(refcount_get(&program->refs)));
	program->kept = true;
}

/* bpf_prog_TAG_NAME */
static const char *name_in(const char *symbol)
{
	const char *end_of_tag = strchr(symbol + strlen(SYMBOL_PREFIX), '_');

	return end_of_tag ? end_of_tag + 1 : symbol;
}

static void apply_symbol(struct annotation *annotation, const struct ksymbol_body *symbol)
{
	const u64 start = symbol->address, end = start + symbol->length;
	const char *wanted = annotation->options->program;
	struct sampled_program *function;

	if (end <= start || strncmp(symbol->name, SYMBOL_PREFIX, strlen(SYMBOL_PREFIX)) != 0)
		return;
	if (symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) {
		range_map_erase(&annotation->loaded, start, end);
		return;
	}
	function = new_program();
	function->symbol = xstrdup(symbol->name);
	function->wanted = !wanted || strcmp(wanted, symbol->name) == 0 ||
			   strcmp(wanted, name_in(symbol->name)) == 0;
	if (wanted)
		suggest_offer(&annotation->near, name_in(symbol->name));
	range_map_set(&annotation->loaded, (struct range){ start, end, 0, &function->refs, 0 });
	put_program(function);
}

static void apply_description(struct annotation *annotation, const struct record *record)
{
	struct bpf_program_details details;
	struct sampled_program *program;

	if (!bpf_program_decode(record->body, record->body_size, &details))
		return;
	program = new_program();
	program->id = details.info.id;
	out_bytes(&program->details, record->body, record->body_size);
	put_program(table_put(&annotation->described, program->id, program));
}

static void adopt_function(struct annotation *annotation, struct sampled_program *program,
			   u64 address)
{
	const struct range *found = range_map_find(&annotation->loaded, address);
	const struct sampled_program *function;
	struct bpf_source *source;

	if (!found)
		return;
	function = program_of(found->object);
	program->wanted |= function->wanted;
	if (!program->symbol)
		program->symbol = xstrdup(function->symbol);
	if (!program->source && bpf_sources_find(annotation->sources, found->end - 1, &source)) {
		program->source = source;
		refcount_get(&source->refs);
	}
	range_map_set(&annotation->loaded,
		      (struct range){ found->start, found->end, 0, &program->refs, 0 });
}

static void apply_event(struct annotation *annotation, const struct bpf_event_body *event)
{
	struct sampled_program *program = table_remove(&annotation->described, event->id);
	const char *wanted = annotation->options->program;
	struct bpf_program_details details;

	if (program && event->type == PERF_BPF_EVENT_PROG_LOAD &&
	    bpf_program_decode(program->details.data, program->details.size, &details)) {
		const struct bpf_program_array *functions = &details.arrays[BPF_ARRAY_ADDRESSES];
		AUTO_FREE char *id = xasprintf("%u", program->id);

		for (size_t i = 0; i < functions->count; i++)
			adopt_function(annotation, program,
				       load_u64(functions->items + i * sizeof(u64)));
		program->wanted |= wanted && strcmp(wanted, id) == 0;
		if (wanted && program->wanted && program->symbol)
			keep(annotation, program);
	}
	put_program(program);
}

static void count_sample(struct annotation *annotation, u64 address)
{
	const struct range *range = range_map_find(&annotation->loaded, address);
	struct sampled_program *program = range ? program_of(range->object) : NULL;
	u64 *count;

	annotation->samples++;
	if (!program || !program->wanted)
		return;
	count = table_get(&program->counts, address);
	if (!count) {
		count = NEW(u64);
		table_put(&program->counts, address, count);
		keep(annotation, program);
	}
	(*count)++;
	program->samples++;
}

static int annotation_put(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct annotation *annotation = container_of(sink, struct annotation, sink);

	(void)err;
	if (record->header->type == PERF_RECORD_SAMPLE) {
		if (record->event == annotation->event)
			count_sample(annotation, record->ip);
		return 0;
	}
	bpf_sources_apply(annotation->sources, record);
	if (record->private_kind == PRIVATE_BPF_PROGRAM)
		apply_description(annotation, record);
	else if (record->header->type == PERF_RECORD_KSYMBOL)
		apply_symbol(annotation, record->body);
	else if (record->header->type == PERF_RECORD_BPF_EVENT)
		apply_event(annotation, record->body);
	return 0;
}

static const struct event *find_event(const struct catalog *catalog, const char *name,
				      struct error *err)
{
	struct suggestions near = { .typed = name };

	vec_for_each(event, &catalog->events) {
		if ((*event)->kind != EVENT_SAMPLED)
			continue;
		if (!name || strcmp(name, (*event)->name) == 0)
			return *event;
		suggest_offer(&near, (*event)->name);
	}
	if (name) {
		fail(err, "the recording has no samples of %s", name);
		suggest_hint(&near, err);
	} else {
		fail(err, "the recording has no samples");
		error_hint(err, "record some with -F HZ or -e EVENT");
	}
	return NULL;
}

struct annotation *annotation_create(const struct catalog *catalog,
				     const struct annotation_options *options, struct error *err)
{
	const struct event *event = find_event(catalog, options->event, err);
	struct annotation *annotation;

	if (!event)
		return NULL;
	annotation = NEW(struct annotation);
	annotation->sink.put = annotation_put;
	annotation->catalog = catalog;
	annotation->options = options;
	annotation->event = event;
	annotation->sources = bpf_sources_create();
	annotation->near.typed = options->program;
	return annotation;
}

struct record_sink *annotation_sink(struct annotation *annotation)
{
	return &annotation->sink;
}

static int by_samples(const void *left, const void *right)
{
	const struct sampled_program *a = *(struct sampled_program *const *)left;
	const struct sampled_program *b = *(struct sampled_program *const *)right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(a->id, b->id);
}

static void print_title(struct out *out, const struct annotation *annotation,
			const struct sampled_program *program)
{
	escape_text(out, program->symbol, strlen(program->symbol));
	if (program->id)
		out_printf(out, " (id %u)", program->id);
	out_printf(out, ": %llu of the %llu samples of ", program->samples, annotation->samples);
	escape_text(out, annotation->event->name, strlen(annotation->event->name));
	out_char(out, '\n');
}

static int refuse_empty(const struct annotation *annotation, struct error *err)
{
	if (annotation->options->program) {
		fail(err, "the recording describes no BPF program %s",
		     annotation->options->program);
		return suggest_hint(&annotation->near, err);
	}
	fail(err, "none of the recording's %llu samples is in a BPF program", annotation->samples);
	return error_hint(err, "sample faster with -F, or name a PROGRAM to see its source");
}

int annotation_text(struct annotation *annotation, struct out *out, struct error *err)
{
	struct disassembler *disassembler = NULL;

	if (!annotation->kept.count)
		return refuse_empty(annotation, err);
	if (annotation->options->assembly)
		disassembler = disassembler_create(annotation->catalog->arch);

	/* Of several programs with one name, those with no samples would only be noise. */
	vec_sort(&annotation->kept, by_samples);
	vec_for_each(program, &annotation->kept) {
		if (program != annotation->kept.items) {
			if (!(*program)->samples)
				break;
			out_char(out, '\n');
		}
		print_title(out, annotation, *program);
		annotate_listing(out, *program, disassembler);
	}
	disassembler_free(disassembler);
	return 0;
}

void annotation_free(struct annotation *annotation)
{
	if (!annotation)
		return;
	vec_for_each(program, &annotation->kept)
		put_program(*program);
	vec_free(&annotation->kept);
	range_map_free(&annotation->loaded);
	table_free(&annotation->described, put_program);
	bpf_sources_free(annotation->sources);
	free(annotation);
}
