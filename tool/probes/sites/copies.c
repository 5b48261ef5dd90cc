#include "probes/sites/copies.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/sites/numbers.h"

static int load_code(const struct probe *probe, const struct probe_site *site,
		     struct bpf_prog_load_opts *options)
{
	const size_t count = bpf_program__insn_cnt(probe->program);
	AUTO_FREE struct bpf_insn *code =
		xmemdup(bpf_program__insns(probe->program), count * sizeof(*code));

	site_numbers_fix(code, count, site);
	/* The verifier has already accepted the original under the script's own licence. */
	return bpf_prog_load(probe->kind->family->type, probe_name(probe), "GPL", code, count,
			     options);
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
static int load_with_callbacks(const struct probe *probe, const struct probe_site *site,
			       const u32_list *starts, struct bpf_prog_load_opts *options)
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
		program = load_code(probe, site, options);
	}
	vec_free(&functions);
	btf__free(btf);
	return program;
}

int site_copy_load(const struct probe *probe, const struct probe_site *site)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options);
	u32_list starts = {};
	int program;

	if (probe->kind->family->type == BPF_PROG_TYPE_TRACING) {
		options.expected_attach_type = bpf_program__expected_attach_type(probe->program);
		options.attach_btf_id = site->where;
	}
	program = find_functions(probe->program, &starts) ?
			  load_with_callbacks(probe, site, &starts, &options) :
			  load_code(probe, site, &options);
	vec_free(&starts);
	return program;
}
