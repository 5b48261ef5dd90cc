#include "views/terminal.h"

#include <locale.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#define TAB_STOP 8
#define INDENT 4
#define NARROWEST 20

u32 terminal_width(int fd)
{
	struct winsize size;

	return ioctl(fd, TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

struct terminal_size terminal_size(int fd)
{
	struct winsize size = {};

	ioctl(fd, TIOCGWINSZ, &size);
	return (struct terminal_size){ size.ws_row ?: 24, size.ws_col ?: 80 };
}

static bool is_dumb(void)
{
	return !strcmp(getenv("TERM") ?: "", "dumb");
}

bool terminal_can_redraw(int fd)
{
	return isatty(fd) && !is_dumb();
}

bool terminal_allows_colour(void)
{
	const char *refused = getenv("NO_COLOR");

	return !(refused && *refused) && !is_dumb();
}

size_t whole_characters(const char *text, size_t size)
{
	while (size && (text[size] & 0xc0) == 0x80)
		size--;
	return size;
}

void out_cut(struct out *out, const char *text, size_t size, size_t most)
{
	if (size <= most) {
		out_bytes(out, text, size);
		return;
	}
	out_bytes(out, text, whole_characters(text, most - MIN(strlen("..."), most)));
	out_string(out, "...");
}

/* The text is UTF-8 whatever the user's locale is. */
static size_t measure_wide(const char *at, const char *end, u32 *column)
{
	static locale_t utf8;
	mbstate_t state = {};
	locale_t previous;
	wchar_t wide = 0;
	ssize_t size;
	int width;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	previous = uselocale(utf8);
	size = (ssize_t)mbrtowc(&wide, at, end - at, &state);
	width = size > 0 ? wcwidth(wide) : -1;
	uselocale(previous);
	*column += width < 0 ? 1 : width;
	return size > 0 ? size : 1;
}

/* Advances *column over one character or colour sequence, and returns its size in bytes. */
static size_t measure(const char *at, const char *end, u32 *column)
{
	const char *last = *at == '\033' ? memchr(at, 'm', end - at) : NULL;

	if (last)
		return last + 1 - at;
	if (*at & 0x80)
		return measure_wide(at, end, column);
	*column = *at == '\t' ? ROUND_UP(*column + 1, TAB_STOP) : *column + 1;
	return 1;
}

/* Where to end a row that starts in `column`. */
static const char *row_end(const char *at, const char *end, u32 column, u32 width)
{
	const char *space = NULL;
	bool has_word = false;

	while (at < end) {
		const size_t size = measure(at, end, &column);

		if (*at == ' ' && has_word)
			space = at;
		if (column > width)
			return space ? space : at;
		has_word = *at != ' ' && *at != '\t';
		at += size;
	}
	return end;
}

static void fit_line(struct out *out, const char *at, const char *end, u32 width)
{
	for (u32 column = 0;; column = INDENT) {
		const char *cut = row_end(at, end, column, width);

		out_bytes(out, at, cut - at);
		for (at = cut; at < end && *at == ' ';)
			at++;
		if (at == end)
			return;
		out_char(out, '\n');
		out_repeat(out, ' ', INDENT);
	}
}

void terminal_fit(struct out *text, u32 width)
{
	const char *at = text->data, *end = at + text->size;
	struct out fitted = {};

	if (width < NARROWEST)
		return;
	while (at < end) {
		const char *line_end = memchr(at, '\n', end - at);

		fit_line(&fitted, at, line_end ? line_end : end, width);
		if (!line_end)
			break;
		out_char(&fitted, '\n');
		at = line_end + 1;
	}
	out_free(text);
	*text = fitted;
}
