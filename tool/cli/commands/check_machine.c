/* The trials of `check` that concern privileges, limits and the tools to compile with. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/files/cache_folder.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "cli/commands/check_trials.h"
#include "kernel/btf.h"
#include "kernel/privileges.h"
#include "kernel/tracefs.h"
#include "script/compile/clang.h"
#include "script/compile/compile.h"

/* What a run of a few kinds of event needs. */
#define FILES_PER_CPU 8
#define OTHER_FILES 64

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

static int try_kernel_memory(struct out *found, struct error *err)
{
	static const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = 1, .src_reg = 10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = 1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "btl_trial", "GPL",
					       code, ARRAY_SIZE(code), NULL);

	if (program < 0) {
		fail_errno(err, "cannot load a program that reads the kernel's memory");
		return explain_denial(err);
	}
	out_printf(found, "lockdown: %s", lockdown_mode() ?: "none seen");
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
	return compile_script(path, &options, &object, err);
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

/* Hidden addresses read as 0, but so do the first few real ones: those of per-CPU variables. */
static int try_kernel_symbols(struct out *found, struct error *err)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[1024];
	u64 address = 0;

	(void)found;
	if (!symbols) {
		fail_errno(err, "cannot read /proc/kallsyms");
		return error_hint(err, "it needs /proc, and a kernel built with CONFIG_KALLSYMS");
	}
	while (!address && fgets(line, sizeof(line), symbols))
		address = strtoull(line, NULL, 16);
	fclose(symbols);
	if (address)
		return 0;
	fail(err, "the kernel hides its addresses, so its frames have no names");
	return error_hint(err,
			  "run as root or with CAP_SYSLOG, and set kernel.kptr_restrict to 1 or 0");
}

static int try_other_programs(struct out *found, struct error *err)
{
	u32 id;

	(void)found;
	if (!bpf_prog_get_next_id(0, &id) || errno == ENOENT)
		return 0;
	fail_errno(err, "cannot list the BPF programs of others");
	return error_hint(err, "their names and source lines need root, or CAP_SYS_ADMIN");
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

const struct trial machine_trials[] = {
	{ "privileges", try_privileges, TRIAL_ESSENTIAL },
	{ "kernel memory", try_kernel_memory, TRIAL_PRIVILEGED },
	{ "kernel types (BTF)", try_types, 0 },
	{ "kernel symbols", try_kernel_symbols, 0 },
	{ "others' programs", try_other_programs, TRIAL_PRIVILEGED },
	{ "BPF JIT", try_jit, 0 },
	{ "tracefs", try_tracefs, 0 },
	{ "clang", try_clang, 0 },
	{ "compile cache", try_cache, 0 },
	{ "open files", try_open_files, 0 },
	{ "ring memory", try_ring_memory, 0 },
	{},
};
