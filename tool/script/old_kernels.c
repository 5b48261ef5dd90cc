#include "script/old_kernels.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "kernel/features.h"

static bool allocates_on_demand(const struct bpf_map *map)
{
	const enum bpf_map_type type = map ? bpf_map__type(map) : BPF_MAP_TYPE_UNSPEC;

	return (type == BPF_MAP_TYPE_HASH || type == BPF_MAP_TYPE_PERCPU_HASH ||
		type == BPF_MAP_TYPE_HASH_OF_MAPS) &&
	       bpf_map__map_flags(map) & BPF_F_NO_PREALLOC;
}

static bool has_on_demand_map(const struct bpf_object *object)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object)
		if (allocates_on_demand(map) || allocates_on_demand(bpf_map__inner_map(map)))
			return true;
	return false;
}

/* The types whose maps an old verifier wants preallocated. fentry and tp_btf are not among them. */
static bool must_preallocate(enum bpf_prog_type type)
{
	return type == BPF_PROG_TYPE_KPROBE || type == BPF_PROG_TYPE_TRACEPOINT ||
	       type == BPF_PROG_TYPE_PERF_EVENT || type == BPF_PROG_TYPE_RAW_TRACEPOINT ||
	       type == BPF_PROG_TYPE_RAW_TRACEPOINT_WRITABLE;
}

static bool has_target_filter(const struct bpf_program *program)
{
	const struct bpf_insn *code = bpf_program__insns(program);

	for (size_t i = 0; i < bpf_program__insn_cnt(program); i++)
		if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg &&
		    code[i].imm == BPF_FUNC_get_current_ancestor_cgroup_id)
			return true;
	return false;
}

int old_kernel_check(const struct bpf_object *object, const char *name, struct error *err)
{
	const bool on_demand = has_on_demand_map(object);
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		if (!bpf_program__autoload(program))
			continue;
		if ((on_demand && must_preallocate(bpf_program__type(program)) &&
		     kernel_require_basic(FEATURE_BASELINE, err)) ||
		    (has_target_filter(program) &&
		     kernel_require_basic(FEATURE_TARGET_FILTER, err)))
			return error_prefix(err, "%s", name);
	}
	return 0;
}

int old_kernel_explain(const char *name, bool has_our_code, struct error *err)
{
	struct error too_old;

	if (!kernel_require_basic(FEATURE_BASELINE, &too_old) || too_old.code != EOPNOTSUPP)
		return -1;
	if (!has_our_code)
		return error_hint(err,
				  "it may need a newer kernel: this one is older than Linux 6.1");
	*err = too_old;
	error_hint(err, "-v shows why the kernel refused the program");
	return error_prefix(err, "%s", name);
}
