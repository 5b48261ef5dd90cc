#include "cli/one_liner/program.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/signatures.h"
#include "probes/kinds/function.h"
#include "probes/kinds/kernel_functions.h"
#include "probes/spelling/variables.h"
#include "script/compile/tracepoint_types.h"

#define NUMBERED_ARGUMENTS 6
#define LONGEST_NAME 40

struct writing {
	struct spelt_probe probe;
	struct mentions mentions;
	const struct mentions *globals;
	struct declared_signature signature;
	char *name;
	struct out *out;
	struct out locals; /* lines for the top of the body */
};

static void writing_free(struct writing *writing)
{
	spelt_probe_free(&writing->probe);
	mentions_free(&writing->mentions);
	declared_signature_free(&writing->signature);
	free(writing->name);
	out_free(&writing->locals);
}

static bool mentions(const struct writing *writing, const char *name)
{
	return mentions_of(&writing->mentions, name) & MENTION_NAME;
}

static bool mentions_argument(const struct writing *writing, u32 number)
{
	AUTO_FREE char *name = xasprintf("arg%u", number);

	return mentions(writing, name);
}

/* The system call whose entry or return the probe is, however it was spelt; or NULL. */
static const char *syscall_of(const struct spelt_probe *probe, bool at_return)
{
	if (probe->kind->family != &tracepoint_family)
		return NULL;
	return syscall_of_tracepoint(probe->target, at_return);
}

static bool returns(const struct writing *writing)
{
	return writing->probe.kind->flags & PROBE_RETURN || syscall_of(&writing->probe, true);
}

/* on_ and the last part of the target, as TRACEPOINT() has it; with a number if that is taken. */
static char *name_program(const struct spelt_probe *probe, struct intern *names)
{
	const char *part = probe->file ? probe->target + strlen(probe->file) + 1 :
			   probe->kind->family == &tracepoint_family ? basename(probe->target) :
								       probe->target;
	AUTO(out_free) struct out name = {};
	u64 repeats;

	if (!*part)
		part = probe->kind->name +
		       (starts_with(probe->kind->name, "btl.") ? strlen("btl.") : 0);
	out_string(&name, "on_");
	for (; *part && name.size < LONGEST_NAME; part++)
		if (isalnum((u8)*part) || *part == '_' || name.data[name.size - 1] != '_')
			out_char(&name, isalnum((u8)*part) ? *part : '_');
	while (name.data[name.size - 1] == '_')
		name.size--;
	if (probe->kind->flags & PROBE_RETURN)
		out_string(&name, "_return");
	repeats = intern_bytes(names, name.data, name.size)->value++;
	if (repeats)
		out_printf(&name, "__%llu", repeats + 1);
	return xstrdup(out_text(&name));
}

static void add_literal(struct out *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			out_char(out, '\\');
		out_char(out, isspace((u8)*text) ? ' ' : *text);
	}
}

static void add_section(struct out *out, const char *kind, const char *target)
{
	out_printf(out, "SEC(\"%s%s", kind, *target ? "/" : "");
	add_literal(out, target);
	out_string(out, "\")\n");
}

static bool has_parameter_named(const struct declared_signature *signature, u32 number)
{
	AUTO_FREE char *name = xasprintf("arg%u", number);

	vec_for_each(parameter, &signature->parameters)
		if (!strcmp(parameter->name, name))
			return true;
	return false;
}

/* The statements would read or change the parameter, where they may mean the global. */
static int refuse_hidden_global(const struct writing *writing, const char *name, struct error *err)
{
	if (!mentions(writing, name) || !(mentions_of(writing->globals, name) & MENTION_NAME))
		return 0;
	fail_usage(err, "%s is both a parameter of this probe and a variable of yours", name);
	return error_hint(err, "rename yours");
}

/* Appends the parameters up to the last that is mentioned, by its name or as argN; or `all`. */
static int add_parameters(struct writing *writing, u32 most, bool all, struct error *err)
{
	const struct declared_signature *signature = &writing->signature;
	const struct parameter_declaration *known = signature->parameters.items;
	const u32 known_count = MIN(signature->parameters.count, most);
	u32 count = all ? known_count : 0;

	for (u32 i = 0; i < MAX(known_count, NUMBERED_ARGUMENTS); i++) {
		const bool by_number =
			mentions_argument(writing, i) && !has_parameter_named(signature, i);

		if (by_number && i >= known_count && signature->is_whole)
			return fail_usage(err, "there is no arg%u: %s has %u", i,
					  writing->probe.target, known_count);
		if (i < known_count && refuse_hidden_global(writing, known[i].name, err))
			return -1;
		if (by_number && i < known_count)
			out_printf(&writing->locals, "\tconst long arg%u = (long)%s;\n", i,
				   known[i].name);
		if (by_number || (i < known_count && mentions(writing, known[i].name)))
			count = MAX(count, i + 1);
	}
	for (u32 i = 0; i < count; i++) {
		if (i < known_count)
			out_printf(writing->out, ", %s", known[i].text);
		else
			out_printf(writing->out, ", long arg%u", i);
	}
	return 0;
}

