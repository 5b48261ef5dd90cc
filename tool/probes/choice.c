#include "probes/choice.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/lines.h"
#include "base/text/suggest.h"
#include "probes/probe.h"
#include "probes/sections.h"

/* The programs of a plain script that are skipped, by reason, as lines for a notice. */
struct omissions {
	struct out absent, unaimed, alternatives;
	struct error first; /* the error of the first program whose hook is absent */
	size_t absent_count;
};

/* Whether an option's value, PATTERN or PATTERN=TARGET, matches the program's name. */
static bool names(const char *value, const char *program)
{
	AUTO_FREE char *pattern = xstrndup(value, strcspn(value, "="));

	return !is_internal(program) && !fnmatch(pattern, program, 0);
}

static const char *last_naming(const string_list *values, const char *program)
{
	const char *found = NULL;

	vec_for_each(value, values)
		if (names(*value, program))
			found = *value;
	return found;
}

static int check_value(struct script *const *scripts, size_t count, const char *option,
		       const char *value, struct error *err)
{
	AUTO_FREE char *typed = xstrndup(value, strcspn(value, "="));
	AUTO(out_free) struct out all = { 0 };
	struct suggestions near = { .typed = typed };
	struct bpf_program *program;

	for (size_t i = 0; i < count; i++) {
		bpf_object__for_each_program(program, scripts[i]->object) {
			const char *name = bpf_program__name(program);

			if (names(value, name))
				return 0;
			if (is_internal(name))
				continue;
			suggest_offer(&near, name);
			out_printf(&all, "%s%s", all.size ? ", " : "", name);
		}
	}
	fail_usage(err, "%s: no program is named %s", option, typed);
	if (near.count || !all.size)
		return suggest_hint(&near, err);
	return error_hint(err, "the programs are %s", out_text(&all));
}

int probes_check_options(struct script *const *scripts, size_t count,
			 const struct probe_options *options, struct error *err)
{
	const struct {
		const char *name;
		const string_list *values;
	} lists[] = {
		{ "--only", &options->only },
		{ "--skip", &options->skip },
		{ "--attach", &options->targets },
	};

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		vec_for_each(value, lists[i].values)
			if (check_value(scripts, count, lists[i].name, *value, err))
				return -1;
	return 0;
}

static bool is_selected(const struct probe *probe)
{
	const struct probe_options *options = probe->options;
	const char *name = probe_name(probe);

	if (last_naming(&options->skip, name))
		return false;
	if (options->only.count && !is_internal(name))
		return last_naming(&options->only, name);
	/* SEC("?...") is libbpf's way to leave a program out until it is asked for. */
	return bpf_program__autoload(probe->program) || last_naming(&options->targets, name);
}

static int apply_options(struct probe *probe, struct error *err)
{
	const char *aimed = last_naming(&probe->options->targets, probe_name(probe));

	vec_for_each(only, &probe->options->only)
		probe->requested |= !strcmp(*only, probe_name(probe));
	if (section_parse(probe, err))
		return -1;
	if (!aimed)
		return 0;
	probe->requested |= strcspn(aimed, "*?[=") == strcspn(aimed, "=");
	return section_retarget(probe, strchr(aimed, '=') + 1, err);
}

/* A tracepoint's name without its system, as raw tracepoints have it. */
static const char *hook_name(const struct probe *probe)
{
	const char *slash = strchr(probe->target, '/');

	return slash ? slash + 1 : probe->target;
}

static bool are_alternatives(const struct probe *a, const struct probe *b)
{
	const struct probe_family *first = a->kind->family, *second = b->kind->family;

	return first != second && first->hook != HOOK_OTHER && first->hook == second->hook &&
	       a->kind->flags == b->kind->flags && a->target && b->target &&
	       !strcmp(hook_name(a), hook_name(b));
}

static const struct probe *chosen_alternative(const struct probe *probe)
{
	vec_for_each(other, &probe->script->probes->all)
		if (other->chosen && are_alternatives(probe, other))
			return other;
	return NULL;
}

static u32 cost_of(const struct probe *probe)
{
	if (probe->requested)
		return 0;
	if (probe->options->mechanism == MECHANISM_KPROBE && probe->kind->family == &kprobe_family)
		return 1;
	return 2 + probe->kind->family->cost;
}

static int compare_cost(const void *a, const void *b)
{
	const struct probe *first = *(struct probe *const *)a, *second = *(struct probe *const *)b;

	return COMPARE(cost_of(first), cost_of(second)) ?: COMPARE(first, second);
}

static bool has_tail_calls(const struct script *script)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, script->object)
		if (bpf_map__type(map) == BPF_MAP_TYPE_PROG_ARRAY)
			return true;
	return false;
}

