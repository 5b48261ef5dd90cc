#include "probes/probes.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/lines.h"
#include "probes/probe.h"
#include "kernel/features.h"
#include "probes/counters.h"
#include "probes/guard/context.h"
#include "probes/guard/prologue.h"
#include "probes/links.h"
#include "probes/misses.h"
#include "probes/kinds/function.h"
#include "probes/kinds/tracepoint.h"
#include "probes/returns/calls.h"
#include "probes/sites/names.h"
#include "probes/sites/numbers.h"
#include "script/patch/code.h"

static int attach_by_section(struct probe *probe, struct error *err)
{
	const char *section = bpf_program__section_name(probe->program);

	if (!probe_link_managed(probe, bpf_program__attach(probe->program)))
		return 1;
	if (errno == EOPNOTSUPP)
		return fail(err, "section \"%s\" names nothing to attach to", section);
	return fail_errno(err, "cannot attach to %s", section);
}

const struct probe_family libbpf_family = {
	.prepare = context_check,
	.attach = attach_by_section,
};

static int apply_choice(struct probe *probe, struct error *err)
{
	enum bpf_prog_type type;

	bpf_program__set_autoload(probe->program, probe->chosen);
	if (!probe->chosen)
		return 0;
	/* An entry/ program that is only the target of tail calls has become nothing else. */
	type = probe->kind->family == &function_family ? BPF_PROG_TYPE_KPROBE :
							 probe->kind->family->type;
	if ((type == BPF_PROG_TYPE_KPROBE || type == BPF_PROG_TYPE_TRACEPOINT) &&
	    kernel_require_basic(FEATURE_PERF_LINKS, err))
		return -1;
	if (type && type != bpf_program__type(probe->program) &&
	    bpf_program__set_type(probe->program, type))
		return fail_errno(err, "cannot set its type");
	if (type == BPF_PROG_TYPE_TRACEPOINT && !probe_is(probe, PROBE_FILTERS))
		tracepoint_pass_all_hits(probe);
	function_set_form(probe);
	if (probe->script->uses_header)
		site_numbers_request(probe);
	return 0;
}

int probes_prepare(struct script *script, const struct probe_options *options,
		   const struct script_host *host, struct error *err)
{
	struct bpf_program *program;

	script->probes = NEW(struct probes);
	script->probes->firings = -1;
	bpf_object__for_each_program(program, script->object) {
		const struct probe probe = {
			.script = script,
			.program = program,
			.options = options,
			.host = host,
			.binary = -1,
			.iterator = -1,
		};

		vec_push(&script->probes->all, probe);
	}
	context_provide(script);
	if (probes_choose(script, err))
		return -1;
	vec_for_each(probe, &script->probes->all)
		if (apply_choice(probe, err))
			return probe_blame(probe, err);
	counters_find(script, host);
	return prologues_add(script, host, err);
}

int probes_name_sites(struct script *script, struct error *err)
{
	vec_for_each(probe, &script->probes->all)
		if (site_numbers_fill(probe, err))
			return probe_blame(probe, err);
	return site_names_publish(script, err);
}

static bool has_family(const struct script *script, const struct probe_family *family)
{
	vec_for_each(probe, &script->probes->all)
		if (probe->chosen && probe->kind->family == family)
			return true;
	return false;
}

bool probes_reach_kernel_functions(const struct script *script)
{
	return has_family(script, &kprobe_family) || has_family(script, &fentry_family);
}

bool probes_reach_user_space(const struct script *script)
{
	return has_family(script, &uprobe_family) || has_family(script, &usdt_family);
}

bool probes_exclude_other_programs(const struct script *script)
{
	vec_for_each(probe, &script->probes->all) {
		const enum bpf_prog_type type = bpf_program__type(probe->program);

		if (probe->chosen && probe->kind->family != &uprobe_family &&
		    probe->kind->family != &usdt_family &&
		    (type == BPF_PROG_TYPE_KPROBE || type == BPF_PROG_TYPE_TRACEPOINT))
			return true;
	}
	return false;
}

const sampler_list *probes_samplers(const struct script *script)
{
	return &script->probes->samplers;
}

const counter_list *probes_counters(const struct script *script)
{
	return &script->probes->counters;
}

int probes_attach(struct script *script, const struct script_host *host, struct error *err)
{
	const struct probe *lacking = NULL;
	struct error lack;
	int total = 0;

	vec_for_each(probe, &script->probes->all) {
		int count;

		if (prologue_check(probe, err))
			return probe_blame(probe, err);
		if (!probe->chosen || probe->unattached || !probe->kind->family->attach)
			continue;
		probe->host = host;
		count = probe->kind->family->attach(probe, err);
		if (count >= 0) {
			total += is_internal(probe_name(probe)) ? 0 : count;
			continue;
		}
		if (probe->kind->family != &fentry_family || !probe_may_lack(probe, err))
			return probe_blame(probe, err);
		notice("%s: skipping %s: " AS_LINES, script->name, probe_name(probe), err->message);
		lacking = probe;
		lack = *err;
	}
	if (total || !lacking)
		return total;
	*err = lack;
	return probe_blame(lacking, err);
}

const struct bpf_program *probes_entry_point(const struct script *script,
					     const struct bpf_program *program)
{
	vec_for_each(probe, &script->probes->all)
		if (probe->program == program && probe->calls)
			return calls_gate(probe) ?: program;
	return program;
}

void probes_report_misses(struct script *script, struct order *order, u64 time, bool checks_calls)
{
	vec_for_each(probe, &script->probes->all)
		if (probe->chosen && probe->links.count)
			probe_report_misses(probe, order, time, checks_calls);
	counters_report_failures(script, order, time);
}

int probes_check_end(const struct script *script, struct error *err)
{
	vec_for_each(probe, &script->probes->all)
		if (probe->calls && calls_check_end(probe, err))
			return -1;
	return 0;
}

static void probes_free(struct probes *probes)
{
	vec_for_each(probe, &probes->all) {
		if (probe->kind && probe->kind->family->release)
			probe->kind->family->release(probe);
		code_patch_cancel(probe->program);
		site_numbers_free(probe);
		free(probe->target);
		free(probe->lack);
		sites_free(&probe->sites);
		vec_free(&probe->links);
		guard_close(&probe->binary);
	}
	vec_free(&probes->all);
	guard_close(&probes->firings);
	intern_free(&probes->names);
	vec_free(&probes->samplers);
	vec_for_each(counter, &probes->counters)
		free((char *)counter->event);
	vec_free(&probes->counters);
	free(probes);
}

void probes_close(struct script *const *scripts, size_t count)
{
	probe_links_close(scripts, count);
	for (size_t i = 0; i < count; i++)
		if (scripts[i]->probes)
			probes_free(TAKE(scripts[i]->probes));
	kernel_names_forget();
}
