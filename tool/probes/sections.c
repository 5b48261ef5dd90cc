#include "probes/sections.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"

static const struct probe_kind kinds[] = {
	{ "kprobe", &kprobe_family, 0 },
	{ "kretprobe", &kprobe_family, PROBE_RETURN },
	{ "kprobe.multi", &kprobe_family, 0 },
	{ "kretprobe.multi", &kprobe_family, PROBE_RETURN },
	{ "ksyscall", &kprobe_family, PROBE_SYSCALL },
	{ "kretsyscall", &kprobe_family, PROBE_SYSCALL | PROBE_RETURN },
	{ "fentry", &fentry_family, 0 },
	{ "fexit", &fentry_family, PROBE_RETURN },
	{ "entry", &function_family, 0 },
	{ "return", &function_family, PROBE_RETURN },
	{ "tracepoint", &tracepoint_family, 0 },
	{ "tp", &tracepoint_family, 0 },
	{ "raw_tracepoint", &raw_tracepoint_family, 0 },
	{ "raw_tp", &raw_tracepoint_family, 0 },
	{ "tp_btf", &btf_tracepoint_family, 0 },
	{ "uprobe", &uprobe_family, 0 },
	{ "uretprobe", &uprobe_family, PROBE_RETURN },
	{ "uprobe.s", &uprobe_family, 0 },
	{ "uretprobe.s", &uprobe_family, PROBE_RETURN },
	{ "uprobe.multi", &uprobe_family, 0 },
	{ "uretprobe.multi", &uprobe_family, PROBE_RETURN },
	{ "usdt", &usdt_family, 0 },
	{ "perf_event", &sampler_family, PROBE_UNAIMED },
	{ "iter", &iterator_family, 0 },
	{ "lsm", &lsm_family, 0 },
	{ "btl.begin", &own_call_family, PROBE_UNAIMED | PROBE_BEGIN },
	{ "btl.end", &own_call_family, PROBE_UNAIMED | PROBE_END },
	{ "btl.every", &own_call_family, 0 },
};

static const struct probe_kind perf_tracepoint = { "tracepoint", &tracepoint_family,
						   PROBE_FILTERS };
static const struct probe_kind left_to_libbpf = { "", &libbpf_family, PROBE_UNAIMED };

/* bpftrace's probe types, and what to write instead. */
static const struct {
	const char *typed, *ours;
} foreign_names[] = {
	{ "begin", "BEGIN(name) { ... }" },
	{ "end", "END(name) { ... }" },
	{ "interval", "EVERY(name, \"1s\") { ... }" },
	{ "profile", "SEC(\"perf_event/cpu-clock/freq=99/\")" },
	{ "software", "SEC(\"perf_event/page-faults/period=1/\")" },
	{ "hardware", "SEC(\"perf_event/cycles/period=1000000/\")" },
	{ "kfunc", "SEC(\"fentry/FUNCTION\")" },
	{ "kretfunc", "SEC(\"fexit/FUNCTION\")" },
};

static const struct probe_kind *kind_named(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strlen(kinds[i].name) == length && !memcmp(kinds[i].name, name, length))
			return &kinds[i];
	return NULL;
}

const struct probe_kind *section_kind(const char *section)
{
	return kind_named(section, strcspn(section, "/"));
}

static void aim(struct probe *probe, const struct probe_kind *kind, const char *target)
{
	char *copy = target && *target ? xstrdup(target) : NULL;

	free(probe->target);
	probe->target = copy;
	probe->kind = kind;
}

static bool parse_kind_and_target(struct probe *probe, const char *section)
{
	const size_t length = strcspn(section, "/");
	const struct probe_kind *kind = section_kind(section);

	if (kind)
		aim(probe, kind, section[length] ? section + length + 1 : NULL);
	return kind;
}

