#include "views/annotate/listing.h"

#include "base/text/escape.h"
#include "records/stream/bpf_program.h"

#define TAB_WIDTH 8
#define OWN_HEADERS "/bpftrace-lite/"

struct listing {
	struct out *out;
	const struct sampled_program *program;
	struct disassembler *disassembler;
	struct bpf_program_details details;
	const char *file; /* of the last line printed */
};

/* Machine code that comes from one line of source. */
struct line_code {
	const struct bpf_line *line;
	u64 samples;
};

typedef VEC(struct line_code) line_code_list;

static void print_share(const struct listing *listing, u64 samples)
{
	if (samples)
		out_printf(listing->out, "%7.2f%% %8llu",
			   100.0 * (double)samples / (double)listing->program->samples, samples);
	else
		out_printf(listing->out, "%17s", "");
}

static void print_instructions(const struct listing *listing, struct cursor code, u64 address)
{
	struct out text = {};

	while (cursor_left(&code)) {
		const u8 *start = code.at;
		u64 samples = 0;

		text.size = 0;
		disassemble(listing->disassembler, &code, address, &text);
		for (ptrdiff_t i = 0; i < code.at - start; i++) {
			const u64 *count = table_get(&listing->program->counts, address + i);

			samples += count ? *count : 0;
		}
		print_share(listing, samples);
		out_printf(listing->out, "%10s%llx:  %s\n", "", address, out_text(&text));
		address += code.at - start;
	}
	out_free(&text);
}

/* The functions' code lies end to end in one array. */
static void print_code(const struct listing *listing, u64 start, u64 end)
{
	const struct bpf_program_array *arrays = listing->details.arrays;
	struct cursor all =
		cursor_over(arrays[BPF_ARRAY_JITED_CODE].items, arrays[BPF_ARRAY_JITED_CODE].count);

	for (size_t i = 0;
	     i < MIN(arrays[BPF_ARRAY_ADDRESSES].count, arrays[BPF_ARRAY_LENGTHS].count); i++) {
		const u64 address = load_u64(arrays[BPF_ARRAY_ADDRESSES].items + i * sizeof(u64));
		const u32 length = load_u32(arrays[BPF_ARRAY_LENGTHS].items + i * sizeof(u32));
		const u8 *code = cursor_take(&all, length);
		const u64 from = MAX(start, address), to = MIN(end, address + length);

		if (code && from < to)
			print_instructions(listing, cursor_over(code + (from - address), to - from),
					   from);
	}
}

static void print_source_text(struct out *out, const char *text)
{
	const size_t margin = out->size;

	for (;;) {
		const size_t length = strcspn(text, "\t");

		escape_text(out, text, length);
		if (!text[length])
			break;
		out_repeat(out, ' ', TAB_WIDTH - (out->size - margin) % TAB_WIDTH);
		text += length + 1;
	}
	out_char(out, '\n');
}

/* The tool's own headers come after the script, and code of no line comes last. */
static int rank(const struct bpf_line *line)
{
	const char *suffix = strrchr(line->file, '.');

	return !line->number ? 2 : suffix && strcmp(suffix, ".h") == 0;
}

static int by_source_line(const struct bpf_line *a, const struct bpf_line *b)
{
	if (rank(a) != rank(b) || !a->number)
		return COMPARE(rank(a), rank(b));
	return strcmp(a->file, b->file) ?: COMPARE(a->number, b->number);
}

static int by_source_then_address(const void *left, const void *right)
{
	const struct line_code *a = left, *b = right;

	return by_source_line(a->line, b->line) ?: COMPARE(a->line->start, b->line->start);
}

static int by_holding(const void *address, const void *item)
{
	const struct bpf_line *line = ((const struct line_code *)item)->line;

	return *(const u64 *)address < line->start ? -1 : *(const u64 *)address >= line->end;
}

/* Returns the samples that fall on no line. */
static u64 count_by_line(const struct sampled_program *program, line_code_list *pieces)
{
	u64 elsewhere = 0;

	vec_for_each(line, &program->source->lines)
		vec_push(pieces, (struct line_code){ .line = line });
	if (!pieces->count)
		return program->samples;
	table_for_each(slot, &program->counts) {
		struct line_code *piece = bsearch(&slot->key, pieces->items, pieces->count,
						  sizeof(*piece), by_holding);

		*(piece ? &piece->samples : &elsewhere) += *(const u64 *)slot->value;
	}
	return elsewhere;
}

static void print_file_name(struct listing *listing, const char *name)
{
	struct out *out = listing->out;

	if (listing->file && strcmp(listing->file, name) == 0)
		return;
	listing->file = name;
	while (strncmp(name, "./", 2) == 0)
		name += 2;
	out_printf(out, "%19s", "");
	escape_text(out, name, strlen(name));
	out_string(out, ":\n");
}

/* Prints the source line of `first`, and returns the first piece of the next line. */
static const struct line_code *print_line(struct listing *listing, const struct line_code *first,
					  const struct line_code *end)
{
	const struct line_code *next = first;
	u64 samples = 0;

	for (; next < end && !by_source_line(first->line, next->line); next++)
		samples += next->samples;

	/* Hundreds of lines come from our own header. Show only those that have samples. */
	if (!samples && !listing->disassembler &&
	    (!first->line->number ||
	     strncmp(first->line->file, OWN_HEADERS, strlen(OWN_HEADERS)) == 0))
		return next;
	if (first->line->number) {
		print_file_name(listing, first->line->file);
		print_share(listing, samples);
		out_printf(listing->out, " %6u  ", first->line->number);
		print_source_text(listing->out, first->line->text);
	} else {
		print_share(listing, samples);
		out_printf(listing->out, "%9s(code that the compiler ties to no line)\n", "");
	}
	for (; listing->disassembler && first < next; first++)
		print_code(listing, first->line->start, first->line->end);
	return next;
}

static void print_lines(struct listing *listing)
{
	line_code_list pieces = {};
	const u64 elsewhere = count_by_line(listing->program, &pieces);
	const struct line_code *end = pieces.items + pieces.count;

	vec_sort(&pieces, by_source_then_address);
	for (const struct line_code *at = pieces.items; at < end;)
		at = print_line(listing, at, end);
	if (elsewhere) {
		print_share(listing, elsewhere);
		out_printf(listing->out, "%9s(code before the first line)\n", "");
	}
	vec_free(&pieces);
}

void annotate_listing(struct out *out, const struct sampled_program *program,
		      struct disassembler *disassembler)
{
	struct listing listing = { .out = out, .program = program, .disassembler = disassembler };

	if (!bpf_program_decode(program->details.data, program->details.size, &listing.details)) {
		out_string(out, "The recording does not describe this program.\n");
		return;
	}
	if (disassembler && !listing.details.arrays[BPF_ARRAY_JITED_CODE].count)
		out_string(out, "The kernel withheld its machine code.\n");
	if (!program->source)
		out_string(out, "It has no line information: compile it with -g.\n");
	if (program->source || disassembler)
		out_printf(out, "%8s %8s %6s  %s\n", "Percent", "Samples", "Line", "Source");

	if (program->source)
		print_lines(&listing);
	else if (disassembler)
		print_code(&listing, 0, UINT64_MAX);
}
