/* One program and its hook: what the section table and the families of probes share. */
#pragma once

#include <bpf/libbpf.h>

#include "base/text/text.h"
#include "kernel/names.h"
#include "probes/probes.h"
#include "records/stream/loss.h"

/* The most that one wildcard may match: in a single link, and with a link for each. */
#define MAX_SITES_AT_ONCE 100000
#define MAX_SITES_SINGLY 1000

/* Bits of probe_kind.flags. */
#define PROBE_RETURN 0x1
#define PROBE_SYSCALL 0x2 /* the target is a system call's name */
#define PROBE_FILTERS 0x4 /* the program's result filters perf's events */
#define PROBE_UNAIMED 0x8 /* it needs no target */
#define PROBE_BEGIN 0x10
#define PROBE_END 0x20

struct probe;

/* Programs on one hook are alternatives. */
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

	/* Before loading. err->code is ENOENT for a hook, EOPNOTSUPP for a family, that is absent.
	 */
	int (*prepare)(struct probe *probe, struct error *err);

	/* Returns the number of places attached to. NULL if someone else runs the program. */
	int (*attach)(struct probe *probe, struct error *err);
};

struct probe_kind {
	const char *name; /* the section's, up to the first slash */
	const struct probe_family *family;
	u32 flags;
};

/* What keeps a program attached. Each part may be absent. */
struct probe_link {
	int fd;
	int copy;		  /* the program, where each site needs its own */
	int event;		  /* the perf event that the link hangs on */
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
	bool unattached; /* loaded for a tail call to reach */
	bool chosen;
	char *lack; /* why it was skipped, if its hook is absent */

	site_list sites;
	size_t refused; /* of the sites */
	VEC(struct probe_link) links;
	bool multi; /* one link serves all the sites */
	int binary; /* the file of a uprobe, or -1 */
	u64 period_ns, due;
};

struct probes {
	VEC(struct probe) all;
	sampler_list samplers;
	counter_list counters;
};

extern const struct probe_family kprobe_family, fentry_family, function_family, tracepoint_family,
	raw_tracepoint_family, btf_tracepoint_family, uprobe_family, usdt_family, sampler_family,
	own_call_family, libbpf_family;

static inline const char *probe_name(const struct probe *probe)
{
	return bpf_program__name(probe->program);
}

static inline bool probe_is(const struct probe *probe, u32 flag)
{
	return probe->kind->flags & flag;
}

/* The header's own programs are no option's business. */
static inline bool is_internal(const char *program)
{
	return starts_with(program, "btl_");
}

/* sections.c */

/* Sets the kind and the target from the program's section. */
int section_parse(struct probe *probe, struct error *err);

/* Replaces the target; with a whole section name, the kind as well. */
int section_retarget(struct probe *probe, const char *target, struct error *err);

/* Turns the probe into one of another kind, and prepares that. */
int probe_become(struct probe *probe, const char *kind, const char *target, struct error *err);

/* probe_choice.c */

/* Applies the options, prepares the programs that are to run, and sets `chosen` in them. */
int probes_choose(struct script *script, struct error *err);

/* Says whose error it is, and how to get the privileges if those were lacking. Returns -1. */
int probe_blame(const struct probe *probe, struct error *err);

/* Whether the error is that this kernel lacks the hook, and the script can do without. */
bool probe_may_lack(const struct probe *probe, const struct error *why);

/* probe_links.c */

struct perf_event_attr;

/* Refuses a wildcard that matches more than can be attached. */
int probe_check_site_count(const struct probe *probe, struct error *err);

/* Tells of the sites of a wildcard that had to be left out. */
void probe_note_refusals(struct probe *probe, size_t refused);

/* Opens an event to hang a program on, for one process or for -1. Sets errno. */
int probe_event_open(struct perf_event_attr *attr, int pid);
struct probe_link *probe_add_event(struct probe *probe, int event);

/* These return -1 and leave errno as the failed attempt set it. */
int probe_link_event(const struct probe *probe, struct probe_link *link);
int probe_link_fd(struct probe *probe, int fd);
int probe_link_managed(struct probe *probe, struct bpf_link *link);

void probe_links_close(struct script *const *scripts, size_t count);

/* probe_misses.c */
void probe_report_loss(struct order *order, u64 time, enum loss_cause cause, u64 count,
		       const char *subject, const char *remedy);

/* attach_function.c */

/* Tells ON_ENTRY() and ON_RETURN() what their context is. */
void function_set_form(const struct probe *probe);

/* Adds what to use instead, after a trial of kprobes or fentry has failed. Returns -1. */
int function_suggest_other_probes(const struct probe *probe, struct error *err);

/* attach_kprobe.c */

/* Makes sites of the functions that match, but for those that running a probe calls. */
void function_select_safely(struct probe *probe, const site_list *all, const char *pattern);
int function_unknown(const char *name, const site_list *known, struct error *err);
int function_is_closed(const char *name, struct error *err);

/* attach_tracepoint.c */

/* Makes the program's result harmless to perf's other users. */
void tracepoint_pass_all_hits(const struct probe *probe);
int raw_tracepoint_unknown(const char *name, struct error *err);

/* attach_sampler.c */
void counters_find(struct script *script, const struct script_host *host);
void counters_report_failures(const struct script *script, struct order *order, u64 time);
