#include "script/explain/verdicts.h"

#include <string.h>

/* The first that matches wins. */
static const struct verdict verdicts[] = {
	{ "failed to resolve CO-RE relocation|unknown#195896080|",
	  "this kernel lacks a field or type that is used here",
	  "test for it first with bpf_core_field_exists() or bpf_core_type_exists()" },
	{ "GPL-restricted|GPL compatible|", "this helper needs a licence that is GPL-compatible",
	  "add: char LICENSE[] SEC(\"license\") = \"GPL\";" },
	{ "_or_null'|_or_null expected|_or_null prohibited|Possibly NULL pointer|",
	  "a pointer that may be NULL is used without a check",
	  "test it first: if (!pointer) return 0;" },
	{ "invalid mem access 'scalar'|invalid mem access 'inv'|",
	  "memory is read directly, through a pointer that the verifier cannot vouch for",
	  "read kernel memory with BPF_CORE_READ(pointer, field) or bpf_probe_read_kernel(),\n"
	  "and user memory with bpf_probe_read_user()" },
	{ "infinite loop detected|back-edge from|program is too large|jumps is too "
	  "complex|" LOG_OVERFLOW "|",
	  "the verifier cannot see that a loop ends, or there are too many paths to check",
	  "give the loop a small constant bound (i < n && i < 64), or use bpf_loop()" },
	{ "combined stack size|stack size exceeds|",
	  "the stack is too large: nested calls share 512 bytes",
	  "keep large values in a per-CPU array map, or in an EVENT" },
	{ "unbounded memory access|min value is negative|invalid access to map value|"
	  "outside of the allowed memory range|pointer be out of bounds|unbounded min value|"
	  "variable-offset|invalid access to memory|invalid write to stack|"
	  "invalid indirect access to stack|",
	  "an index or a size may be out of bounds",
	  "bound it just before its use, as an unsigned value: if (i >= SIZE) return 0;" },
	{ "read from stack|!read_ok|", "a variable is read before it is set",
	  "initialise it, padding included: struct key key = {};" },
	{ "func bpf_probe_read|helper bpf_probe_read|",
	  "the kernel's memory may not be read, as in lockdown (confidentiality)",
	  "boot with lockdown=integrity, or without Secure Boot; `bpftrace-lite check` tells "
	  "more" },
	{ "unknown func |cannot use helper|helper call is not allowed|helper call might sleep|"
	  "sleepable helper|",
	  "this helper is not allowed in this kind of program",
	  "use another helper or another kind of probe; `man bpf-helpers` describes them" },
	{ "Sleepable programs can only use|",
	  "a sleepable program cannot send records or take stacks",
	  "drop the .s from its section, or leave the data in a map for a program that is not" },
	{ "invalid func |", "this kernel is too old for this helper",
	  "test for it with bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_name)" },
	{ "doesn't have field at offset|", "this is no whole member of the kernel's struct",
	  "read a bit-field with BPF_CORE_READ_BITFIELD_PROBED(pointer, field)" },
	{ "invalid bpf_context access|modified ctx ptr|doesn't have |",
	  "the probe's context has nothing to read at this place",
	  "match the arguments to the probe: `bpftrace-lite list -v PROBE` shows them" },
	{ "write into map forbidden|", "a constant is written to",
	  "a PARAM or const global cannot change: use a plain global" },
	{ "expected=ctx|", "a helper needs the probe's context, and gets something else",
	  "pass on the program's own ctx, unchanged" },
	{ " expected=|", "a helper gets the wrong kind of argument",
	  "give it memory of the script's own: copy kernel data to a variable first" },
	{ "Unreleased reference|", "something that was acquired is not released on every path",
	  "release it before each return" },
};

const struct verdict *verdict_for(const char *message)
{
	for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++)
		for (const char *at = verdicts[i].symptoms; *at; at = strchr(at, '|') + 1)
			if (memmem(message, strlen(message), at, strcspn(at, "|")))
				return &verdicts[i];
	return NULL;
}
