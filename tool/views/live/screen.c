#include "views/live/screen.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "views/terminal.h"

static size_t count_lines(const struct out *text)
{
	size_t count = 0;

	for (size_t i = 0; i < text->size; i++)
		count += text->data[i] == '\n';
	return count;
}

static size_t size_of_lines(const struct out *text, size_t count)
{
	size_t size = 0;

	while (count && size < text->size)
		count -= text->data[size++] == '\n';
	return size;
}

void keep_last_lines(struct out *text, size_t count)
{
	const size_t lines = count_lines(text);
	const size_t dropped = size_of_lines(text, lines - MIN(lines, count));

	if (!dropped)
		return;
	text->size -= dropped;
	memmove(text->data, text->data + dropped, text->size);
}

/* Returns its number of lines. */
static size_t wrap(struct out *wrapped, const struct out *text, u32 width)
{
	wrapped->size = 0;
	out_bytes(wrapped, text->data, text->size);
	terminal_fit(wrapped, width);
	return count_lines(wrapped);
}

/* Deals the lines out one at a time, to each panel that wants more. */
static void share_lines(const size_t *needs, size_t *shares, size_t count, size_t height)
{
	for (bool dealt = true; dealt;) {
		dealt = false;
		for (size_t i = 0; i < count && height; i++) {
			if (shares[i] == needs[i])
				continue;
			shares[i]++;
			height--;
			dealt = true;
		}
	}
}

static void cut(struct out *text, const struct panel *panel, size_t lines)
{
	if (count_lines(text) <= lines)
		return;
	if (panel->cut == CUT_START) {
		keep_last_lines(text, lines);
	} else if (panel->cut == CUT_END || !lines) {
		text->size = size_of_lines(text, lines);
	} else {
		text->size = size_of_lines(text, lines - 1);
		out_string(text, "...\n");
	}
}

void screen_lay_out(struct out *out, const struct panel *panels, size_t count, u32 height,
		    u32 width)
{
	AUTO_FREE struct out *texts = xcalloc(count, sizeof(*texts));
	AUTO_FREE size_t *needs = xcalloc(count, sizeof(*needs));
	AUTO_FREE size_t *shares = xcalloc(count, sizeof(*shares));

	for (size_t i = 0; i < count; i++)
		needs[i] = wrap(&texts[i], &panels[i].text, width);
	share_lines(needs, shares, count, height);
	for (size_t i = 0; i < count; i++) {
		if (shares[i] < needs[i] && panels[i].brief.size)
			needs[i] = wrap(&texts[i], &panels[i].brief, width);
		shares[i] = 0;
	}
	share_lines(needs, shares, count, height);
	for (size_t i = 0; i < count; i++) {
		cut(&texts[i], &panels[i], shares[i]);
		out_bytes(out, texts[i].data, texts[i].size);
		out_free(&texts[i]);
	}
}

void panels_free(panel_list *panels)
{
	vec_for_each(panel, panels) {
		out_free(&panel->text);
		out_free(&panel->brief);
	}
	vec_free(panels);
}
