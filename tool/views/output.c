#include "views/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/files/create.h"
#include "base/files/file.h"
#include "base/files/write_behind.h"
#include "base/guard.h"
#include "views/terminal.h"

/* A run that keeps up flushes at each tick, and cannot make so much text in between. */
#define LIVE_BUFFERS_IN_A_ROW ((8 << 20) / VIEW_FLUSH_SIZE)

static bool is_recording(const char *path)
{
	AUTO_CLOSE int fd = open_regular(AT_FDCWD, path);
	char magic[8];

	return fd >= 0 && read(fd, magic, sizeof(magic)) == sizeof(magic) &&
	       !memcmp(magic, "PERFILE2", sizeof(magic));
}

static int fail_to_write(const struct output *output, struct error *err)
{
	return fail_errno(err, "cannot write %s", output->name);
}

static int open_output(struct output *output, struct error *err)
{
	const char *path = output->options->path;
	struct stat status;

	if (output->options->in_memory)
		return 0;
	if (!path || is_standard_output(path)) {
		output->name = "the output";
		output->fd = STDOUT_FILENO;
		return 0;
	}
	output->name = path;
	output->fd = open_for_output(path, O_WRONLY, 0666, err);
	if (output->fd < 0)
		return -1;
	output->holds_old_contents = !fstat(output->fd, &status) && S_ISREG(status.st_mode);
	if (!output->holds_old_contents || !is_recording(path))
		return 0;
	fail(err, "%s is a recording, and the output would overwrite it", path);
	return error_hint(err, "give -o another name, or remove the file first");
}

static int check_terminal(const struct output *output, struct error *err)
{
	if (!output->type->is_binary || !isatty(output->fd))
		return 0;
	fail_usage(err, "the format %s is binary, and the output is a terminal",
		   output->type->name);
	return error_hint(err, "name a file with -o, or redirect the output");
}

/* If the mapped recording has shrunk, the buffer may have been made from zeroes: drop it. */
static int check_source(const struct output *output, struct error *err)
{
	return output->options->source ? file_map_check(output->options->source, err) : 0;
}

static int write_buffer(struct output *output, struct error *err)
{
	if (check_source(output, err))
		return -1;
	if (output->options->in_memory)
		return 0;
	if (output->fitted && output->buffer.size)
		terminal_fit(&output->buffer, terminal_width(output->fd));
	/* Truncate only at the first write, so that a run which fails to start destroys nothing. */
	if ((output->holds_old_contents && ftruncate(output->fd, 0)) ||
	    (output->is_behind && write_behind_wait(output->behind)) ||
	    out_write(&output->buffer, output->fd))
		return fail_to_write(output, err);
	output->holds_old_contents = output->is_behind = false;
	return 0;
}

int output_flush(struct view *view, struct error *err)
{
	output_of(view)->buffers_in_a_row = 0;
	return write_buffer(output_of(view), err);
}

/* Not a pipe: it may share a terminal with standard error, and a notice could land in a line. */
static bool can_write_behind(struct output *output)
{
	struct stat status;

	if (!output->behind && !fstat(output->fd, &status) && S_ISREG(status.st_mode))
		output->behind = write_behind_create(output->fd);
	return output->behind;
}

/*
 * A replay writes a file on a second thread. A live run leaves the other CPUs to the traced
 * program, unless it is falling behind.
 */
static int make_room(struct view *view, struct error *err)
{
	struct output *output = output_of(view);
	const u32 written_directly = output->catalog->live ? LIVE_BUFFERS_IN_A_ROW : 1;

	if (output->buffers_in_a_row++ == written_directly)
		output->is_behind = can_write_behind(output);
	if (!output->is_behind)
		return write_buffer(output, err);
	if (check_source(output, err))
		return -1;
	return write_behind_add(output->behind, &output->buffer) ? fail_to_write(output, err) : 0;
}

static void output_free(struct view *view)
{
	struct output *output = output_of(view);

	write_behind_free(output->behind);
	if (output->type->release)
		output->type->release(output);
	if (output->fd != STDOUT_FILENO)
		guard_close(&output->fd);
	out_free(&output->buffer);
	free(output);
}

struct view *output_create(const struct view_type *type, const struct catalog *catalog,
			   const struct view_options *options, const struct span_options *spans,
			   struct error *err)
{
	struct output *output = xzalloc_sparse(type->size);

	*output = (struct output){ type->view, catalog, options, spans, type, .fd = -1 };
	/* The report of the slowest spans shows their stacks itself. */
	output->hides_stacks = options->hide_call_graph || (spans->slowest && type->view.slowest);
	output->view.flush = output_flush;
	output->view.make_room = make_room;
	output->view.free = output_free;
	output->view.buffer = &output->buffer;
	if ((type->start && type->start(output, err)) || open_output(output, err) ||
	    check_terminal(output, err)) {
		output_free(&output->view);
		return NULL;
	}
	output->fitted = type->adapts_to_terminal && isatty(output->fd);
	output->coloured = output->fitted && terminal_allows_colour();
	return &output->view;
}