static int choose_unaimed(struct probe *probe, struct omissions *omitted, struct error *err)
{
	if (has_tail_calls(probe->script) && probe->kind->family->type != BPF_PROG_TYPE_TRACING) {
		probe->chosen = probe->unattached = true;
		return 0;
	}
	if (probe_is_optional(probe)) {
		out_printf(&omitted->unaimed, "%s%s", omitted->unaimed.size ? ", " : "",
			   probe_name(probe));
		return 0;
	}
	fail(err, "section \"%s\" has no target", probe->kind->name);
	return error_hint(err, "give it one, as in --attach %s=%s", probe_name(probe),
			  probe->kind->family->example);
}

static int choose(struct probe *probe, struct omissions *omitted, struct error *err)
{
	const struct probe *other = probe_is_optional(probe) ? chosen_alternative(probe) : NULL;

	if (other)
		return 0;
	if (!probe->target && !probe_is(probe, PROBE_UNAIMED))
		return choose_unaimed(probe, omitted, err);
	if (probe->unattached || !probe->kind->family->prepare(probe, err)) {
		probe->chosen = true;
		return 0;
	}
	if (!probe_may_lack(probe, err))
		return -1;
	probe->lack = xstrdup(err->message);
	if (!omitted->absent_count++) {
		omitted->first = *err;
		probe_blame(probe, &omitted->first);
	}
	return 0;
}

static void describe_omission(const struct probe *probe, struct omissions *omitted)
{
	const struct probe *other = chosen_alternative(probe);

	if (other)
		lines_printf(&omitted->alternatives, "\n  %s (%s/%s), not %s (%s)",
			     probe_name(other), other->kind->name, other->target, probe_name(probe),
			     probe->kind->name);
	else if (probe->lack)
		lines_printf(&omitted->absent, "\n  %s: " AS_LINES, probe_name(probe), probe->lack);
}

static int refuse_empty(const struct script *script, struct omissions *omitted, struct error *err)
{
	if (omitted->absent_count) {
		*err = omitted->first;
		if (omitted->absent_count > 1) {
			AUTO(out_free) struct out text = {};

			lines_printf(&text, "%s: none of its programs can attach:" AS_LINES,
				     script->name, out_text(&omitted->absent));
			snprintf(err->message, sizeof(err->message), "%s", out_text(&text));
		}
		return error_hint(err, "--attach PROGRAM=TARGET gives a program another target");
	}
	if (omitted->unaimed.size) {
		fail(err, "%s: no program has a target: %s", script->name,
		     out_text(&omitted->unaimed));
		return error_hint(err, "give them one with --attach PROGRAM=TARGET");
	}
	if (script->probes->all.count) {
		fail(err, "%s: none of its programs is selected", script->name);
		return error_hint(err, "name those to run with --only");
	}
	fail(err, "%s: it has no program", script->name);
	return error_hint(
		err, "a program is a function with a section, such as SEC(\"kprobe/vfs_read\")");
}

static int report(const struct script *script, struct omissions *omitted, struct error *err)
{
	bool any = false;

	vec_for_each(probe, &script->probes->all)
		any |= probe->chosen && !probe->unattached && !is_internal(probe_name(probe));
	if (!any)
		return refuse_empty(script, omitted, err);
	if (omitted->alternatives.size)
		notice("%s: of two programs for one hook, using:" AS_LINES, script->name,
		       out_text(&omitted->alternatives));
	if (omitted->absent.size)
		notice("%s: skipping what cannot attach here:" AS_LINES, script->name,
		       out_text(&omitted->absent));
	if (omitted->unaimed.size)
		notice("%s: skipping what has no target (see --attach): %s", script->name,
		       out_text(&omitted->unaimed));
	return 0;
}

static void omissions_free(struct omissions *omitted)
{
	out_free(&omitted->absent);
	out_free(&omitted->unaimed);
	out_free(&omitted->alternatives);
}

int probes_choose(struct script *script, struct error *err)
{
	AUTO(omissions_free) struct omissions omitted = { 0 };
	AUTO_FREE struct probe **selected = xcalloc(script->probes->all.count + 1, sizeof(void *));
	size_t count = 0;

	vec_for_each(probe, &script->probes->all) {
		if (!is_selected(probe))
			continue;
		if (apply_options(probe, err))
			return probe_blame(probe, err);
		selected[count++] = probe;
	}
	qsort(selected, count, sizeof(void *), compare_cost);
	for (size_t i = 0; i < count; i++)
		if (choose(selected[i], &omitted, err))
			return probe_blame(selected[i], err);
	for (size_t i = 0; i < count; i++)
		if (!selected[i]->chosen)
			describe_omission(selected[i], &omitted);
	return report(script, &omitted, err);
}
