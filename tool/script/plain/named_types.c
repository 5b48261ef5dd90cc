#include "script/plain/named_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* The TYPE of MAP=TYPE, without `struct` or `union`. NULL if it is not an identifier. */
static const char *type_name_in(const char *option, bool *is_union)
{
	const char *name = strchr(option, '=');

	if (!name++)
		return NULL;
	*is_union = starts_with(name, "union ");
	if (*is_union || starts_with(name, "struct "))
		name = strchr(name, ' ') + 1;
	return *name && !name[strspn(name, NAME_CHARACTERS)] ? name : NULL;
}

static bool names_map(const char *option, const char *map)
{
	return starts_with(option, map) && option[strlen(map)] == '=';
}

char *named_types_definition(const struct output_options *options)
{
	struct out text = {};
	bool is_union;

	vec_for_each(option, &options->types) {
		const char *name = type_name_in(*option, &is_union);

		if (name)
			out_printf(
				&text,
				"%s%s %s *const volatile " BTL_PREFIX "named_%zu BTL_NOTE = 0;",
				text.size ? "" : "BTL_NAMED_TYPES=", is_union ? "union" : "struct",
				name, (size_t)(option - options->types.items));
	}
	return text.size ? (char *)out_text(&text) : NULL;
}

static int find_type(const struct script *script, const char *name, u32 *found, struct error *err)
{
	const struct btf *btf = bpf_object__btf(script->object);
	struct suggestions near = { .typed = name };

	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *candidate = btf__name_by_offset(btf, type->name_off) ?: "";

		if ((btf_is_composite(type) || btf_is_typedef(type) || btf_is_int(type)) &&
		    !name_is_ours(candidate) && suggest_match(&near, candidate)) {
			*found = id;
			return 0;
		}
	}
	fail_usage(err, "--type: %s has no type %s in its BTF", script->name, name);
	if (near.count)
		return suggest_hint(&near, err);
	return error_hint(err, "a global variable that points at the type keeps it there");
}

int named_type_find(const struct script *script, const char *map,
		    const struct output_options *options, u32 *type, struct error *err)
{
	bool is_union;

	vec_for_each(option, &options->types) {
		const char *name = type_name_in(*option, &is_union);

		if (name && names_map(*option, map) && find_type(script, name, type, err))
			return -1;
	}
	return 0;
}

static int check_type_option(const script_list *scripts, const char *option, struct error *err)
{
	AUTO_FREE char *map = xstrndup(option, strcspn(option, "="));
	struct suggestions near = { .typed = map };
	bool is_union;

	if (!type_name_in(option, &is_union))
		return fail_usage(err, "--type %s: expected MAP=TYPE, such as events=event",
				  option);
	vec_for_each(script, scripts)
		vec_for_each(output, &(*script)->outputs)
			if (!output->schema->print_text &&
			    suggest_match(&near, output->schema->name))
				return 0;
	fail_usage(err, "--type %s: no script sends to a map named %s", option, map);
	return suggest_hint(&near, err);
}

int named_types_check(const script_list *scripts, const struct output_options *options,
		      struct error *err)
{
	vec_for_each(option, &options->types)
		if (check_type_option(scripts, *option, err))
			return -1;
	return 0;
}
