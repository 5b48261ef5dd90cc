/* Probes on the entry of a user function, at an offset in it, and on its return. */
#include "base/alloc.h"
#include "base/guard.h"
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

/* These have no return address to replace, or return twice through the one that they have. */
static bool breaks_on_return(const char *name)
{
	static const char *const names[] = { "_start",	    "setjmp",	   "_setjmp",
					     "sigsetjmp",   "__sigsetjmp", "getcontext",
					     "swapcontext", "__restore_rt" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

static int check_returns(struct probe *probe, const struct user_functions *functions,
			 const char *path, struct error *err)
{
	size_t kept = 0;

	vec_for_each(site, &probe->sites) {
		if (breaks_on_return(site->name))
			free(site->name);
		else
			probe->sites.items[kept++] = *site;
	}
	probe->sites.count = kept;
	if (functions->is_go)
		fail(err,
		     "a uretprobe can crash %s: Go moves and walks its stacks, and fails on the "
		     "return address that the probe plants",
		     path);
	else if (!kept)
		fail(err,
		     "a uretprobe on %s would crash its process: it does not return as functions "
		     "do",
		     probe->target);
	else
		return 0;
	return error_hint(err, "probe the function's entry only, or take the risk with --unsafe");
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
	if (select_functions(probe, &functions, path, name, err))
		return -1;
	if (probe_is(probe, PROBE_RETURN) && !probe->options->unsafe &&
	    check_returns(probe, &functions, path, err))
		return -1;
	vec_for_each(site, &probe->sites)
		site->where += offset;
	breakpoints_prepare(probe, probe->program);
	return probe_check_site_count(probe, err);
}

static int attach_uprobe(struct probe *probe, struct error *err)
{
	const size_t count = probe->sites.count;
	breakpoint_list breakpoints = {};
	size_t refused;

	vec_for_each(site, &probe->sites)
		vec_push(&breakpoints, (struct breakpoint){ .offset = site->where });
	refused = breakpoints_plant(probe, probe->binary, probe->program, &breakpoints,
				    probe_is(probe, PROBE_RETURN));
	vec_free(&breakpoints);
	if (refused == count)
		return fail_errno(err, "cannot put a uprobe on %s", probe->target);
	probe_note_refusals(probe, refused);
	return (int)(count - refused);
}

const struct probe_family uprobe_family = {
	.type = BPF_PROG_TYPE_KPROBE,
	.example = "libc:malloc",
	.prepare = prepare_uprobe,
	.attach = attach_uprobe,
};
