/* One program and where it attaches: what all kinds of probe share. */
#pragma once

#include <bpf/libbpf.h>

#include "base/containers/intern.h"
#include "base/text/text.h"
#include "kernel/names.h"
#include "probes/requests.h"
#include "script/script.h"

/* The most sites that one wildcard may match: with a multi-link, and without. */
#define MAX_SITES_AT_ONCE 100000
#define MAX_SITES_SINGLY 1000

/* Bits of probe_kind.flags. */
#define PROBE_RETURN 0x1
#define PROBE_SYSCALL 0x2 /* the target is a system call's name */
#define PROBE_FILTERS 0x4 /* a result of 0 drops the hit, as in perf's old sections */
#define PROBE_UNAIMED 0x8 /* it needs no target */
#define PROBE_BEGIN 0x10
#define PROBE_END 0x20

struct probe;

/* Programs of two families that reach the same hook are alternatives: only one needs to run. */
enum probe_hook {
	HOOK_OTHER,
	HOOK_FUNCTION,
	HOOK_TRACEPOINT,
};

struct probe_family {
	enum bpf_prog_type type;
	enum probe_hook hook;
	u8 cost;	     /* of two alternatives, the cheaper is tried first */
	const char *example; /* of a target */

	/*
	 * Finds the sites, before the program is loaded. err->code is ENOENT if the kernel lacks
	 * this target, and EOPNOTSUPP if it lacks the whole family.
	 */
	int (*prepare)(struct probe *probe, struct error *err);

	/* Returns the number of sites attached to. NULL where the program is not run by a probe. */
	int (*attach)(struct probe *probe, struct error *err);

	/* Frees what only this family knows of. May be NULL. */
	void (*release)(struct probe *probe);
};

struct probe_kind {
	const char *name; /* the section's, up to the first slash */
	const struct probe_family *family;
	u32 flags;
};

/* What keeps a program attached. Each part may be absent. */
struct probe_link {
	int fd;
	int copy;		  /* a copy of the program, if each site needs its own */
	int event;		  /* the perf event that the link attaches to */
	struct bpf_link *managed; /* a link that libbpf made */
	char *definition;	  /* the kprobe's name in tracefs */
};

struct probe {
	struct script *script;
	struct bpf_program *program;
	const struct probe_options *options;
	const struct script_host *host;

	const struct probe_kind *kind;
	char *target;	 /* or NULL */
	bool requested;	 /* an option names the program */
	bool unattached; /* loaded only as the target of tail calls */
	bool chosen;
	bool takes_any_mechanism; /* it was an entry/ or return/ in the kernel */
	bool is_guarded;	  /* its prologue returns outside the target */
	char *lack;		  /* why it was skipped, if its hook is absent */

	site_list sites;
	size_t refused; /* how many of the sites the kernel refused */
	VEC(struct probe_link) links;
	bool multi;		 /* one link serves all the sites */
	int binary;		 /* the file of a uprobe, or -1 */
	int iterator;		 /* the file whose reading runs an iterator, until its end; or -1 */
	bool has_unshown_text;	 /* that file has had some */
	struct call_plan *calls; /* of a uprobe */
	struct usdt_sites *usdt;
	struct argument_plan *arguments;
	bool is_pattern; /* of a uprobe: its target is a wildcard, and not a name with a * in it */
	struct syscall_filter *syscalls;
	struct site_numbers *numbers; /* if the program calls probe() */
	u64 period_ns, due;
};

struct probes {
	VEC(struct probe) all;
	sampler_list samplers;
	counter_list counters;
	int firings;	     /* the map in which the prologues note where they ran */
	struct intern names; /* the number that probe() gives is an index here, plus one */
};

extern const struct probe_family kprobe_family, fentry_family, function_family, tracepoint_family,
	raw_tracepoint_family, btf_tracepoint_family, uprobe_family, usdt_family, sampler_family,
	own_call_family, iterator_family, lsm_family, libbpf_family;

static inline const char *probe_name(const struct probe *probe)
{
	return bpf_program__name(probe->program);
}

static inline bool probe_is(const struct probe *probe, u32 flag)
{
	return probe->kind->flags & flag;
}

/* Programs that our own header adds. Options such as --only never select them. */
static inline bool is_internal(const char *program)
{
	return name_is_ours(program);
}

/* Prefixes the error with the script and program, and explains a denial. Returns -1. */
int probe_blame(const struct probe *probe, struct error *err);

/* Plain libbpf scripts often have programs for several kernels, and expect some to be skipped. */
static inline bool probe_is_optional(const struct probe *probe)
{
	return !probe->script->uses_header && !probe->requested;
}

/* Whether the error says that this kernel lacks the hook, and the script can do without it. */
bool probe_may_lack(const struct probe *probe, const struct error *why);

/* Refuses a wildcard that matches more sites than can be attached. */
int probe_check_site_count(const struct probe *probe, struct error *err);

/* Gives notice of the sites of a wildcard that the kernel refused. */
void probe_note_refusals(struct probe *probe, size_t refused);

struct perf_event_attr;

/* Opens a perf event to attach a program to, for one process or for -1. Sets errno. */
int probe_event_open(struct perf_event_attr *attr, int pid);
