/* `check`: what this kernel and these privileges allow, and how to get the rest. */
#include <bpf/btf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/files/cache_folder.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "base/text/units.h"
#include "cli/command.h"
#include "cli/syntax.h"
#include "kernel/btf.h"
#include "kernel/features.h"
#include "kernel/privileges.h"
#include "kernel/tracefs.h"
#include "script/compile/clang.h"
#include "script/compile/compile.h"
#include "script/explain/libbpf_log.h"
#include "symbols/kernel/kallsyms.h"

/* The file descriptors that a typical run needs. */
#define FILES_PER_CPU 8
#define OTHER_FILES 64

#define NAME_WIDTH 20
#define VERDICT_WIDTH 9

static int try_privileges(struct out *found, struct error *err)
{
	if (!may_trace()) {
		fail(err, "this process may not trace");
		return explain_denial(err);
	}
	out_string(found,
		   has_capability(CAP_SYS_ADMIN) ? "CAP_SYS_ADMIN" : "CAP_BPF and CAP_PERFMON");
	return 0;
}

static int try_types(struct out *found, struct error *err)
{
	const struct btf *btf = kernel_btf(err);

	if (!btf)
		return -1;
	out_printf(found, "%u types", btf__type_cnt(btf) - 1);
	return 0;
}

static int try_clang(struct out *found, struct error *err)
{
	static const char source[] = "#include <bpf/bpf_endian.h>\nint one = 1;\n";
	const struct compile_options options = {};
	AUTO_FREE char *clang = clang_find(err);
	AUTO_CLOSE int fd = memfd_create("trial", MFD_CLOEXEC);
	AUTO_FREE char *path = xasprintf("/dev/fd/%d", fd);
	AUTO(out_free) struct out object = {};

	if (!clang)
		return -1;
	if (fd < 0 || write_all(fd, source, strlen(source)))
		return fail_errno(err, "cannot write a script to try");
	out_string(found, clang);
	return compile_script(path, &options, &object, &(bool){ false }, err);
}

static int try_cache(struct out *found, struct error *err)
{
	AUTO_FREE char *path = cache_folder_path();
	AUTO_CLOSE int folder = cache_folder_open(err);

	if (folder >= 0 && !faccessat(folder, ".", W_OK, 0)) {
		out_string(found, path);
		return 0;
	}
	if (folder >= 0)
		fail_errno(err, "cannot write to %s", path);
	return error_hint(err, "every run compiles anew: set BPFTRACE_LITE_CACHE to a folder of "
			       "your own");
}

static int try_tracefs(struct out *found, struct error *err)
{
	(void)found;
	return tracefs_root(err) < 0 ? -1 : 0;
}

/* Hidden addresses read as 0. So do the first per-CPU symbols, so look for any that is not 0. */
static bool take_address(const struct kallsyms_entry *entry, void *address)
{
	*(u64 *)address = entry->address;
	return !entry->address;
}

static int try_kernel_symbols(struct out *found, struct error *err)
{
	u64 address = 0;

	(void)found;
	if (kallsyms_each(take_address, &address)) {
		fail_errno(err, "cannot read /proc/kallsyms");
		return error_hint(err, "it needs /proc, and a kernel built with CONFIG_KALLSYMS");
	}
	if (address)
		return 0;
	fail(err, "the kernel hides its addresses, so its frames have no names");
	return error_hint(err,
			  "run as root or with CAP_SYSLOG, and set kernel.kptr_restrict to 1 or 0");
}

static int try_jit(struct out *found, struct error *err)
{
	const s64 enabled = read_number("/proc/sys/net/core/bpf_jit_enable", -1);

	if (enabled < 0)
		out_string(found, "assumed: its setting is not visible here");
	if (enabled)
		return 0;
	fail(err, "programs are interpreted: they are slow, and have no symbols");
	return error_hint(err, "sysctl net.core.bpf_jit_enable=1");
}