/* perf's `[exec=PATH;][module=NAME;]label=function[%return]`. */
static int parse_perf_probe(struct probe *probe, const char *section, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(section);
	AUTO_FREE char *target = NULL;
	const char *binary = NULL;
	char *rest = copy, *function, *suffix;
	const char *kind;

	while (strchr(rest, ';')) {
		const char *setting = strsep(&rest, ";");

		if (starts_with(setting, "exec="))
			binary = setting + strlen("exec=");
		rest += strspn(rest, " \n");
	}
	function = strchr(rest, '=');
	if (!function)
		return fail(err, "section \"%s\" names no function", section);
	rest = function + 1;
	function = strsep(&rest, " ");
	if (rest && rest[strspn(rest, " ")]) {
		fail(err, "section \"%s\" asks for variables, which perf alone could fetch",
		     section);
		return error_hint(err,
				  "write SEC(\"kprobe/%s\"), name the arguments in BPF_KPROBE(), "
				  "and follow pointers with BPF_CORE_READ()",
				  function);
	}
	suffix = strstr(function, "%return");
	if (suffix)
		*suffix = '\0';
	if (binary) {
		target = xasprintf("%s:%s", binary, function);
		kind = suffix ? "uretprobe" : "uprobe";
	} else {
		target = xstrdup(function);
		kind = suffix ? "kretprobe" : "kprobe";
	}
	aim(probe, section_kind(kind), target);
	return 0;
}

/* perf's `system:name`; after a `!`, a program for tail calls only. */
static void parse_perf_tracepoint(struct probe *probe, const char *section)
{
	probe->unattached = *section == '!';
	aim(probe, &perf_tracepoint, section + probe->unattached);
}

static int refuse_section(const char *section, struct error *err)
{
	const size_t length = strcspn(section, "/:");
	AUTO_FREE char *name = xstrndup(section, length);
	struct suggestions near = { .typed = name };

	if (strcmp(section, ".text") == 0) {
		fail(err, "it has no section to say where it attaches");
		return error_hint(err, "put one before it, such as SEC(\"kprobe/vfs_read\")");
	}
	fail(err, "unknown section \"%s\"", section);
	for (size_t i = 0; i < ARRAY_SIZE(foreign_names); i++)
		if (!strcasecmp(name, foreign_names[i].typed))
			return error_hint(err, "write %s", foreign_names[i].ours);
	if (kind_named(name, length))
		return error_hint(err, "write SEC(\"%s/%s\")", name, section + length + 1);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		suggest_offer(&near, kinds[i].name);
	if (!near.count)
		return error_hint(err, "`bpftrace-lite list` shows what SEC() takes");
	return suggest_hint(&near, err);
}

static bool is_perf_tracepoint(const char *section)
{
	const size_t length = strcspn(section, ":");

	if (!section[length] || strchr(section, '/') || strchr(section + length + 1, ':'))
		return false;
	/* kprobe:vfs_read is bpftrace's spelling of a kprobe, not a tracepoint. */
	return !kind_named(section, length);
}

int section_parse(struct probe *probe, struct error *err)
{
	const char *section = bpf_program__section_name(probe->program);

	if (parse_kind_and_target(probe, section))
		return 0;
	aim(probe, &left_to_libbpf, NULL);
	if (bpf_program__type(probe->program) != BPF_PROG_TYPE_UNSPEC)
		return 0;
	if (section[strcspn(section, "/=")] == '=')
		return parse_perf_probe(probe, section, err);
	if (!is_perf_tracepoint(section))
		return refuse_section(section, err);
	parse_perf_tracepoint(probe, section);
	return 0;
}

int section_retarget(struct probe *probe, const char *target, struct error *err)
{
	const struct probe_kind *declared = probe->kind;

	if (declared == &left_to_libbpf)
		return fail_usage(err, "--attach cannot aim a program of section \"%s\"",
				  bpf_program__section_name(probe->program));
	if (!strchr(target, '/') || !parse_kind_and_target(probe, target)) {
		aim(probe, declared, target);
		return 0;
	}
	if (declared->family == &function_family ||
	    declared->family->type == probe->kind->family->type)
		return 0;
	fail_usage(err, "a %s program cannot attach to %s", declared->name, target);
	return error_hint(err, "the two kinds hand a program different contexts");
}

int probe_become(struct probe *probe, const char *kind, const char *target, struct error *err)
{
	aim(probe, section_kind(kind), target);
	return probe->kind->family->prepare(probe, err);
}
