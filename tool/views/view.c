#include "views/view.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/files/create.h"
#include "base/files/file.h"
#include "base/files/write_behind.h"
#include "base/guard.h"
#include "views/output.h"
#include "views/terminal.h"

static const struct format *const formats[] = { &text_format, &json_format, &folded_format,
						&flamegraph_format, &trace_event_format };

static const struct format *find_format(const char *name, struct error *err)
{
	struct out names = {};

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!name || !strcmp(name, formats[i]->name))
			return formats[i];
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		out_printf(&names, "%s%s", i ? ", " : "", formats[i]->name);
	fail_usage(err, "there is no format '%s'", name);
	error_hint(err, "the formats are %s", out_text(&names));
	out_free(&names);
	return NULL;
}

int view_check_format(const char *name, struct error *err)
{
	return find_format(name, err) ? 0 : -1;
}

static bool is_recording(const char *path)
{
	AUTO_CLOSE int fd = open_regular(AT_FDCWD, path);
	char magic[8];

	return fd >= 0 && read(fd, magic, sizeof(magic)) == sizeof(magic) &&
	       !memcmp(magic, "PERFILE2", sizeof(magic));
}

static bool is_standard_output(const char *path)
{
	return !path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
}

static int open_output(struct output *output, struct error *err)
{
	const char *path = output->options->path;
	struct stat status;

	if (is_standard_output(path)) {
		output->fd = STDOUT_FILENO;
		return 0;
	}
	output->fd = open_for_output(path, O_WRONLY, 0666, err);
	if (output->fd < 0)
		return -1;
	output->holds_old_contents = !fstat(output->fd, &status) && S_ISREG(status.st_mode);
	if (!output->holds_old_contents || !is_recording(path))
		return 0;
	fail(err, "%s is a recording, and the output would overwrite it", path);
	return error_hint(err, "give -o another name, or remove the file first");
}

static int fail_to_write(const struct output *output, struct error *err)
{
	const char *path = output->options->path;

	return fail_errno(err, "cannot write %s", is_standard_output(path) ? "the output" : path);
}

/* What was made from a recording that shrank meanwhile may be wrong, and is never written. */
static int check_source(const struct output *output, struct error *err)
{
	return output->options->source ? file_map_check(output->options->source, err) : 0;
}

int output_flush(struct view *view, struct error *err)
{
	struct output *output = output_of(view);

	if (check_source(output, err))
		return -1;
	if (output->fitted && output->buffer.size)
		terminal_fit(&output->buffer, terminal_width(output->fd));
	/* Emptied no sooner than this, so that a run which fails to start destroys nothing. */
	if ((output->holds_old_contents && ftruncate(output->fd, 0)) ||
	    (output->behind && write_behind_wait(output->behind)) ||
	    out_write(&output->buffer, output->fd))
		return fail_to_write(output, err);
	output->holds_old_contents = false;
	return 0;
}

static int make_room_in_turn(struct view *view, struct error *err)
{
	struct output *output = output_of(view);

	if (check_source(output, err))
		return -1;
	return write_behind_add(output->behind, &output->buffer) ? fail_to_write(output, err) : 0;
}

/*
 * The output has proved to be large. A replay then writes a file on a second CPU. A live run leaves
 * that to its subject, and in a pipe a notice could land in the middle of a line.
 */
static int make_room_first(struct view *view, struct error *err)
{
	struct output *output = output_of(view);
	struct stat status;

	if (output_flush(view, err))
		return -1;
	if (!output->catalog->live && !fstat(output->fd, &status) && S_ISREG(status.st_mode))
		output->behind = write_behind_create(output->fd);
	view->make_room = output->behind ? make_room_in_turn : output_flush;
	return 0;
}

static void output_free(struct view *view)
{
	struct output *output = output_of(view);

	write_behind_free(output->behind);
	if (output->format->release)
		output->format->release(output);
	if (!is_standard_output(output->options->path))
		guard_close(&output->fd);
	out_free(&output->buffer);
	free(output);
}

struct view *view_create(const struct catalog *catalog, const struct view_options *options,
			 const struct span_options *spans, struct error *err)
{
	const struct format *format = find_format(options->format, err);
	struct output *output;

	if (!format)
		return NULL;
	output = xcalloc(1, format->size);
	*output = (struct output){ format->view, catalog, options, spans, format, .fd = -1 };
	/* The report has the stacks that matter. */
	output->hides_stacks = options->hide_call_graph || (spans->slowest && format->view.slowest);
	output->view.flush = output_flush;
	output->view.make_room = make_room_first;
	output->view.free = output_free;
	output->view.buffer = &output->buffer;
	if ((format->start && format->start(output, err)) || open_output(output, err)) {
		output_free(&output->view);
		return NULL;
	}
	output->fitted = format->for_reading && isatty(output->fd);
	output->coloured = output->fitted && terminal_allows_colour();
	return &output->view;
}

bool output_has_only_aggregates(const struct output *output)
{
	vec_for_each(event, &output->catalog->events)
		if ((*event)->kind <= EVENT_BPF_OUTPUT)
			return false;
	return output->catalog->has_aggregates;
}

bool output_shows_sideband(const struct output *output, const struct moment *moment)
{
	static const u8 groups[] = {
		[PERF_RECORD_MMAP] = SHOW_MAPPINGS,   [PERF_RECORD_MMAP2] = SHOW_MAPPINGS,
		[PERF_RECORD_COMM] = SHOW_TASKS,      [PERF_RECORD_FORK] = SHOW_TASKS,
		[PERF_RECORD_EXIT] = SHOW_TASKS,      [PERF_RECORD_LOST] = SHOW_LOST,
		[PERF_RECORD_SWITCH] = SHOW_SWITCHES, [PERF_RECORD_SWITCH_CPU_WIDE] = SHOW_SWITCHES,
		[PERF_RECORD_KSYMBOL] = SHOW_BPF,     [PERF_RECORD_BPF_EVENT] = SHOW_BPF,
	};
	const u32 type = moment->record->header->type;

	if (type < ARRAY_SIZE(groups) && (groups[type] & output->options->shown))
		return true;
	return moment->of_script && !output->options->hide_bpf_events &&
	       !output_has_only_aggregates(output);
}