static int try_open_files(struct out *found, struct error *err)
{
	const u64 needed = OTHER_FILES + FILES_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	out_printf(found, "up to %llu", (u64)limit.rlim_max);
	if (limit.rlim_max >= needed)
		return 0;
	fail(err, "the hard limit is %llu, and a run needs about %llu", (u64)limit.rlim_max,
	     needed);
	return error_hint(err, "raise it: ulimit -n %llu", 4 * needed);
}

static int try_ring_memory(struct out *found, struct error *err)
{
	const s64 per_cpu = read_number("/proc/sys/kernel/perf_event_mlock_kb", 0) * 1024;
	struct rlimit limit = {};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (has_capability(CAP_IPC_LOCK) || limit.rlim_max == RLIM_INFINITY) {
		out_string(found, "unlimited");
		return 0;
	}
	out_size(found, per_cpu + limit.rlim_max / sysconf(_SC_NPROCESSORS_ONLN));
	out_string(found, " for each CPU");
	if (limit.rlim_max >= 1 << 20)
		return 0;
	fail(err, "only %s: bursts will be lost", out_text(found));
	return error_hint(err,
			  "raise ulimit -l or kernel.perf_event_mlock_kb, or add CAP_IPC_LOCK");
}

/* What a run needs besides the kernel's features. Each may describe what it found. */
static const struct requirement {
	const char *name;
	int (*examine)(struct out *found, struct error *err);
} requirements[] = {
	{ "privileges", try_privileges },
	{ "kernel types (BTF)", try_types },
	{ "kernel symbols", try_kernel_symbols },
	{ "BPF JIT", try_jit },
	{ "tracefs", try_tracefs },
	{ "clang", try_clang },
	{ "compile cache", try_cache },
	{ "open files", try_open_files },
	{ "ring memory", try_ring_memory },
};

static void add_row(struct out *out, const char *name, const char *verdict, const char *text)
{
	do {
		const size_t size = strcspn(text, "\n");

		out_printf(out, "%-*s%-*s", NAME_WIDTH, name, size ? VERDICT_WIDTH : 0, verdict);
		escape_text(out, text, size);
		out_char(out, '\n');
		text += size + (text[size] == '\n');
		name = verdict = "";
	} while (*text);
}

static void add_result(struct out *out, const char *name, int result, struct out *found,
		       const struct error *err)
{
	add_row(out, name, result ? "no" : "yes", result ? err->message : out_text(found));
	if (result && err->hint[0])
		add_row(out, "", "", err->hint);
	found->size = 0;
}

int command_check(int argc, char **argv)
{
	AUTO(out_free) struct out out = {};
	AUTO(out_free) struct out found = {};
	struct utsname kernel = {};
	struct syntax syntax = {
		.doc = "Try each feature on this machine, and say how to get what is missing."
		       "\vThe exit status is 1 if this user may not trace, or the kernel lacks "
		       "what scripts need.",
	};
	struct error err;

	syntax_parse(&syntax, argc, argv);
	libbpf_log_start(false);
	uname(&kernel);
	out_printf(&out, "Linux %s on %s\n\n", kernel.release, kernel.machine);
	for (size_t i = 0; i < ARRAY_SIZE(requirements); i++)
		add_result(&out, requirements[i].name, requirements[i].examine(&found, &err),
			   &found, &err);
	out_char(&out, '\n');
	for (enum feature feature = 0; feature < FEATURE_COUNT; feature++) {
		if (may_trace())
			add_result(&out, feature_name(feature),
				   feature_examine(feature, &found, &err), &found, &err);
		else
			add_row(&out, feature_name(feature), "untried", "needs privileges");
	}
	if (out_write(&out, STDOUT_FILENO) && errno != EPIPE) {
		fail_errno(&err, "cannot write the output");
		return report_error(&err);
	}
	if (may_trace() && kernel_has(FEATURE_BASELINE) && kernel_has(FEATURE_BPF_OUTPUT) &&
	    kernel_has(FEATURE_RAW_TRACEPOINTS))
		return 0;
	return EXIT_FAILURE;
}
