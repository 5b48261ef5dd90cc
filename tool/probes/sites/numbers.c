#include "probes/sites/numbers.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/events/uprobe_multi.h"
#include "probes/guard/syscall_filter.h"
#include "probes/sites/names.h"
#include "script/patch/code.h"

/* The threads that may be preempted inside a user return probe at once. */
#define RETURNING_THREADS 4096

static bool is_marked(const struct bpf_insn *insn, s32 mark)
{
	return insn->code == (BPF_LD | BPF_IMM | BPF_DW) && !insn->src_reg && insn[1].imm == mark;
}

static bool calls_probe(const struct bpf_insn *code, size_t count)
{
	for (size_t i = 0; i + 1 < count; i++)
		if (is_marked(&code[i], BTL_PROBE_MARK))
			return true;
	return false;
}

static void fill_marks(struct bpf_insn *code, size_t count, u32 settings, int table)
{
	for (size_t i = 0; i + 1 < count; i++) {
		if (is_marked(&code[i], BTL_PROBE_MARK)) {
			code[i].imm = (s32)settings;
		} else if (table >= 0 && is_marked(&code[i], BTL_PROBE_TABLE_MARK)) {
			code[i].src_reg = BPF_PSEUDO_MAP_FD;
			code[i].imm = table;
			code[i + 1].imm = 0;
		}
	}
}

void site_numbers_fix(struct bpf_insn *code, size_t count, const struct probe_site *site)
{
	fill_marks(code, count, site->number, -1);
}

/* Sites of the same name share a number, also between programs. */
static u32 number_of(const struct probe *probe, const struct probe_site *site)
{
	AUTO_FREE char *name = site_name(probe, site);

	return intern_bytes(&probe->script->probes->names, name, strlen(name))->index + 1;
}

/* For sites whose numbers differ. A raw tracepoint or an fentry gets a copy of the program. */
static enum btl_probe_way way_of(const struct probe *probe)
{
	const struct probe_family *family = probe->kind->family;

	if (family == &tracepoint_family)
		return probe->syscalls ? BTL_PROBE_BY_SYSCALL : BTL_PROBE_BY_COOKIE;
	if (family == &kprobe_family)
		return BTL_PROBE_BY_FUNCTION;
	if (family != &uprobe_family && family != &usdt_family)
		return BTL_PROBE_FIXED;
	return bpf_program__expected_attach_type(probe->program) == ATTACH_UPROBE_MULTI ?
		       BTL_PROBE_BY_UPROBE_LINK :
		       BTL_PROBE_BY_UPROBE;
}

static void number_sites(struct probe *probe, struct bpf_insn *code, size_t count)
{
	struct site_numbers *numbers;
	u32 settings;

	if (!calls_probe(code, count))
		return;
	numbers = probe->numbers = NEW(struct site_numbers);
	numbers->table = -1;
	/* The gate of `latency` needs the table even for a pattern with one match. */
	numbers->differ = probe->options->per_function && probe->calls;
	settings = number_of(probe, probe->sites.count ? probe->sites.items : NULL);
	vec_for_each(site, &probe->sites) {
		site->number = number_of(probe, site);
		numbers->differ |= site->number != settings;
	}
	numbers->way = numbers->differ ? way_of(probe) : BTL_PROBE_FIXED;
	if (numbers->way > BTL_PROBE_BY_COOKIE) {
		numbers->table =
			bpf_map_create(BPF_MAP_TYPE_HASH, BTL_PREFIX "probes", sizeof(u64),
				       sizeof(u32), probe->sites.count + RETURNING_THREADS, NULL);
		numbers->error = numbers->table < 0 ? errno : 0;
	}
	if (!numbers->error)
		settings |= numbers->way << BTL_PROBE_WAY_SHIFT;
	if (probe_is(probe, PROBE_RETURN))
		settings |= BTL_PROBE_AT_RETURN;
	fill_marks(code, count, settings, numbers->table);
}

static void patch(struct code *code, void *probe)
{
	number_sites(probe, code->insns.items, code->insns.count);
}

/* The sections that are left to libbpf have no hook of ours, and need only a constant. */
void site_numbers_request(struct probe *probe)
{
	if (probe->kind->family == &libbpf_family)
		number_sites(probe, (struct bpf_insn *)bpf_program__insns(probe->program),
			     bpf_program__insn_cnt(probe->program));
	else
		code_patch_on_load(probe->script->object, probe->program, patch, probe);
}

int site_numbers_add(const struct probe *probe, u64 key, const struct probe_site *site)
{
	if (!probe->numbers || probe->numbers->table < 0)
		return 0;
	return bpf_map_update_elem(probe->numbers->table, &key, &site->number, BPF_ANY);
}

/* A site may lack its address, and its name may stand for several functions. */
static int add_functions(const struct probe *probe)
{
	AUTO(intern_free) struct intern sites = {};

	vec_for_each(site, &probe->sites)
		intern_bytes(&sites, site->name, strlen(site->name))->value =
			site - probe->sites.items;
	vec_for_each(symbol, kernel_text_symbols()) {
		const struct interned *site =
			intern_find(&sites, symbol->name, strlen(symbol->name));

		if (site && !symbol->where) {
			errno = EPERM;
			return -1;
		}
		if (site &&
		    site_numbers_add(probe, symbol->where, &probe->sites.items[site->value]))
			return -1;
	}
	return 0;
}

static int add_keys(const struct probe *probe)
{
	if (probe->numbers->way == BTL_PROBE_BY_FUNCTION)
		return add_functions(probe);
	vec_for_each(site, &probe->sites) {
		const s64 key = probe->usdt ? (s64)site->where : syscall_filter_number(probe, site);

		if (key >= 0 && site_numbers_add(probe, key, site))
			return -1;
	}
	return 0;
}

/* The sites of a uprobe are added as they are planted, since their breakpoints may have moved. */
int site_numbers_fill(const struct probe *probe, struct error *err)
{
	if (!probe->numbers)
		return 0;
	errno = probe->numbers->error;
	if (!errno && !add_keys(probe))
		return 0;
	fail_errno(err, "cannot tell the matches of %s apart", probe->target);
	if (probe->numbers->way == BTL_PROBE_BY_FUNCTION)
		error_hint(err,
			   "that takes the addresses in /proc/kallsyms: see kernel.kptr_restrict");
	return -1;
}

void site_numbers_free(struct probe *probe)
{
	if (probe->numbers)
		guard_close(&probe->numbers->table);
	free(TAKE(probe->numbers));
}
