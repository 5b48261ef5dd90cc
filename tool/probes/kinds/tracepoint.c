#include "probes/kinds/tracepoint.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/tracefs.h"
#include "probes/guard/syscall_filter.h"
#include "probes/kinds/context_reads.h"
#include "probes/kinds/function.h"
#include "probes/links.h"
#include "probes/sites/copies.h"
#include "probes/sites/numbers.h"
#include "script/compile/tracepoint_types.h"

static int unknown_tracepoint(const char *name, const site_list *known, struct error *err)
{
	if (is_wildcard(name))
		fail(err, "no tracepoint matches %s", name);
	else
		fail(err, "the kernel has no tracepoint %s", name);
	return sites_suggest(known, name, err);
}

static int find_id(struct probe_site *site, struct error *err)
{
	AUTO_FREE char *system = xstrndup(site->name, strcspn(site->name, "/"));

	return tracefs_event_id(system, site->name + strlen(system) + 1, &site->where, err);
}

/* A C name cannot hold the dash of a system such as xhci-hcd, so TRACEPOINT() has _ for it. */
static int search_all(const char *name, site_list *found, struct error *err)
{
	const site_list *all = kernel_tracepoints(err);
	AUTO_FREE char *pattern = NULL;

	if (!all)
		return -1;
	pattern = xasprintf("%s%s", strchr(name, '/') ? "" : "*/", name);
	sites_select(found, all, pattern);
	if (!found->count && !is_wildcard(pattern))
		vec_for_each(site, all)
			if (tracepoint_names_agree(site->name, pattern))
				sites_add(found, site->name, 0);
	return found->count ? 0 : unknown_tracepoint(name, all, err);
}

static int add_matches(struct probe *probe, char *name, struct error *err)
{
	AUTO(sites_free) site_list found = {};
	struct probe_site exact = { .name = name };

	if (!is_wildcard(name) && strchr(name, '/') && !find_id(&exact, err)) {
		sites_add(&probe->sites, name, exact.where);
		return 0;
	}
	kernel_tracepoints_select(&found, name);
	if (!found.count && search_all(name, &found, err))
		return -1;
	vec_for_each(site, &found)
		sites_add(&probe->sites, site->name, 0);
	return 0;
}

/* Only syscall: takes a list. */
static int find_matches(struct probe *probe, struct error *err)
{
	AUTO_FREE char *names = xstrdup(probe->target);

	for (char *rest = names; rest;)
		if (add_matches(probe, strsep(&rest, probe->takes_any_mechanism ? "," : ""), err))
			return -1;
	if (probe_check_site_count(probe, err))
		return -1;
	vec_for_each(site, &probe->sites)
		if (!site->where && find_id(site, err))
			return -1;
	if (strchr(probe->target, ','))
		sites_drop_aliases(&probe->sites);
	return 0;
}

static int prepare_tracepoint(struct probe *probe, struct error *err)
{
	char *colon = strchr(probe->target, ':');

	if (colon)
		*colon = '/';
	if (find_matches(probe, err))
		return -1;
	syscall_filter_plan(probe);
	return 0;
}

/*
 * Each exit becomes a jump to an appended `return 1`. No instruction moves, so relocations and line
 * information stay valid. Callees keep their own exits, since libbpf appends them later.
 */
void tracepoint_pass_all_hits(const struct probe *probe)
{
	const size_t count = bpf_program__insn_cnt(probe->program);
	AUTO_FREE struct bpf_insn *code = xcalloc(count + 2, sizeof(*code));
	const struct bpf_insn leave = { .code = BPF_JMP | BPF_EXIT };
	bool reached = false, too_far = false;

	memcpy(code, bpf_program__insns(probe->program), count * sizeof(*code));
	for (size_t i = 0; i < count; i++) {
		if (code[i].code != leave.code)
			continue;
		code[i] =
			(struct bpf_insn){ .code = BPF_JMP | BPF_JA, .off = (s16)(count - i - 1) };
		too_far |= count - i - 1 > INT16_MAX;
		reached = true;
	}
	code[count] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 };
	code[count + 1] = leave;
	if (reached && (too_far || bpf_program__set_insns(probe->program, code, count + 2)))
		notice("%s: program %s must return 1, or it hides its tracepoint from perf",
		       probe->script->name, probe_name(probe));
}

static bool reads_field(const struct context_reads *reads, const struct compiled_field *field)
{
	return field->offset < CONTEXT_SIZE &&
	       memchr(reads->is_read + field->offset, true,
		      MIN(field->size, CONTEXT_SIZE - field->offset));
}

/* The first field that has moved and that the program may read, or NULL. */
static const char *moved_field_read(const struct bpf_program *program,
				    const compiled_field_list *fields)
{
	struct context_reads reads = {};
	bool any_moved = false;

	vec_for_each(field, fields) {
		any_moved |= field->has_moved;
		if (field->is_locator && field->offset < CONTEXT_SIZE)
			reads.is_locator[field->offset] = true;
	}
	if (!any_moved)
		return NULL;
	context_reads_find(bpf_program__insns(program), bpf_program__insn_cnt(program), &reads);
	vec_for_each(field, fields)
		if (field->has_moved && reads_field(&reads, field))
			return field->name;
	return NULL;
}

