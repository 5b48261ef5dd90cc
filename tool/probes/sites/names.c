#include "probes/sites/names.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/kinds/function.h"
#include "probes/user/binary.h"
#include "probes/user/functions.h"

static char *name_tracepoint(const struct probe *probe, const struct probe_site *site)
{
	const char *call =
		syscall_of_tracepoint(site->name, false) ?: syscall_of_tracepoint(site->name, true);
	char *name;

	if (call && probe->options->per_function)
		return xstrdup(call);
	name = xstrdup(site->name);
	*strchr(name, '/') = ':';
	return name;
}

static char *name_user_site(const struct probe *probe, const struct probe_site *site)
{
	const bool is_usdt = probe->kind->family == &usdt_family;
	AUTO_FREE char *source = is_usdt ? NULL : user_function_source_name(site->name, true);
	AUTO_FREE char *file = NULL;

	if (probe->options->per_function)
		return xstrdup(source ?: site->name);
	if (!is_usdt && !probe->is_pattern)
		return xasprintf("%s/%s", probe->kind->name, probe->target);
	user_target_split(probe->target, probe->host, &file);
	return xasprintf("%s/%s:%s", probe->kind->name, file, source ?: site->name);
}

static char *name_kernel_site(const struct probe *probe, const struct probe_site *site)
{
	const char *kind = probe->kind->name, *name = probe->target;

	if (is_wildcard(name))
		name = site->name + (probe_is(probe, PROBE_SYSCALL) ? strlen(SYSCALL_PREFIX) : 0);
	if (probe->takes_any_mechanism)
		kind = probe_is(probe, PROBE_RETURN) ? "return" : "entry";
	return probe->options->per_function ? xstrdup(name) : xasprintf("%s/%s", kind, name);
}

static char *name_siteless(const struct probe *probe)
{
	if (probe_is(probe, PROBE_BEGIN | PROBE_END))
		return xstrdup(probe_is(probe, PROBE_BEGIN) ? "BEGIN" : "END");
	if (probe->kind->family == &own_call_family)
		return xasprintf("EVERY/%s", probe->target);
	if (!probe->target || probe->unattached)
		return xstrdup(bpf_program__section_name(probe->program));
	if (probe->kind->family->hook == HOOK_FUNCTION)
		return name_kernel_site(probe, &(struct probe_site){ .name = probe->target });
	return xasprintf("%s/%s", probe->kind->name, probe->target);
}

char *site_name(const struct probe *probe, const struct probe_site *site)
{
	const struct probe_family *family = probe->kind->family;

	if (!site)
		return name_siteless(probe);
	if (family == &tracepoint_family)
		return name_tracepoint(probe, site);
	if (family == &uprobe_family || family == &usdt_family)
		return name_user_site(probe, site);
	return name_kernel_site(probe, site);
}

static int publish_in(struct schema *schema, const struct intern *names, struct error *err)
{
	bool has_any = false;

	if (!schema)
		return 0;
	vec_for_each(field, &schema->fields) {
		if (!field->is_probe)
			continue;
		has_any = true;
		vec_for_each(name, &names->entries)
			vec_push(&field->enumerators, (struct enumerator){ xstrdup((*name)->bytes),
									   (*name)->index + 1 });
	}
	return has_any ? schema_finish(schema, err) : 0;
}

int site_names_publish(struct script *script, struct error *err)
{
	const struct intern *names = &script->probes->names;

	vec_for_each(output, &script->outputs)
		if (output->owns_schema && publish_in(output->schema, names, err))
			return -1;
	vec_for_each(aggregate, &script->aggregates)
		if (publish_in(aggregate->key_schema, names, err) ||
		    publish_in(aggregate->value_schema, names, err))
			return -1;
	return 0;
}
