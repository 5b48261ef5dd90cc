#include "views/traces/sequence.h"

#include "base/alloc.h"

#define STARTS_AFRESH 1

/* What the stacks and spots may take in memory, and about what each does. */
#define HELD_MAX (32 << 20)
#define STACK_OVERHEAD 96
#define SPOT_COST 256

/* Older readers take late names only for a file that has a build id. */
static const struct build_id generated_code = { 4, "JIT" };

/* A frame of JIT code that had no name when it was sent. */
struct nameless {
	struct spot spot;
	char path[];
};

struct sequence {
	struct packets *packets;
	u32 number;
	const char *event;
	struct machine *machine;
	struct table nameless; /* by their `unnamed` numbers, which are bounded */

	/* Since it last started afresh. The value of a stack or a text is whether it was sent. */
	struct spots spots;
	struct intern stacks;
	size_t files_sent, spots_sent, stack_bytes;

	u32_list ids;
	VEC(uint64_t) frames;
	struct out text;
};

static void put(struct sequence *sequence, Perfetto__Packet *packet)
{
	SET(*packet, sequence, sequence->number);
	packets_put(sequence->packets, packet, 0);
}

static void define(struct sequence *sequence, Perfetto__Definitions *definitions)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	packet.definitions = definitions;
	put(sequence, &packet);
}

static Perfetto__Text text_of(u64 id, const void *bytes, size_t size)
{
	Perfetto__Text text = PERFETTO__TEXT__INIT;

	text.id = id;
	text.text = (ProtobufCBinaryData){ size, (u8 *)bytes };
	return text;
}

/* A frame must have a file, so the ids of files are 1 more than in the spots, and 1 is for none. */
static void define_file(struct sequence *sequence, u32 id, const char *path,
			const struct build_id *build_id)
{
	const char *rest = path + (*path == '/');
	Perfetto__Definitions definitions = PERFETTO__DEFINITIONS__INIT;
	Perfetto__Text path_text = text_of(id + 1, rest, strlen(rest));
	Perfetto__Text build_id_text = text_of(id + 1, build_id->bytes, build_id->size);
	Perfetto__File file = PERFETTO__FILE__INIT;

	file.id = file.path = file.build_id = id + 1;
	definitions.file = &file;
	definitions.path = &path_text;
	definitions.build_id = &build_id_text;
	define(sequence, &definitions);
}

static void start_afresh(struct sequence *sequence)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;
	Perfetto__Defaults defaults = PERFETTO__DEFAULTS__INIT;
	Perfetto__SampleDefaults samples = PERFETTO__SAMPLE_DEFAULTS__INIT;
	Perfetto__SampledEvent event = PERFETTO__SAMPLED_EVENT__INIT;

	spots_free(&sequence->spots);
	intern_free(&sequence->stacks);
	sequence->files_sent = sequence->spots_sent = sequence->stack_bytes = 0;

	event.name = (char *)sequence->event;
	samples.event = &event;
	defaults.samples = &samples;
	packet.defaults = sequence->event ? &defaults : NULL;
	SET(packet, flags, STARTS_AFRESH);
	put(sequence, &packet);
	define_file(sequence, 0, "[unknown]", &(struct build_id){});
}

struct sequence *sequence_create(struct packets *packets, u32 number, const char *event)
{
	struct sequence *sequence = NEW(struct sequence);

	sequence->packets = packets;
	sequence->number = number;
	sequence->event = event;
	start_afresh(sequence);
	return sequence;
}

static void keep_nameless(struct sequence *sequence, const struct spot *spot)
{
	const struct spots *spots = &sequence->spots;
	const char *path = spots_text(spots, spots->files.items[spot->file - 1].path);
	struct nameless *nameless = xmalloc(sizeof(*nameless) + strlen(path) + 1);

	nameless->spot = *spot;
	strcpy(nameless->path, path);
	free(table_put(&sequence->nameless, spot->unnamed, nameless));
}

static void define_frame(struct sequence *sequence, u32 id)
{
	const struct spots *spots = &sequence->spots;
	const struct spot *spot = &spots->all.items[id - 1];
	const char *name = spots_text(spots, spot->name);
	Perfetto__Definitions definitions = PERFETTO__DEFINITIONS__INIT;
	Perfetto__Text function = text_of(spot->name + 1, name, strlen(name));
	Perfetto__Frame frame = PERFETTO__FRAME__INIT;

	frame.id = id;
	frame.function = function.id;
	frame.file = spot->file + 1;
	frame.offset = spot->offset;
	definitions.frame = &frame;
	if (!spot->name || !spots->texts.entries.items[spot->name - 1]->value++)
		definitions.function = &function;
	define(sequence, &definitions);
	if (spot->unnamed && spot->file && spots->files.items[spot->file - 1].is_generated)
		keep_nameless(sequence, spot);
}