static int add_result(struct writing *writing, struct error *err)
{
	const struct declared_signature *signature = &writing->signature;

	if (!mentions(writing, "retval"))
		return 0;
	if (signature->is_known && !signature->result)
		return fail_usage(err, "there is no retval: %s returns no number or pointer",
				  writing->probe.target);
	out_printf(writing->out, ", %s", signature->result ?: "long retval");
	return 0;
}

/* A system call's parameters are the fields of its tracepoint. */
static int declare_syscall(struct writing *writing, struct error *err)
{
	const char *tracepoint = writing->probe.target;
	AUTO(out_free) struct out lines = {};
	char *rest;

	if (is_wildcard(tracepoint))
		return 0;
	if (tracepoint_fields_describe(tracepoint, "", &lines, err)) {
		if (err->code != ENOENT || !kernel_tracepoints(err))
			return -1;
		fail(err, "the kernel has no tracepoint %s", tracepoint);
		return sites_suggest(kernel_tracepoints(err), tracepoint, err);
	}
	rest = (char *)out_text(&lines);
	for (const char *line; (line = strsep(&rest, "\n")) && *line;) {
		const char *name = line + strlen(line);

		while (name > line && (isalnum((u8)name[-1]) || name[-1] == '_'))
			name--;
		if (!strcmp(name, "ctx"))
			return 0;
		if (strcmp(name, "__syscall_nr") != 0)
			vec_push(&writing->signature.parameters,
				 (struct parameter_declaration){ xstrdup(name), xstrdup(line) });
	}
	writing->signature.is_whole = true;
	return 0;
}

/* Unlike tracepoint/, this lets the tool choose a hook that the kernel does not preempt. */
static void add_syscall_section(const struct writing *writing, const char *call)
{
	AUTO_FREE char *target = xasprintf(SYSCALL_TARGET "%s", call);

	add_section(writing->out, returns(writing) ? "return" : "entry", target);
}

static int write_syscall(struct writing *writing, const char *call, struct error *err)
{
	const bool at_return = returns(writing);

	add_syscall_section(writing, call);
	out_printf(writing->out, "int ON_%s(%s", at_return ? "RETURN" : "ENTRY", writing->name);
	if (!at_return && declare_syscall(writing, err))
		return -1;
	return at_return ? add_result(writing, err) :
			   add_parameters(writing, NUMBERED_ARGUMENTS, false, err);
}

/* The verifier knows the types of its pointers, so the statements can follow them with ->. */
static int write_typed(struct writing *writing, struct error *err)
{
	const bool has_result = returns(writing) && mentions(writing, "retval");

	add_section(writing->out, writing->probe.kind->name, writing->probe.target);
	out_printf(writing->out, "int BPF_PROG(%s", writing->name);
	return add_parameters(writing, UINT32_MAX, has_result, err) ?:
		       has_result				    ? add_result(writing, err) :
								      0;
}

/* A misspelt function is refused here, or the error would be about its parameters. */
static int declare_kernel_function(struct writing *writing, struct error *err)
{
	const char *name = writing->probe.target;
	AUTO(sites_free) site_list found = {};

	if (is_wildcard(name) || strchr(name, '+'))
		return 0;
	kernel_declare_function(name, &writing->signature);
	if (writing->signature.is_known)
		return 0;
	sites_select(&found, kernel_text_symbols(), name);
	return found.count ? 0 : function_unknown(name, kernel_text_symbols(), err);
}

/* With ctx, the statements get the registers, which takes a kprobe or a uprobe. */
static int write_function(struct writing *writing, struct error *err)
{
	const struct probe_kind *kind = writing->probe.kind;
	const bool at_return = returns(writing);
	const bool has_registers = mentions(writing, "ctx") && kind->family != &fentry_family;
	const char *section = kind->name, *macro = at_return ? "ON_RETURN" : "ON_ENTRY";

	if (!writing->probe.file && !(kind->flags & PROBE_SYSCALL) &&
	    declare_kernel_function(writing, err))
		return -1;
	if (kind->family == &fentry_family && writing->signature.is_whole)
		return write_typed(writing, err);
	if (has_registers && kind->family == &function_family)
		section = at_return ? "kretprobe" : "kprobe";
	if (has_registers)
		macro = at_return ? "BPF_KRETPROBE" : "BPF_KPROBE";
	add_section(writing->out, section, writing->probe.target);
	out_printf(writing->out, "int %s(%s", macro, writing->name);
	return at_return ? add_result(writing, err) :
			   add_parameters(writing, NUMBERED_ARGUMENTS, false, err);
}

