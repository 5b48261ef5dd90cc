/* Probes on the entry of a user function, at an offset in it, and on its return. */
#include "base/alloc.h"
#include "base/guard.h"
#include "probes/arguments/plan.h"
#include "probes/returns/calls.h"
#include "probes/user/breakpoints.h"
#include "probes/user/select.h"

/* Takes +OFFSET off the name's end; operator+ keeps its own. */
static u64 take_offset(char *name)
{
	char *plus = strrchr(name, '+'), *end;
	const u64 offset = plus ? strtoull(plus + 1, &end, 0) : 0;

	if (!plus || end == plus + 1 || *end)
		return 0;
	*plus = '\0';
	return offset;
}

static int prepare_uprobe(struct probe *probe, struct error *err)
{
	AUTO(user_functions_free) struct user_functions functions = { 0 };
	AUTO_FREE char *path = NULL;
	AUTO_FREE char *name = NULL;
	const char *rest = breakpoints_open_binary(probe, &path, err);
	u64 offset;

	if (!rest || user_functions_read(probe->binary, path, probe->host, &functions, err))
		return -1;
	name = xstrdup(rest);
	offset = take_offset(name);
	if (offset && probe_is(probe, PROBE_RETURN))
		return fail(err, "a uretprobe goes on a function's start, not at an offset");
	if (offset ? select_functions(probe, &functions, name, err) :
		     select_calls(probe, &functions, name, err))
		return -1;
	probe->is_pattern = user_name_is_pattern(&functions, name);
	arguments_show_result(probe);
	breakpoints_prepare(probe, probe->program);
	if (probe_check_site_count(probe, err))
		return -1;
	return calls_prepare(probe, &functions, offset, probe->is_pattern, err);
}

static int attach_uprobe(struct probe *probe, struct error *err)
{
	AUTO_FREE u64 *cookies = xcalloc(probe->sites.count, sizeof(*cookies));

	if (arguments_settle(probe, err))
		return -1;
	for (size_t i = 0; i < probe->sites.count; i++)
		cookies[i] = arguments_cookie(probe, probe->sites.items[i].where);
	return calls_attach(probe, cookies, err);
}

static void release_uprobe(struct probe *probe)
{
	arguments_release(probe);
	calls_free(probe);
}

const struct probe_family uprobe_family = {
	.type = BPF_PROG_TYPE_KPROBE,
	.example = "libc:malloc",
	.prepare = prepare_uprobe,
	.attach = attach_uprobe,
	.release = release_uprobe,
};
