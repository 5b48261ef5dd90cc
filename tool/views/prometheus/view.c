/* The prometheus view: text at the end, or in a file that is replaced at each interval. */
#include <limits.h>

#include "base/alloc.h"
#include "base/files/create.h"
#include "base/guard.h"
#include "views/output.h"
#include "views/prometheus/metrics.h"

struct prometheus {
	struct output output;
	struct metrics *metrics;

	/* Of a regular file, once it is open. */
	int folder;
	char *path, *source;
};

static struct prometheus *prometheus_of(struct view *view)
{
	return container_of(view, struct prometheus, output.view);
}

/* Finds the file behind any symbolic links, since those must not be replaced in its stead. */
static int take_over_file(struct prometheus *prometheus, struct error *err)
{
	struct output *output = &prometheus->output;
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", output->fd);
	const char *name;
	char path[PATH_MAX];
	ssize_t size;

	if (!output->holds_old_contents)
		return 0;
	output->holds_old_contents = false;
	/* Not realpath(), which would follow a link that another user has put there since. */
	size = readlink(link, path, sizeof(path));
	if (size < 0)
		return fail_errno(err, "cannot find %s", output->name);
	prometheus->path = xstrndup(path, size);
	name = basename(output->name);
	/* node_exporter refuses a series that two files have. */
	prometheus->source = xstrndup(name, (strrchr(name, '.') ?: strchr(name, '\0')) - name);
	prometheus->folder = open_output_folder(prometheus->path, err);
	return prometheus->folder < 0 ? -1 : 0;
}

/* node_exporter may run as another user, so the new file gets the old one's owner and mode. */
static int rewrite(struct prometheus *prometheus, const struct out *text, struct error *err)
{
	if (!replace_file_at(prometheus->folder, basename(prometheus->path), text,
			     prometheus->output.fd))
		return 0;
	fail_errno(err, "cannot replace %s", prometheus->output.name);
	return error_hint(err, "each version is first written beside it, in the same folder");
}

static int show(struct prometheus *prometheus, const struct ledger *ledger, struct error *err)
{
	struct exposition *exposition =
		metrics_expose(prometheus->metrics, ledger, prometheus->source);
	AUTO(out_free) struct out text = {};

	exposition_text(exposition, prometheus->path ? &text : &prometheus->output.buffer);
	exposition_free(exposition);
	/* For a file that is replaced, this only checks the recording that is being read. */
	if (output_flush(&prometheus->output.view, err))
		return -1;
	return prometheus->path ? rewrite(prometheus, &text, err) : 0;
}

static void prometheus_aggregate(struct view *view, const struct moment *moment)
{
	metrics_add(prometheus_of(view)->metrics, moment);
}

static int prometheus_refresh(struct view *view, const struct ledger *ledger, u64 now,
			      struct error *err)
{
	struct prometheus *prometheus = prometheus_of(view);

	if (take_over_file(prometheus, err))
		return -1;
	if (!prometheus->path || !now || !metrics_are_due(prometheus->metrics, now))
		return 0;
	return show(prometheus, ledger, err);
}

static int prometheus_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	return take_over_file(prometheus_of(view), err) ?: show(prometheus_of(view), ledger, err);
}

static int prometheus_start(struct output *output, struct error *err)
{
	struct prometheus *prometheus = prometheus_of(&output->view);

	(void)err;
	prometheus->metrics = metrics_create(output->catalog, output->options);
	prometheus->folder = -1;
	return 0;
}

static void prometheus_release(struct output *output)
{
	struct prometheus *prometheus = prometheus_of(&output->view);

	metrics_free(prometheus->metrics);
	guard_close(&prometheus->folder);
	free(prometheus->path);
	free(prometheus->source);
}

const struct view_type prometheus_view = {
	.name = "prometheus",
	.size = sizeof(struct prometheus),
	.view = { .aggregate = prometheus_aggregate,
		  .refresh = prometheus_refresh,
		  .finish = prometheus_finish },
	.is_document = true,
	.traits = { .metrics = true },
	.start = prometheus_start,
	.release = prometheus_release,
};
