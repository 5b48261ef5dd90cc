#include "views/profile/flames.h"

#include "base/embed.h"
#include "base/guard.h"
#include "base/text/escape.h"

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

static void close_boxes(struct flames *flames, size_t keep)
{
	while (flames->open.count > keep) {
		struct box box = flames->open.items[--flames->open.count];

		box.width = flames->position - box.start;
		for (u32 i = 0; i < FLAME_AMOUNTS; i++)
			box.amounts[i] = flames->amounts[i] - box.amounts[i];
		if (!box.width || box.width < flames->total * NARROWEST_SHARE)
			continue;
		flames->rows = MAX(flames->rows, box.row + 1);
		vec_push(&flames->boxes, box);
	}
}

static void open_box(struct flames *flames, const struct level *level)
{
	struct box box = { *level, flames->open.count, .start = flames->position };

	memcpy(box.amounts, flames->amounts, sizeof(box.amounts));
	vec_push(&flames->open, box);
}

void flames_add(struct flames *flames, struct path path, double width,
		const double amounts[FLAME_AMOUNTS])
{
	struct level level;
	size_t row = 1;

	if (!flames->open.count)
		open_box(flames, &(struct level){ "all", strlen("all"), LEVEL_TASK });
	for (; path_next(&path, &level); row++) {
		if (row < flames->open.count && flames->open.items[row].level.kind == level.kind &&
		    !strcmp(flames->open.items[row].level.name, level.name))
			continue;
		close_boxes(flames, row);
		open_box(flames, &level);
	}
	close_boxes(flames, row);
	flames->position += width;
	for (u32 i = 0; i < FLAME_AMOUNTS; i++)
		flames->amounts[i] += amounts[i];
}

void flames_end(struct flames *flames)
{
	close_boxes(flames, 0);
	flames->rows = MAX(flames->rows, 1);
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

static void put_fill(struct out *out, const struct paint *paint)
{
	out_printf(out, " fill=\"#%02x%02x%02x\"", paint->red, paint->green, paint->blue);
}

static void put_box(struct out *out, const struct flames *flames, const struct box *box)
{
	const double left = 100 * box->start / flames->total, share = box->width / flames->total;
	const u32 top = (flames->rows - 1 - box->row) * ROW;
	const struct paint paint = flames->paint(flames, box);

	out_printf(out, "<g class=\"%s\"><title>", paint.class);
	escape_xml(out, box->level.name, box->level.size);
	out_string(out, " (");
	flames->describe(out, flames, box);
	out_printf(out, ")</title><rect x=\"%.5f%%\" y=\"%u\" width=\"%.5f%%\" height=\"%d\"", left,
		   top, 100 * share, ROW - 1);
	put_fill(out, &paint);
	out_printf(out, "/><text x=\"%.5f%%\" y=\"%u\" dx=\"4\">", left, top + ROW - 5);
	put_label(out, &box->level, share * (WIDTH - 2 * MARGIN));
	out_string(out, "</text></g>\n");
}

static void put_title(struct out *out, const struct flames *flames)
{
	out_printf(out, "<text id=\"title\" x=\"%d\" y=\"28\">", MARGIN);
	escape_xml(out, flames->title.data, flames->title.size);
	out_string(out, "<tspan dx=\"12\">");
	escape_xml(out, flames->subtitle.data, flames->subtitle.size);
	out_string(out, "</tspan></text>\n");
}

static void put_legend(struct out *out, const struct flames *flames)
{
	size_t left = MARGIN;

	vec_for_each(paint, &flames->legend) {
		out_printf(out, "<rect x=\"%zu\" y=\"43\" width=\"11\" height=\"11\" rx=\"2\"",
			   left);
		put_fill(out, paint);
		out_printf(out, "/><text class=\"note\" x=\"%zu\" y=\"53\">%s</text>\n", left + 16,
			   paint->legend);
		left += 34 + strlen(paint->legend) * 6;
	}
}

static void put_controls(struct out *out, const struct flames *flames, u32 height)
{
	out_printf(out, "<text id=\"details\" x=\"%d\" y=\"%u\">", MARGIN, height - 13);
	escape_xml(out, flames->footer.data, flames->footer.size);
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

int flames_write(const struct flames *flames, struct output *output, struct error *err)
{
	const u32 height = HEADER + flames->rows * ROW + FOOTER;
	struct out *out = &output->buffer;

	out_printf(out,
		   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		   "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		   "viewBox=\"0 0 %d %u\">\n<style>\n%s</style>\n"
		   "<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
		   WIDTH, height, WIDTH, height, flamegraph_style);
	put_title(out, flames);
	put_legend(out, flames);
	put_controls(out, flames, height);
	out_printf(out, "<svg id=\"frames\" x=\"%d\" y=\"%d\" width=\"%d\">\n", MARGIN, HEADER,
		   WIDTH - 2 * MARGIN);
	if (!flames->boxes.count)
		out_string(out, "<text y=\"13\">Nothing was counted.</text>\n");
	vec_for_each(box, &flames->boxes) {
		put_box(out, flames, box);
		if (view_flush_if_large(&output->view, err))
			return -1;
	}
	out_printf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flamegraph_script);
	return output_flush(&output->view, err);
}

void flames_free(struct flames *flames)
{
	vec_free(&flames->legend);
	out_free(&flames->title);
	out_free(&flames->subtitle);
	out_free(&flames->footer);
	vec_free(&flames->boxes);
	vec_free(&flames->open);
}
