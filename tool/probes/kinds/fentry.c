/* Programs that the verifier ties to one typed hook: fentry, fexit, tp_btf and lsm. */
#include <bpf/bpf.h>

#include "base/guard.h"
#include "kernel/btf.h"
#include "kernel/features.h"
#include "probes/kinds/function.h"
#include "probes/kinds/kernel_functions.h"
#include "probes/links.h"
#include "probes/kinds/tracepoint.h"
#include "probes/sites/copies.h"

static enum bpf_attach_type attach_type(const struct probe *probe)
{
	if (probe->kind->family == &btf_tracepoint_family)
		return BPF_TRACE_RAW_TP;
	if (probe->kind->family == &lsm_family)
		return BPF_LSM_MAC;
	return probe_is(probe, PROBE_RETURN) ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
}

/* libbpf looks in the modules' types too. */
static int aim_at(const struct probe *probe, const char *name)
{
	bpf_program__set_expected_attach_type(probe->program, attach_type(probe));
	return bpf_program__set_attach_target(probe->program, 0, name);
}

static int prepare_matches(struct probe *probe, struct error *err)
{
	if (probe_check_site_count(probe, err))
		return -1;
	if (aim_at(probe, probe->sites.items[0].name))
		return fail_errno(err, "cannot aim at %s", probe->sites.items[0].name);
	return 0;
}

static int refuse_untyped(const struct probe *probe, struct error *err)
{
	AUTO(sites_free) site_list untyped = { 0 };

	sites_select(&untyped, kernel_text_symbols(), probe->target);
	if (!untyped.count)
		return function_unknown(probe->target, kernel_text_symbols(), err);
	fail(err, "the kernel's BTF does not describe %s, as fentry needs", probe->target);
	err->code = ENOENT;
	return error_hint(err, "a kprobe needs no types");
}

static int prepare_fentry(struct probe *probe, struct error *err)
{
	AUTO(sites_free) site_list matches = { 0 };

	if (function_require_family(probe, err))
		return -1;
	if (!is_wildcard(probe->target))
		return aim_at(probe, probe->target) ? refuse_untyped(probe, err) : 0;
	function_select_safely(probe, kernel_typed_functions(), probe->target);
	if (probe_check_site_count(probe, err))
		return -1;
	matches = probe->sites;
	probe->sites = (site_list){ 0 };
	vec_for_each(site, &matches)
		if (kernel_allows_fentry_on(site->where, probe_is(probe, PROBE_RETURN)))
			sites_add(&probe->sites, site->name, site->where);
	if (!probe->sites.count)
		return function_unknown(probe->target, &probe->sites, err);
	return prepare_matches(probe, err);
}

static int prepare_btf_tracepoint(struct probe *probe, struct error *err)
{
	AUTO(sites_free) site_list matches = { 0 };

	if (!is_wildcard(probe->target) && !aim_at(probe, probe->target))
		return 0;
	if (!kernel_btf(err)) {
		fail(err, "this kernel has no BTF, which tp_btf needs");
		err->code = EOPNOTSUPP;
		return error_hint(err, "raw_tp needs no types");
	}
	sites_select(&matches, kernel_raw_tracepoints(), probe->target);
	vec_for_each(site, &matches)
		if (site->where)
			sites_add(&probe->sites, site->name, site->where);
	if (!probe->sites.count)
		return raw_tracepoint_unknown(probe->target, err);
	return prepare_matches(probe, err);
}

static int prepare_lsm(struct probe *probe, struct error *err)
{
	if (!aim_at(probe, probe->target))
		return 0;
	fail(err, "the kernel has no security hook %s for BPF", probe->target);
	err->code = ENOENT;
	return -1;
}

/* BTF also lists functions that ftrace cannot patch. Attaching to one fails with EBUSY. */
static int refuse_hook(const struct probe *probe, struct error *err)
{
	if (errno == EBUSY)
		return function_is_closed(probe->target, err);
	return fail_errno(err, "cannot attach to %s", probe->target);
}

static int attach_typed(struct probe *probe, struct error *err)
{
	size_t refused = !!probe_link_raw(probe, NULL, bpf_program__fd(probe->program));

	for (size_t i = 1; i < probe->sites.count; i++)
		refused += !!probe_link_raw(probe, NULL,
					    site_copy_load(probe, &probe->sites.items[i]));
	if (!probe->links.count)
		return refuse_hook(probe, err);
	probe_note_refusals(probe, refused);
	return (int)probe->links.count;
}

const struct probe_family fentry_family = {
	.type = BPF_PROG_TYPE_TRACING,
	.hook = HOOK_FUNCTION,
	.example = "vfs_read",
	.prepare = prepare_fentry,
	.attach = attach_typed,
};

const struct probe_family btf_tracepoint_family = {
	.type = BPF_PROG_TYPE_TRACING,
	.hook = HOOK_TRACEPOINT,
	.example = "sched_switch",
	.prepare = prepare_btf_tracepoint,
	.attach = attach_typed,
};

const struct probe_family lsm_family = {
	.type = BPF_PROG_TYPE_LSM,
	.example = "file_open",
	.prepare = prepare_lsm,
	.attach = attach_typed,
};
