#include "script/object/settings.h"

#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "script/object/values.h"
#include "script/plain/entries.h"

/* The loader of a plain script may set any of its variables. */
static bool can_set(const struct script *script, const struct global *global)
{
	return global->is_option || (!script->uses_header && global_can_change(global));
}

/* Returns 1 if the script has the option, 0 if not, or -1. */
static int set_option(const struct script *script, const char *name, const char *value,
		      struct suggestions *names, struct error *err)
{
	const struct btf *btf = bpf_object__btf(script->object);
	const char *members = name + strlen(names->typed);

	vec_for_each(global, &script->globals)
		if (can_set(script, global) && suggest_match(names, global->name))
			return value_parse_member(btf, *global, members, value, err) ?: 1;
	return 0;
}

static int refuse_name(const script_list *scripts, const struct suggestions *names, bool is_entry,
		       struct error *err)
{
	if (!scripts->count)
		return fail_usage(err, "--set %s: there is no script to take it", names->typed);
	fail_usage(err, "--set: %s has no %s %s",
		   scripts->count == 1 ? scripts->items[0]->name : "each script",
		   is_entry ? "map" : "option", names->typed);
	if (is_entry)
		return suggest_hint(names, err);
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
	AUTO_FREE char *whole = xstrndup(name, strcspn(name, ".["));
	const bool is_entry = name[strlen(whole)] == '[';
	struct suggestions names = { .typed = whole };
	bool found = false;

	if (!equals || equals == setting)
		return fail_usage(err, "--set takes NAME=VALUE, not '%s'", setting);
	vec_for_each(script, scripts) {
		const int result = is_entry ? entries_add(*script, name, equals + 1, &names, err) :
					      set_option(*script, name, equals + 1, &names, err);

		if (result < 0)
			return error_prefix(err, "--set %s", name);
		found |= result;
	}
	return found ? 0 : refuse_name(scripts, &names, is_entry, err);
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