/* The one whose fields ctx has. A match whose fields differ is refused when it is attached. */
static const char *first_match(const char *pattern, struct error *err)
{
	AUTO_FREE char *whole = xasprintf("%s%s", strchr(pattern, '/') ? "" : "*/", pattern);
	const site_list *all;

	if (!is_wildcard(whole))
		return pattern;
	all = kernel_tracepoints(err);
	if (!all)
		return NULL;
	vec_for_each(site, all)
		if (!fnmatch(whole, site->name, 0))
			return site->name;
	fail(err, "no tracepoint matches %s", pattern);
	return NULL;
}

static int write_tracepoint(struct writing *writing, const char *call, struct error *err)
{
	const char *first = first_match(writing->probe.target, err);
	AUTO_FREE char *tag = first ? tracepoint_tag(first) : NULL;
	u32 count;

	if (!first)
		return -1;
	for (u32 i = 0; i < NUMBERED_ARGUMENTS; i++) {
		if (!mentions_argument(writing, i))
			continue;
		out_printf(&writing->locals, "\t__auto_type arg%u = ", i);
		if (tracepoint_argument(first, i, &writing->locals, &count, err))
			return -1;
		out_string(&writing->locals, ";\n");
	}
	if (syscall_of_tracepoint(first, true) && mentions(writing, "retval"))
		out_string(&writing->locals, "\tconst long retval = ctx->ret;\n");
	if (call)
		add_syscall_section(writing, call);
	else
		add_section(writing->out, "tracepoint", writing->probe.target);
	if (mentions(writing, "ctx") || writing->locals.size)
		out_printf(writing->out, "int %s(struct %s *ctx", writing->name, tag);
	else
		out_printf(writing->out, "int %s(void *ctx", writing->name);
	return 0;
}

static void write_own_call(const struct writing *writing)
{
	const u32 flags = writing->probe.kind->flags;

	if (flags & (PROBE_BEGIN | PROBE_END)) {
		out_printf(writing->out, "%s(%s", flags & PROBE_BEGIN ? "BEGIN" : "END",
			   writing->name);
		return;
	}
	out_printf(writing->out, "EVERY(%s, \"", writing->name);
	add_literal(writing->out, writing->probe.target);
	out_char(writing->out, '"');
}

/* Leaves the last parenthesis open. */
static int write_signature(struct writing *writing, struct error *err)
{
	const struct spelt_probe *probe = &writing->probe;
	const struct probe_family *family = probe->kind->family;
	const char *call = syscall_of(probe, returns(writing));

	if (family == &own_call_family) {
		write_own_call(writing);
		return 0;
	}
	if (family == &sampler_family) {
		add_section(writing->out, probe->kind->name, probe->target);
		out_printf(writing->out, "int %s(struct bpf_perf_event_data *ctx", writing->name);
		return 0;
	}
	if (family == &usdt_family) {
		add_section(writing->out, probe->kind->name, probe->target);
		out_printf(writing->out, "int BPF_USDT(%s", writing->name);
		return add_parameters(writing, NUMBERED_ARGUMENTS, false, err);
	}
	if (call && !mentions(writing, "ctx"))
		return write_syscall(writing, call, err);
	if (family == &tracepoint_family)
		return write_tracepoint(writing, call, err);
	if (family->hook != HOOK_TRACEPOINT)
		return write_function(writing, err);
	kernel_declare_tracepoint(probe->target, &writing->signature);
	return write_typed(writing, err);
}

/* The rules of `latency --label` hold for argN here too. */
static int check_arguments(const struct writing *writing, const char *code, struct error *err)
{
	const struct spelt_probe *probe = &writing->probe;
	const struct probe_family *family = probe->kind->family;
	AUTO(probe_variables_free) struct probe_variables unused = {};

	if (family == &fentry_family ||
	    (family == &tracepoint_family && is_wildcard(probe->target)))
		return 0;
	return probe_variables_declare(probe, writing->name, code, &unused, err);
}

void program_scope_free(struct program_scope *scope)
{
	intern_free(&scope->names);
	mentions_free(&scope->globals);
}

int program_head_write(const char *probe, const char *code, struct program_scope *scope,
		       struct program_head *head, struct error *err)
{
	AUTO(writing_free)
	struct writing writing = { .globals = &scope->globals, .out = &head->text };

	probe_spell_any(probe, scope->host, &writing.probe);
	mentions_scan(&writing.mentions, code);
	writing.name = name_program(&writing.probe, &scope->names);
	head->returns_nothing = writing.probe.kind->family == &own_call_family;
	head->is_usdt = writing.probe.kind->family == &usdt_family;
	if (check_arguments(&writing, code, err) || write_signature(&writing, err))
		return -1;
	out_printf(&head->text, ")\n{\n%s", out_text(&writing.locals));
	return 0;
}
