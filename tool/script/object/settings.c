#include "script/object/settings.h"

#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "script/object/values.h"

/* Returns 1 if the script has the option, 0 if not, or -1. */
static int set_option(const struct script *script, const char *value, struct suggestions *names,
		      struct error *err)
{
	const struct btf *btf = bpf_object__btf(script->object);

	vec_for_each(global, &script->globals)
		if (global->is_option && suggest_match(names, global->name))
			return value_parse(btf, global, value, err) ?: 1;
	return 0;
}

static int refuse_name(const script_list *scripts, const struct suggestions *names,
		       struct error *err)
{
	if (!scripts->count)
		return fail_usage(err, "--set %s: there is no script to take it", names->typed);
	fail_usage(err, "--set: %s has no option %s",
		   scripts->count == 1 ? scripts->items[0]->name : "each script", names->typed);
	vec_for_each(script, scripts)
		if (global_find(&(*script)->globals, names->typed, NULL))
			return error_hint(err,
					  "declare that variable with PARAM(), or const volatile");
	if (names->count)
		return suggest_hint(names, err);
	return error_hint(err, "`bpftrace-lite run SCRIPT --help` lists a script's options");
}

static int apply(const script_list *scripts, const char *setting, struct error *err)
{
	const char *equals = strchr(setting, '=');
	AUTO_FREE char *name = xstrndup(setting, strcspn(setting, "="));
	struct suggestions names = { .typed = name };
	bool found = false;

	if (!equals || equals == setting)
		return fail_usage(err, "--set takes NAME=VALUE, not '%s'", setting);
	vec_for_each(script, scripts) {
		const int result = set_option(*script, equals + 1, &names, err);

		if (result < 0)
			return error_prefix(err, "--set %s", name);
		found |= result;
	}
	return found ? 0 : refuse_name(scripts, &names, err);
}

int settings_apply(const script_list *scripts, const string_list *settings, struct error *err)
{
	vec_for_each(setting, settings)
		if (apply(scripts, *setting, err))
			return -1;
	return 0;
}

void settings_describe(const struct script *script, struct out *out)
{
	const struct btf *btf = bpf_object__btf(script->object);

	vec_for_each(global, &script->globals) {
		const size_t start = out->size;

		if (!global->is_option)
			continue;
		out_printf(out, "      --set %s=", global->name);
		value_print(btf, global, out);
		out_align_left(out, start, 39);
		out_char(out, ' ');
		value_print_type(btf, global, out);
		out_char(out, '\n');
	}
}

void settings_in_force(const struct script *script, struct out *out)
{
	const size_t start = out->size;

	vec_for_each(global, &script->globals) {
		if (!global->is_option)
			continue;
		out_printf(out, "%s%s=", out->size > start ? " " : "", global->name);
		value_print(bpf_object__btf(script->object), global, out);
	}
}
