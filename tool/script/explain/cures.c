#include "script/explain/cures.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/lines.h"
#include "base/text/suggest.h"
#include "base/text/text.h"
#include "bpftrace-lite/names_abi.h"
#include "script/compile/mentions.h"

#define UNDECLARED "nothing of this kind is declared as '"
#define NO_FIELD "field designator '"
#define CALLS_HINT "these are calls: comm(), pid(), tid() and probe()"
#define LOCATOR_HINT "that field only says where its data is: write tracepoint_data(FIELD)"
#define COMPARING_HINT "compare strings with str_equal(a, b) or str_starts_with(a, b)"
#define SYMBOL_HINT "cast the address to symbol_t, or print it with %ps"
#define PRINTING_HINT "aggregates are printed at the end, on SIGUSR1, and afresh with --interval"
#define SIGNED_DIVISION "BPF has no signed division"

/* The first that matches wins. */
static const struct cure {
	const char *symptom, *hint;
} cures[] = {
	{ "stack limit",
	  "a BPF program has 512 bytes of stack: keep large values in a per-CPU array "
	  "map, or in an EVENT;\nfill long strings and kernel structs in the block of "
	  "emit_with()" },
	{ "undeclared identifier 'ctx'",
	  "the calls that send or take stacks use the probe's context: name that parameter ctx, "
	  "and pass it to your own functions" },
	{ "signed division", "cast both sides of / or % to an unsigned type" },
	{ "call to built-in function", "BPF has no C library and no floating point; memcpy and "
				       "memset need a small, constant size" },
	{ "too many args",
	  "a BPF function takes at most 5 arguments, unless it is __always_inline" },
	{ "initializing 'char' with",
	  "C cannot assign an array: make the field a comm_t or STRING(size) and give it comm() or "
	  "kernel_str(array, size), or fill it in the block of emit_with()" },
	{ "typedef redefinition", "the kernel has a type of that name: rename your own, or drop "
				  "the #include of <stdint.h>, <stddef.h> or <linux/...>" },
	{ "redefinition of '" BTL_PREFIX "key_",
	  "each aggregate and each stopwatch needs a name of its own" },
	{ "undeclared identifier 'comm'", CALLS_HINT },
	{ "undeclared identifier 'pid'", CALLS_HINT },
	{ "undeclared identifier 'tid'", CALLS_HINT },
	{ "undeclared identifier 'probe'", CALLS_HINT },
	{ "undeclared identifier 'kstack'", "write kernel_stack()" },
	{ "undeclared identifier 'ustack'", "write user_stack()" },
	{ "undeclared identifier 'nsecs'", "write bpf_ktime_get_ns(), or use a stopwatch" },
	{ "undeclared identifier 'curtask'", "write bpf_get_current_task_btf()" },
	{ "undeclared identifier 'cpu'", "write bpf_get_smp_processor_id()" },
	{ "undeclared identifier 'uid'", "write (u32)bpf_get_current_uid_gid()" },
	{ "undeclared identifier 'gid'", "write bpf_get_current_uid_gid() >> 32" },
	{ "undeclared identifier 'cgroup'", "write bpf_get_current_cgroup_id()" },
	{ "undeclared identifier 'func'", "write probe()" },
	{ "undeclared identifier 'args'", "a tracepoint's fields are in ctx: ctx->ret" },
	{ "undeclared identifier 'retval'", "only a return has it, such as return/vfs_read" },
	{ "function 'str'", "write user_str(pointer) or kernel_str(pointer)" },
	{ "function 'strcmp'", COMPARING_HINT },
	{ "function 'strncmp'", COMPARING_HINT },
	{ "') and 'char[", COMPARING_HINT },
	{ "function 'ksym'", SYMBOL_HINT },
	{ "function 'usym'", SYMBOL_HINT },
	{ "function 'print'", PRINTING_HINT },
	{ "function 'clear'", PRINTING_HINT },
	{ "function 'avg'", "write mean(NAME, VALUE)" },
	{ "function 'lhist'", "declare LINEAR_HIST(NAME, LOW, HIGH, STEP); and call hist()" },
	{ "struct " BTL_PREFIX "data_loc'", LOCATOR_HINT },
	{ "struct " BTL_PREFIX "rel_loc'", LOCATOR_HINT },
	{ "should return a value", "write return 0;" },
	{ "undeclared identifier 'E", "for ENOENT and its kin, add #include <errno.h>" },
	{ "undeclared identifier 'O_", "add #include <fcntl.h>" },
	{ "undeclared identifier '__NR_", "add #include <asm/unistd.h>" },
	{ UNDECLARED,
	  "declare it above its use: EVENT(name, { ... }), HIST(name), STOPWATCH(name), ..." },
	{ "'linux/", "kernel headers are not needed: <bpftrace-lite.h> or <vmlinux.h> has the "
		     "kernel's types; UAPI headers come with linux-libc-dev" },
	{ "file not found", "add the header's folder with -I DIR" },
	{ "unknown type name 'u", "start the script with #include <bpftrace-lite.h>" },
	{ "unknown type name '__u", "start the script with #include <bpftrace-lite.h>" },
	{ "No available targets", "this clang has no BPF back end: set CLANG to one that has" },
};

