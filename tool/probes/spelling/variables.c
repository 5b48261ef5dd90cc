#include "probes/spelling/variables.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "script/compile/mentions.h"
#include "script/compile/tracepoint_types.h"

#define NUMBERED_ARGUMENTS 6

static bool is_one_tracepoint(const struct spelt_probe *probe)
{
	return probe->kind->family == &tracepoint_family && !is_wildcard(probe->target) &&
	       strchr(probe->target, '/');
}

static bool has_registers(const struct spelt_probe *probe)
{
	return probe->kind->family->type == BPF_PROG_TYPE_KPROBE ||
	       probe->kind->family == &function_family;
}

static void declare_context(const struct spelt_probe *probe, struct out *out)
{
	AUTO_FREE char *tag = is_one_tracepoint(probe) ? tracepoint_tag(probe->target) : NULL;

	if (tag)
		out_printf(out, "struct %s", tag);
	else if (has_registers(probe))
		out_string(out, "struct pt_regs");
	else
		out_string(out, probe->kind->family == &tracepoint_family ? "void" : "__u64");
	out_string(out, " *ctx __attribute__((unused)) = btl_context;");
}

static int refuse_number(const struct spelt_probe *probe, u32 number, u32 count, struct error *err)
{
	fail_usage(err, "there is no arg%u: %s has %u argument%s", number, probe->target, count,
		   count == 1 ? "" : "s");
	return error_hint(err, "they count from arg0; `bpftrace-lite list -v %s/%s` shows them",
			  probe->kind->name, probe->target);
}

static int read_field(const struct spelt_probe *probe, u32 number, struct out *out,
		      struct error *err)
{
	u32 count;

	if (!is_one_tracepoint(probe))
		return fail_usage(err, "arg%u needs one tracepoint, as SYSTEM:NAME, and not %s",
				  number, probe->target);
	if (tracepoint_argument(probe->target, number, out, &count, err))
		return -1;
	return number < count ? 0 : refuse_number(probe, number, count, err);
}

static int read_argument(const struct spelt_probe *probe, const char *program, u32 number,
			 struct out *out, struct error *err)
{
	const struct probe_family *family = probe->kind->family;

	if (family == &tracepoint_family)
		return read_field(probe, number, out, err);
	if (probe->kind->flags & PROBE_RETURN)
		return fail_usage(err, "there is no arg%u at a return, only retval", number);
	if (probe->kind->flags & PROBE_SYSCALL)
		return fail_usage(err, "for arg%u, write the probe as syscall:%s", number,
				  probe->target);
	if (family == &usdt_family && number >= (u32)probe->usdt_arguments)
		return refuse_number(probe, number, probe->usdt_arguments, err);
	if (family == &usdt_family)
		out_printf(out, "({ long value = 0; bpf_usdt_arg(ctx, %u, &value); value; })",
			   number);
	else if (family->hook == HOOK_TRACEPOINT)
		out_printf(out, "(long)BTL_CONTEXT_WORD(ctx, %u)", number);
	else
		out_printf(out, "(long)btl_argument(ctx, %s, %u, long)", program, number);
	return 0;
}

int probe_variables_declare(const struct spelt_probe *probe, const char *program, const char *code,
			    struct probe_variables *variables, struct error *err)
{
	AUTO(mentions_free) struct mentions mentions = {};
	struct out *out = &variables->declarations;

	mentions_scan(&mentions, code);
	if (probe->kind->family == &usdt_family)
		out_string(&variables->includes, "#include <bpf/usdt.bpf.h>\n");
	variables->needs_registers = probe->kind->family == &function_family &&
				     mentions_of(&mentions, "ctx") & MENTION_NAME;
	declare_context(probe, out);
	for (u32 number = 0; number < NUMBERED_ARGUMENTS; number++) {
		AUTO_FREE char *name = xasprintf("arg%u", number);

		if (!(mentions_of(&mentions, name) & MENTION_NAME))
			continue;
		out_printf(out, " __auto_type %s __attribute__((unused)) = ", name);
		if (read_argument(probe, program, number, out, err))
			return -1;
		out_char(out, ';');
	}
	if (probe->kind->flags & PROBE_RETURN && mentions_of(&mentions, "retval") & MENTION_NAME)
		out_printf(out,
			   " long retval __attribute__((unused)) = btl_result(ctx, %s, 0, long);",
			   program);
	return 0;
}

void probe_variables_free(struct probe_variables *variables)
{
	out_free(&variables->includes);
	out_free(&variables->declarations);
}
