/* The flamegraph view: one SVG, complete without its script, which adds zoom and search. */
#include "base/embed.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "base/text/units.h"
#include "views/profile/profile.h"

EMBED(flamegraph_script, "tool/views/profile/flamegraph.js");
EMBED(flamegraph_style, "tool/views/profile/flamegraph.css");

/* In pixels. flamegraph.js reads what it needs from the SVG. */
#define WIDTH 1200
#define MARGIN 12
#define HEADER 72
#define FOOTER 36
#define ROW 18
#define CHARACTER 7.25

/* Narrower boxes are left out, which bounds the size of the file. */
#define NARROWEST_SHARE 0.00005

/* A frame has the colour of time off the CPU if this much of its time is. */
#define OFF_CPU_SHARE 0.9

enum paint {
	PAINT_USER = LEVEL_USER,
	PAINT_KERNEL = LEVEL_KERNEL,
	PAINT_BPF = LEVEL_BPF,
	PAINT_TASK = LEVEL_TASK,
	PAINT_OFF_CPU_USER,
	PAINT_OFF_CPU_KERNEL,
	PAINT_WAITING,
	PAINTS
};

static const struct {
	const char *class, *legend;
	u8 red, green, blue;
} paints[PAINTS] = {
	[PAINT_USER] = { "user", "user", 246, 194, 84 },
	[PAINT_KERNEL] = { "kernel", "kernel", 240, 132, 104 },
	[PAINT_BPF] = { "bpf", "BPF", 122, 200, 124 },
	[PAINT_TASK] = { "task", NULL, 212, 214, 220 },
	[PAINT_OFF_CPU_USER] = { "off-cpu", "off-CPU, user", 164, 210, 242 },
	[PAINT_OFF_CPU_KERNEL] = { "off-cpu kernel", "off-CPU, kernel", 112, 164, 228 },
	[PAINT_WAITING] = { "waiting", "waiting for a CPU", 190, 160, 232 },
};

struct box {
	struct level level;
	u32 row;
	double start, weight, off_cpu; /* a sum of u64 weights may exceed a u64 */
};

struct graph {
	const struct profile *profile;
	VEC(struct box) boxes, open;
	double total, position, off_cpu;
	u32 rows;
	u32 paints_used;
};

static void graph_free(struct graph *graph)
{
	vec_free(&graph->boxes);
	vec_free(&graph->open);
}

static enum paint paint_of(const struct box *box)
{
	const enum level_kind kind = box->level.kind;

	if (kind == LEVEL_STATE + THREAD_WAITING)
		return PAINT_WAITING;
	if (kind == LEVEL_STATE + THREAD_BLOCKED)
		return PAINT_OFF_CPU_KERNEL;
	if (kind >= LEVEL_TASK)
		return PAINT_TASK;
	if (box->off_cpu > box->weight * OFF_CPU_SHARE)
		return kind == LEVEL_USER ? PAINT_OFF_CPU_USER : PAINT_OFF_CPU_KERNEL;
	return (enum paint)kind;
}

static void close_boxes(struct graph *graph, size_t keep)
{
	while (graph->open.count > keep) {
		struct box box = graph->open.items[--graph->open.count];

		box.weight = graph->position - box.start;
		box.off_cpu = graph->off_cpu - box.off_cpu;
		if (!box.weight || box.weight < graph->total * NARROWEST_SHARE)
			continue;
		graph->rows = MAX(graph->rows, box.row + 1);
		graph->paints_used |= 1U << paint_of(&box);
		vec_push(&graph->boxes, box);
	}
}

static void open_box(struct graph *graph, const struct level *level)
{
	vec_push(&graph->open, (struct box){ *level, graph->open.count, graph->position,
					     .off_cpu = graph->off_cpu });
}

static void add_path(struct graph *graph, struct path path)
{
	struct level level = {};
	size_t row = 1;

	for (; path_next(&path, &level); row++) {
		if (row < graph->open.count && graph->open.items[row].level.kind == level.kind &&
		    !strcmp(graph->open.items[row].level.name, level.name))
			continue;
		close_boxes(graph, row);
		open_box(graph, &level);
	}
	close_boxes(graph, row);
	graph->position += (double)path.weight;
	if (level.kind == LEVEL_STATE + THREAD_WAITING ||
	    level.kind == LEVEL_STATE + THREAD_BLOCKED)
		graph->off_cpu += (double)path.weight;
}

static void lay_out(struct graph *graph)
{
	vec_for_each(path, &graph->profile->paths)
		graph->total += (double)path->weight;
	open_box(graph, &(struct level){ "all", strlen("all"), LEVEL_TASK });
	vec_for_each(path, &graph->profile->paths)
		add_path(graph, *path);
	close_boxes(graph, 0);
}

static void put_weight(struct out *out, const struct graph *graph, double weight)
{
	const enum profile_source source = graph->profile->counter.source;

	if (source == SOURCE_TIME)
		out_duration(out, weight < 0x1p64 ? (u64)weight : UINT64_MAX);
	else
		out_printf(out, "%.0f %s%s", weight,
			   source <= SOURCE_AGGREGATES ? "sample" : "event",
			   weight == 1 ? "" : "s");
}

/* As much of a name as fits in `pixels`. It is cut as it will be shown, with its escapes. */
static void put_label(struct out *out, const struct level *level, double pixels)
{
	const size_t room = (size_t)MAX((pixels - 6) / CHARACTER, 0);
	AUTO(out_free) struct out shown = {};
	size_t size = room - 1;

	if (room < 3)
		return;
	escape_text(&shown, level->name, level->size);
	if (shown.size <= room) {
		escape_xml(out, shown.data, shown.size);
		return;
	}
	while (size && (shown.data[size] & 0xc0) == 0x80)
		size--;
	escape_xml(out, shown.data, size);
	out_string(out, "…");
}

