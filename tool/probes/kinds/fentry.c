/* Programs that the verifier ties to one typed hook: fentry, fexit and tp_btf. */
#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/guard.h"
#include "kernel/btf.h"
#include "kernel/features.h"
#include "probes/kinds/function.h"
#include "probes/kinds/kernel_functions.h"
#include "probes/links.h"
#include "probes/kinds/tracepoint.h"

static enum bpf_attach_type attach_type(const struct probe *probe)
{
	if (probe->kind->family == &btf_tracepoint_family)
		return BPF_TRACE_RAW_TP;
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

static int load_code(const struct probe *probe, struct bpf_prog_load_opts *options)
{
	/* The verifier has already accepted the original under the script's own licence. */
	return bpf_prog_load(BPF_PROG_TYPE_TRACING, probe_name(probe), "GPL",
			     bpf_program__insns(probe->program),
			     bpf_program__insn_cnt(probe->program), options);
}

/* Where each function starts. Returns whether any is a callback, as of bpf_loop(). */
static bool find_functions(const struct bpf_program *program, u32_list *starts)
{
	const struct bpf_insn *code = bpf_program__insns(program);
	bool has_callback = false;

	vec_push(starts, 0);
	for (u32 i = 0; i < bpf_program__insn_cnt(program); i++) {
		const bool is_callback = code[i].code == (BPF_LD | BPF_IMM | BPF_DW) &&
					 code[i].src_reg == BPF_PSEUDO_FUNC;

		if (is_callback ||
		    (code[i].code == (BPF_JMP | BPF_CALL) && code[i].src_reg == BPF_PSEUDO_CALL))
			vec_push(starts, i + 1 + code[i].imm);
		has_callback |= is_callback;
	}
	sort_unique(starts);
	return has_callback;
}

/*
 * The verifier takes a callback only if BTF says that it is static. libbpf does not hand out the
 * program's own function records, so all get one made-up type.
 */
static int load_with_callbacks(const struct probe *probe, const u32_list *starts,
			       struct bpf_prog_load_opts *options)
{
	struct btf *btf = btf__new_empty();
	const int result = btf__add_int(btf, "long", sizeof(long), BTF_INT_SIGNED);
	const int type = btf__add_func(btf, probe_name(probe), BTF_FUNC_STATIC,
				       btf__add_func_proto(btf, result));
	VEC(struct bpf_func_info) functions = {};
	int program = -1;

	vec_for_each(start, starts)
		vec_push(&functions, (struct bpf_func_info){ *start, type });
	if (!btf__load_into_kernel(btf)) {
		options->prog_btf_fd = btf__fd(btf);
		options->func_info = functions.items;
		options->func_info_cnt = functions.count;
		options->func_info_rec_size = sizeof(*functions.items);
		program = load_code(probe, options);
	}
	vec_free(&functions);
	btf__free(btf);
	return program;
}

/*
 * Such a program is tied to one hook, so each further site needs the relocated code loaded again.
 */
static int load_copy(const struct probe *probe, u32 hook_id)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type(probe),
		    .attach_btf_id = hook_id);
	u32_list starts = {};
	const int program = find_functions(probe->program, &starts) ?
				    load_with_callbacks(probe, &starts, &options) :
				    load_code(probe, &options);

	vec_free(&starts);
	return program;
}

static int link_program(struct probe *probe, int program)
{
	return program < 0 ? -1 : probe_link_fd(probe, bpf_raw_tracepoint_open(NULL, program));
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
	size_t refused = !!link_program(probe, bpf_program__fd(probe->program));

	for (size_t i = 1; i < probe->sites.count; i++) {
		const int copy = load_copy(probe, probe->sites.items[i].where);

		if (!link_program(probe, copy)) {
			vec_last(&probe->links)->copy = copy;
			continue;
		}
		refused++;
		if (copy >= 0)
			close(copy);
	}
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