/* This waits until the program is loaded, since only then does its code include its callees. */
static int check_fields(const struct probe *probe, const char *tracepoint, struct error *err)
{
	compiled_field_list fields = {};
	const char *moved;

	/* ON_ENTRY() and ON_RETURN() read a system call's arguments by position, which is fixed. */
	if (starts_with(tracepoint, "syscalls/") && function_has_form(probe))
		return 0;
	if (tracepoint_types_compare(bpf_object__btf(probe->script->object), probe->program,
				     tracepoint, &fields, err))
		return -1;
	moved = moved_field_read(probe->program, &fields);
	vec_free(&fields);
	if (!moved)
		return 0;
	fail(err, "it reads the field %s, which this kernel's %s lacks or has elsewhere", moved,
	     tracepoint);
	if (probe->sites.count > 1)
		return error_hint(err, "narrow the pattern, or give that tracepoint its own probe");
	return error_hint(err, "build the script again on this kernel, and for this tracepoint");
}

static int refuse_tracepoint(const char *name, bool opened, struct error *err)
{
	if (opened && errno == EACCES) {
		fail(err, "it reads beyond the fields of %s", name);
		return error_hint(err, "`bpftrace-lite list -v tracepoint/%s` shows them", name);
	}
	if (opened && errno == E2BIG)
		return fail(err, "%s already has the 64 programs that the kernel allows", name);
	return fail_errno(err, "cannot attach to %s", name);
}

/* Sets *opened to whether the event was. */
static int link_tracepoint(struct probe *probe, u64 id, u64 cookie, bool *opened)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = id };
	const int event = probe_event_open(&attr, -1);

	*opened = event >= 0;
	return *opened ? probe_link_event(probe, probe_add_event(probe, event), cookie) : -1;
}

static int attach_to_all_syscalls(struct probe *probe, struct error *err)
{
	struct probe_site all = { .name = (char *)syscall_filter_tracepoint(probe) };
	bool opened;

	if (find_id(&all, err))
		return -1;
	if (link_tracepoint(probe, all.where, 0, &opened))
		return refuse_tracepoint(all.name, opened, err);
	return 0;
}

static int attach_tracepoint(struct probe *probe, struct error *err)
{
	const bool is_filtered = probe->syscalls && code_prefix_size(probe->program);
	size_t refused = 0;
	bool opened;

	vec_for_each(site, &probe->sites)
		if (check_fields(probe, site->name, err))
			return -1;
	if (is_filtered && attach_to_all_syscalls(probe, err))
		return -1;
	vec_for_each(site, &probe->sites) {
		if ((is_filtered && syscall_filter_number(probe, site) >= 0) ||
		    !link_tracepoint(probe, site->where, site->number ?: is_filtered, &opened))
			continue;
		if (++refused == probe->sites.count || errno == EMFILE)
			return refuse_tracepoint(site->name, opened, err);
	}
	probe_note_refusals(probe, refused);
	return (int)(probe->sites.count - refused);
}

int raw_tracepoint_unknown(const char *name, struct error *err)
{
	const char *slash = strchr(name, '/');

	unknown_tracepoint(name, kernel_raw_tracepoints(), err);
	if (slash)
		error_hint(err, "a raw tracepoint is named without its system: %s", slash + 1);
	return -1;
}

static int prepare_raw_tracepoint(struct probe *probe, struct error *err)
{
	/*
	 * Listing the tracepoints is slow. Only a plain script needs the answer before attaching,
	 * to fall back on another program.
	 */
	if (probe->script->uses_header && !is_wildcard(probe->target))
		sites_add(&probe->sites, probe->target, 0);
	else
		sites_select(&probe->sites, kernel_raw_tracepoints(), probe->target);
	if (!probe->sites.count)
		return raw_tracepoint_unknown(probe->target, err);
	return probe_check_site_count(probe, err);
}

static int attach_raw_tracepoint(struct probe *probe, struct error *err)
{
	const bool needs_copies = probe->numbers && probe->numbers->differ;

	vec_for_each(site, &probe->sites) {
		const int program = needs_copies && site != probe->sites.items ?
					    site_copy_load(probe, site) :
					    bpf_program__fd(probe->program);

		if (probe_link_raw(probe, site->name, program) && errno == EMFILE)
			return fail_errno(err, "cannot attach to %s", site->name);
	}
	if (probe->links.count) {
		probe_note_refusals(probe, probe->sites.count - probe->links.count);
		return (int)probe->links.count;
	}
	if (errno == ENOENT)
		return raw_tracepoint_unknown(probe->target, err);
	if (errno != EINVAL)
		return fail_errno(err, "cannot attach to %s", probe->target);
	fail(err, "it reads more arguments than %s has", probe->target);
	return error_hint(err, "`bpftrace-lite list -v raw_tp/%s` shows them", probe->target);
}

const struct probe_family tracepoint_family = {
	.type = BPF_PROG_TYPE_TRACEPOINT,
	.hook = HOOK_TRACEPOINT,
	.cost = 2,
	.example = "sched/sched_switch",
	.prepare = prepare_tracepoint,
	.attach = attach_tracepoint,
	.release = syscall_filter_free,
};

const struct probe_family raw_tracepoint_family = {
	.type = BPF_PROG_TYPE_RAW_TRACEPOINT,
	.hook = HOOK_TRACEPOINT,
	.cost = 1,
	.example = "sched_switch",
	.prepare = prepare_raw_tracepoint,
	.attach = attach_raw_tracepoint,
};
