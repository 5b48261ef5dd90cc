#include "kernel/signatures.h"

#include <bpf/btf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/btf.h"
#include "kernel/names.h"

/* The first parameter is the callback's private data, which programs do not get. */
#define FIRST_OF_TRACEPOINT 1

/* The kernel's BTF, with its functions indexed; or NULL. */
static const struct btf *start(struct kernel_signatures *signatures, struct out *out)
{
	struct error ignored;
	const struct btf *btf = kernel_btf(&ignored);

	signatures->out = out;
	if (btf && !signatures->printer) {
		signatures->printer = btf_printer_create(btf, &signatures->declaration);
		vec_for_each(site, kernel_typed_functions())
			intern_bytes(&signatures->functions, site->name, strlen(site->name))
				->value = site->where;
	}
	return signatures->printer ? btf : NULL;
}

static const struct btf_type *find_prototype(const struct kernel_signatures *signatures,
					     const struct btf *btf, const char *name)
{
	const struct interned *found = intern_find(&signatures->functions, name, strlen(name));

	return found ? btf__type_by_id(btf, btf__type_by_id(btf, found->value)->type) : NULL;
}

static void declare(struct kernel_signatures *signatures, const char *indent, u32 type,
		    const char *name)
{
	LIBBPF_OPTS(btf_dump_emit_type_decl_opts, options, .field_name = name);

	signatures->declaration.size = 0;
	if (type)
		btf_dump__emit_type_decl(signatures->printer, type, &options);
	out_printf(signatures->out, "%s%s\n", indent,
		   type ? out_text(&signatures->declaration) : "...");
}

static void declare_parameters(struct kernel_signatures *signatures, const struct btf *btf,
			       const struct btf_type *prototype, u32 first, const char *indent)
{
	for (u32 i = first; i < btf_vlen(prototype); i++) {
		const struct btf_param *parameter = btf_params(prototype) + i;

		declare(signatures, indent, parameter->type,
			btf__name_by_offset(btf, parameter->name_off));
	}
}

void kernel_describe_function(struct kernel_signatures *signatures, const char *name,
			      const char *indent, struct out *out)
{
	const struct btf *btf = start(signatures, out);
	const struct btf_type *prototype = btf ? find_prototype(signatures, btf, name) : NULL;
	AUTO_FREE char *returns = xasprintf("%sreturns ", indent);

	if (!prototype)
		return;
	declare_parameters(signatures, btf, prototype, 0, indent);
	if (prototype->type)
		declare(signatures, returns, prototype->type, "");
}

/* A tracepoint's BTF type has no parameter names, but the functions generated for it do. */
static const struct btf_type *find_tracepoint(const struct kernel_signatures *signatures,
					      const struct btf *btf, const char *name)
{
	static const char *const prefixes[] = { "__probestub_", "__traceiter_", "__bpf_trace_" };
	const struct btf_type *prototype = NULL;

	for (size_t i = 0; btf && !prototype && i < ARRAY_SIZE(prefixes); i++) {
		AUTO_FREE char *function = xasprintf("%s%s", prefixes[i], name);

		prototype = find_prototype(signatures, btf, function);
	}
	vec_for_each(site, kernel_raw_tracepoints()) {
		if (prototype || !btf)
			break;
		if (site->where && !strcmp(site->name, name))
			prototype = btf__type_by_id(
				btf, btf__type_by_id(btf, btf__type_by_id(btf, site->where)->type)
					     ->type);
	}
	return prototype;
}

void kernel_describe_tracepoint(struct kernel_signatures *signatures, const char *name,
				const char *indent, struct out *out)
{
	const struct btf *btf = start(signatures, out);
	const struct btf_type *prototype = find_tracepoint(signatures, btf, name);

	if (prototype)
		declare_parameters(signatures, btf, prototype, FIRST_OF_TRACEPOINT, indent);
}

/* A small struct, such as kuid_t, becomes an integer. NULL for what takes no single register. */
static char *declare_word(struct kernel_signatures *signatures, const struct btf *btf, u32 type,
			  const char *name)
{
	LIBBPF_OPTS(btf_dump_emit_type_decl_opts, options, .field_name = name);
	const s64 size = type ? btf__resolve_size(btf, type) : -1;

	if (size <= 0 || size > (s64)sizeof(u64))
		return NULL;
	if (btf_is_composite(btf__type_by_id(btf, btf__resolve_type(btf, type))))
		return xasprintf("%s %s", size > (s64)sizeof(u32) ? "u64" : "u32", name);
	signatures->declaration.size = 0;
	btf_dump__emit_type_decl(signatures->printer, type, &options);
	return xstrdup(out_text(&signatures->declaration));
}

static void declare_words(struct kernel_signatures *signatures, const struct btf *btf,
			  const struct btf_type *prototype, u32 first,
			  struct declared_signature *declared)
{
	declared->is_known = prototype;
	if (!prototype)
		return;
	declared->result = declare_word(signatures, btf, prototype->type, "retval");
	for (u32 i = first; i < btf_vlen(prototype); i++) {
		const struct btf_param *parameter = btf_params(prototype) + i;
		const char *own = btf__name_by_offset(btf, parameter->name_off);
		AUTO_FREE char *name = *own && strcmp(own, "ctx") != 0 ?
					       xstrdup(own) :
					       xasprintf("arg%u", i - first);
		char *text = declare_word(signatures, btf, parameter->type, name);

		if (!text)
			return;
		vec_push(&declared->parameters, (struct parameter_declaration){ TAKE(name), text });
	}
	declared->is_whole = true;
}

void kernel_declare_function(const char *name, struct declared_signature *declared)
{
	AUTO(kernel_signatures_free) struct kernel_signatures signatures = {};
	const struct btf *btf = start(&signatures, NULL);

	declare_words(&signatures, btf, btf ? find_prototype(&signatures, btf, name) : NULL, 0,
		      declared);
}

void kernel_declare_tracepoint(const char *name, struct declared_signature *declared)
{
	AUTO(kernel_signatures_free) struct kernel_signatures signatures = {};
	const struct btf *btf = start(&signatures, NULL);

	declare_words(&signatures, btf, find_tracepoint(&signatures, btf, name),
		      FIRST_OF_TRACEPOINT, declared);
}

void declared_signature_free(struct declared_signature *declared)
{
	vec_for_each(parameter, &declared->parameters) {
		free(parameter->name);
		free(parameter->text);
	}
	vec_free(&declared->parameters);
	free(declared->result);
}

void kernel_signatures_free(struct kernel_signatures *signatures)
{
	btf_dump__free(signatures->printer);
	out_free(&signatures->declaration);
	intern_free(&signatures->functions);
}