static void define_stack(struct sequence *sequence, u32 id)
{
	const struct spots *spots = &sequence->spots;
	Perfetto__Definitions definitions = PERFETTO__DEFINITIONS__INIT;
	Perfetto__Stack stack = PERFETTO__STACK__INIT;

	while (sequence->files_sent < spots->files.count) {
		const struct code_file *file = &spots->files.items[sequence->files_sent++];

		define_file(sequence, sequence->files_sent, spots_text(spots, file->path),
			    file->is_generated ? &generated_code : &file->build_id);
	}
	while (sequence->spots_sent < spots->all.count)
		define_frame(sequence, ++sequence->spots_sent);
	sequence->frames.count = 0;
	vec_for_each(spot, &sequence->ids)
		vec_push(&sequence->frames, *spot);
	stack.id = id;
	stack.frames = sequence->frames.items;
	stack.n_frames = sequence->frames.count;
	definitions.stack = &stack;
	define(sequence, &definitions);
}

static void define_stack_text(struct sequence *sequence, u32 id)
{
	const struct spots *spots = &sequence->spots;
	Perfetto__Definitions definitions = PERFETTO__DEFINITIONS__INIT;
	struct out *lines = &sequence->text;
	Perfetto__Text text;

	lines->size = 0;
	for (size_t i = sequence->ids.count; i--;) {
		out_string(lines,
			   spots_text(spots, spots->all.items[sequence->ids.items[i] - 1].name));
		out_char(lines, '\n');
	}
	text = text_of(id, lines->data, lines->size - 1);
	definitions.argument = &text;
	define(sequence, &definitions);
}

static u32 add_stack(struct sequence *sequence, struct machine *machine, u32 pid,
		     struct stack stack, void (*define_new)(struct sequence *sequence, u32 id))
{
	u32_list *ids = &sequence->ids;
	struct interned *entry;

	if (sequence->stack_bytes + sequence->spots.all.count * SPOT_COST > HELD_MAX)
		start_afresh(sequence);
	sequence->machine = machine;
	ids->count = 0;
	spots_add_stack(&sequence->spots, machine, pid, stack, ids);
	if (!ids->count)
		vec_push(ids, spots_add_note(&sequence->spots, "[unknown]"));
	entry = intern_bytes(&sequence->stacks, ids->items, ids->count * sizeof(u32));
	if (!entry->value++) {
		sequence->stack_bytes += STACK_OVERHEAD + entry->size;
		define_new(sequence, entry->index + 1);
	}
	return entry->index + 1;
}

u32 sequence_stack(struct sequence *sequence, struct machine *machine, u32 pid, struct stack stack)
{
	return add_stack(sequence, machine, pid, stack, define_stack);
}

u32 sequence_stack_text(struct sequence *sequence, struct machine *machine, u32 pid,
			struct stack stack)
{
	return add_stack(sequence, machine, pid, stack, define_stack_text);
}

void sequence_name_late(struct sequence *sequence)
{
	table_for_each(slot, &sequence->nameless) {
		struct nameless *nameless = slot->value;
		Perfetto__Packet packet = PERFETTO__PACKET__INIT;
		Perfetto__Symbols symbols = PERFETTO__SYMBOLS__INIT;
		Perfetto__Symbol symbol = PERFETTO__SYMBOL__INIT;
		Perfetto__Line line = PERFETTO__LINE__INIT;

		if (!spots_name_late(&sequence->spots, sequence->machine, &nameless->spot))
			continue;
		line.function = (char *)spots_text(&sequence->spots, nameless->spot.name);
		symbol.offset = nameless->spot.offset;
		symbol.line = &line;
		symbols.path = nameless->path;
		symbols.build_id =
			(ProtobufCBinaryData){ generated_code.size, (u8 *)generated_code.bytes };
		symbols.symbol = &symbol;
		packet.symbols = &symbols;
		put(sequence, &packet);
	}
}

void sequence_free(struct sequence *sequence)
{
	if (!sequence)
		return;
	table_free(&sequence->nameless, free);
	spots_free(&sequence->spots);
	intern_free(&sequence->stacks);
	vec_free(&sequence->ids);
	vec_free(&sequence->frames);
	out_free(&sequence->text);
	free(sequence);
}