/* The shade is a hash of the name, so neighbours differ and a function always looks the same. */
static void put_fill(struct out *out, enum paint paint, const struct level *level)
{
	const int shade = level ? (int)(hash_bytes(level->name, level->size) % 25) - 16 : 0;

	out_printf(out, " fill=\"#%02x%02x%02x\"", paints[paint].red + shade / 2,
		   paints[paint].green + shade, paints[paint].blue + shade);
}

static void put_box(struct out *out, const struct graph *graph, const struct box *box)
{
	const double left = 100 * box->start / graph->total, share = box->weight / graph->total;
	const u32 top = (graph->rows - 1 - box->row) * ROW;
	const enum paint paint = paint_of(box);

	out_printf(out, "<g class=\"%s\"><title>", paints[paint].class);
	escape_xml(out, box->level.name, box->level.size);
	out_string(out, " (");
	put_weight(out, graph, box->weight);
	out_printf(out, ", %.2f%%", 100 * share);
	if (box->off_cpu) {
		out_string(out, "; off-CPU ");
		put_weight(out, graph, box->off_cpu);
	}
	out_printf(out, ")</title><rect x=\"%.5f%%\" y=\"%u\" width=\"%.5f%%\" height=\"%d\"", left,
		   top, 100 * share, ROW - 1);
	put_fill(out, paint, paint == PAINT_TASK ? NULL : &box->level);
	out_printf(out, "/><text x=\"%.5f%%\" y=\"%u\" dx=\"4\">", left, top + ROW - 5);
	put_label(out, &box->level, share * (WIDTH - 2 * MARGIN));
	out_string(out, "</text></g>\n");
}

static void put_title(struct out *out, const struct graph *graph)
{
	const struct span_options *spans = graph->profile->counter.output.spans;
	const char *name = counter_span_name(&graph->profile->counter);

	out_printf(out, "<text id=\"title\" x=\"%d\" y=\"28\">%s", MARGIN,
		   spans->off_cpu ? "Time on and off the CPU" : "Flame graph");
	if (name) {
		out_string(out, " during ");
		escape_xml(out, name, strlen(name));
	}
	out_string(out, "<tspan dx=\"12\">");
	put_weight(out, graph, graph->total);
	out_string(out, "</tspan></text>\n");
}

static void put_legend(struct out *out, const struct graph *graph)
{
	size_t left = MARGIN;

	for (u32 paint = 0; paint < PAINTS; paint++) {
		if (!paints[paint].legend || !(graph->paints_used >> paint & 1))
			continue;
		out_printf(out, "<rect x=\"%zu\" y=\"43\" width=\"11\" height=\"11\" rx=\"2\"",
			   left);
		put_fill(out, paint, NULL);
		out_printf(out, "/><text class=\"note\" x=\"%zu\" y=\"53\">%s</text>\n", left + 16,
			   paints[paint].legend);
		left += 34 + strlen(paints[paint].legend) * 6;
	}
}

static void put_losses(struct out *out, const struct ledger *ledger)
{
	AUTO(out_free) struct out text = {};

	describe_gaps(&text, ledger);
	escape_xml(out, text.data, text.size);
}

static void put_controls(struct out *out, const struct ledger *ledger, u32 height)
{
	out_printf(out, "<text id=\"details\" x=\"%d\" y=\"%u\">", MARGIN, height - 13);
	put_losses(out, ledger);
	out_printf(
		out,
		"</text>\n<svg x=\"100%%\" overflow=\"visible\">"
		"<text id=\"matched\" class=\"note\" x=\"-%d\" y=\"53\"/>"
		"<text id=\"reset\" class=\"note\" x=\"-244\" y=\"28\">Reset zoom</text>"
		"<foreignObject id=\"finder\" x=\"-232\" y=\"10\" width=\"222\" height=\"30\">"
		"<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" type=\"search\" "
		"placeholder=\"Search (press /)\" aria-label=\"Search\"/></foreignObject></svg>\n",
		MARGIN);
}

static int flamegraph_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct profile *profile = profile_of(view);
	AUTO(graph_free) struct graph graph = { .profile = profile, .rows = 1 };
	struct out *out = &profile->counter.output.buffer;
	u32 height;

	profile_sort(profile);
	lay_out(&graph);
	height = HEADER + graph.rows * ROW + FOOTER;
	out_printf(out,
		   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		   "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		   "viewBox=\"0 0 %d %u\">\n<style>\n%s</style>\n"
		   "<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
		   WIDTH, height, WIDTH, height, flamegraph_style);
	put_title(out, &graph);
	put_legend(out, &graph);
	put_controls(out, ledger, height);
	out_printf(out, "<svg id=\"frames\" x=\"%d\" y=\"%d\" width=\"%d\">\n", MARGIN, HEADER,
		   WIDTH - 2 * MARGIN);
	if (!graph.boxes.count)
		out_string(out, "<text y=\"13\">Nothing was counted.</text>\n");
	vec_for_each(box, &graph.boxes) {
		put_box(out, &graph, box);
		if (view_flush_if_large(view, err))
			return -1;
	}
	out_printf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flamegraph_script);
	return output_flush(view, err);
}

const struct view_type flamegraph_view = PROFILE_VIEW("flamegraph", flamegraph_finish, true);