/* The macros derive names such as btl_event_NAME from the script's: report only NAME. */
static bool reword_undeclared(const char *text, struct out *out)
{
	const char *name = strstr(text, "undeclared identifier '" BTL_PREFIX)	       ?:
				   strstr(text, "incomplete type 'struct " BTL_PREFIX) ?:
				   strstr(text, "unknown type name '" BTL_PREFIX);

	name = name ? strchr(strstr(name, BTL_PREFIX) + strlen(BTL_PREFIX), '_') : NULL;
	if (name)
		out_printf(out, UNDECLARED "%.*s'", (int)strcspn(name + 1, "'"), name + 1);
	return name;
}

/* Keeps only the message of a failed _Static_assert. Its condition means nothing to the user. */
static bool reword_assertion(const char *text, struct out *out)
{
	const char *reason;

	if (starts_with(text, "static_assert failed") &&
	    (reason = strstr(text, "' \"") ?: strstr(text, "d \"")))
		out_printf(out, "%.*s", (int)strlen(reason + 3) - 1, reason + 3);
	else if (starts_with(text, "static assertion failed") && (reason = strstr(text, "': ")))
		out_string(out, reason + 3);
	else
		return false;
	return true;
}

/* Older releases of clang fail with a dump of the instruction, which ends in FILE:LINE. */
static bool reword_division(const char *text, struct out *out)
{
	const char *place = strstr(text, "= sdiv ") ?: strstr(text, "= srem ");

	if (!place)
		return false;
	out_string(out, SIGNED_DIVISION);
	place = strrchr(place, ',');
	if (place && strchr(place, ':'))
		out_printf(out, ", at%.*s",
			   (int)((strstr(place, " @") ?: strchr(place, 0)) - place - 1), place + 1);
	return true;
}

void cure_reword(const char *text, struct out *out)
{
	if (!reword_undeclared(text, out) && !reword_assertion(text, out) &&
	    !reword_division(text, out))
		out_string(out, text);
}

static void suggest_from(const char *quoted, const char *source, struct error *err)
{
	AUTO_FREE char *typed = xstrndup(quoted, strcspn(quoted, "'"));
	AUTO(mentions_free) struct mentions mentions = {};
	struct suggestions near = { .typed = typed };

	mentions_scan(&mentions, source);
	vec_for_each(word, &mentions.names.entries)
		if (strcmp((*word)->bytes, typed) != 0)
			suggest_offer(&near, (*word)->bytes);
	suggest_hint(&near, err);
}

void cure_hint(const char *text, const char *source, struct error *err)
{
	if (strstr(text, "did you mean"))
		return;
	if (starts_with(text, UNDECLARED) || starts_with(text, NO_FIELD))
		suggest_from(strchr(text, '\'') + 1, source, err);
	for (size_t i = 0; i < ARRAY_SIZE(cures); i++) {
		if (strstr(text, cures[i].symptom)) {
			error_hint(err, AS_LINES, cures[i].hint);
			return;
		}
	}
}
