#include "probes/guard/silence.h"

#include "base/guard.h"
#include "probes/guard/prologue.h"

#define PROBES_NAMED 4

struct group {
	struct out names;
	u32 count;
};

static void add_probe(struct group *group, const struct probe *probe)
{
	if (++group->count > PROBES_NAMED)
		return;
	out_printf(&group->names, "%s%s%s%s", group->count > 1 ? ", " : "", probe->kind->name,
		   probe->target ? "/" : "", probe->target ?: "");
}

static void tell(const struct script *script, struct group *group, const char *what)
{
	if (group->count > PROBES_NAMED)
		out_printf(&group->names, " and %u more", group->count - PROBES_NAMED);
	if (group->count)
		notice("%s: %s %s", script->name, out_text(&group->names), what);
}

/* Breakpoints lie only in the target, and the samples of others say nothing about it. */
static bool knows_only_target(const struct probe *probe)
{
	const struct probe_family *family = probe->kind->family;

	return probe->host->planting &&
	       (family == &uprobe_family || family == &usdt_family || family == &sampler_family);
}

void silence_explain(const struct script *script, bool run_is_empty)
{
	struct group never = {}, not_inside = {}, outside = {};
	bool any_fired = false;

	vec_for_each(probe, &script->probes->all) {
		const enum firing firing = prologue_firing(probe);

		if (firing == FIRED)
			any_fired = true;
		else if (firing != FIRING_UNKNOWN && knows_only_target(probe))
			add_probe(&not_inside, probe);
		else if (firing != FIRING_UNKNOWN)
			add_probe(firing == FIRED_NEVER ? &never : &outside, probe);
	}
	if (run_is_empty || !(any_fired || script->counts_everyone)) {
		tell(script, &never, "never fired");
		tell(script, &not_inside, "never fired in the target");
		tell(script, &outside, "fired only outside the target; -a traces everyone");
	}
	if (run_is_empty && any_fired && !never.count && !not_inside.count && !outside.count)
		notice("%s: its probes fired, but it had nothing to report", script->name);
	out_free(&never.names);
	out_free(&not_inside.names);
	out_free(&outside.names);
}
