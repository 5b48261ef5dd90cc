#include "cli/one_liner/key_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "bpftrace-lite/names_abi.h"
#include "kernel/btf.h"

#define KEYS_PREFIX BTL_PREFIX "keys_"
#define COMM_SIZE 16

static const struct known_call {
	const char *name;
	u32 argument_count;
	struct key_type type;
} known_calls[] = {
	{ "comm", 0, { KEY_STRING, "comm_t", .size = COMM_SIZE } },
	{ "user_str", 1, { KEY_STRING, "str_t", .size = KEY_STR_SIZE } },
	{ "kernel_str", 1, { KEY_STRING, "str_t", .size = KEY_STR_SIZE } },
	{ "pid", 0, { KEY_INTEGER, "u32", .size = sizeof(u32) } },
	{ "tid", 0, { KEY_INTEGER, "u32", .size = sizeof(u32) } },
	{ "probe", 0, { .text = "probe_t" } },
	{ "kernel_stack", 0, { .text = "callstack_t" } },
	{ "user_stack", 0, { .text = "callstack_t" } },
	{ "full_stack", 0, { .text = "callstack_t" } },
};

/* What scripts call the header's types: mostly their names without the prefix. */
static const struct {
	const char *own, *public;
} renamed[] = {
	{ BTL_STRING(BTL_IPV4_TYPE), "ipv4_t" },
	{ BTL_STRING(BTL_IPV6_TYPE), "ipv6_t" },
	{ "btl_stack", "callstack_t" },
};

static const struct known_call *known_call_of(const struct one_liner *liner, struct extent key)
{
	const struct known_call *found = NULL;
	AUTO_FREE char *name = NULL;
	extent_list arguments = {};
	struct extent word, inside;
	size_t at = key.start;

	if (!one_liner_next_word(liner, &at, key.end, &word) || word.start != key.start ||
	    !one_liner_arguments(liner, at, &inside) || inside.end + 1 != key.end)
		return NULL;
	name = one_liner_text(liner, word);
	one_liner_split(liner, inside, ',', &arguments);
	for (size_t i = 0; i < ARRAY_SIZE(known_calls); i++)
		if (!strcmp(name, known_calls[i].name) &&
		    arguments.count == known_calls[i].argument_count)
			found = &known_calls[i];
	vec_free(&arguments);
	return found;
}

static bool guess_use(const struct one_liner *liner, struct used_aggregate *aggregate,
		      const extent_list *keys)
{
	for (size_t i = 0; i < MIN(keys->count, aggregate->types.count); i++) {
		const struct known_call *call = known_call_of(liner, keys->items[i]);
		struct key_type type;

		if (!call)
			return false;
		type = call->type;
		type.text = xstrdup(type.text);
		uses_merge_type(&aggregate->types.items[i], type);
	}
	return true;
}

bool key_types_guess(const struct one_liner *liner, used_list *used)
{
	vec_for_each(aggregate, used)
		vec_for_each(keys, &aggregate->uses)
			if (!guess_use(liner, aggregate, keys))
				return false;
	return true;
}

static const char *name_of(const struct btf *btf, const struct btf_type *type)
{
	return btf__name_by_offset(btf, type->name_off) ?: "";
}

/* NULL unless it is one of the header's types that say how a value is shown. */
static const char *public_name(const char *name)
{
	const size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		if (!strcmp(name, renamed[i].own))
			return renamed[i].public;
	if (!starts_with(name, BTL_PREFIX) || strcmp(name + length - 2, "_t") != 0)
		return NULL;
	return name + strlen(BTL_PREFIX);
}

static struct key_type string_type(u32 size, bool is_array)
{
	return (struct key_type){ KEY_STRING, xasprintf("STRING(%u)", size), size,
				  .is_array = is_array };
}

static char *print_type(const struct btf *btf, u32 id)
{
	AUTO(out_free) struct out text = {};
	struct btf_dump *printer = btf_printer_create(btf, &text);
	LIBBPF_OPTS(btf_dump_emit_type_decl_opts, options, .field_name = "");

	if (printer)
		btf_dump__emit_type_decl(printer, id, &options);
	btf_dump__free(printer);
	return xstrdup(out_text(&text));
}

static struct key_type type_of(const struct btf *btf, u32 id, bool is_literal)
{
	const u32 bare_id = MAX(btf__resolve_type(btf, id), 0), size = btf__resolve_size(btf, id);
	const struct btf_type *bare = btf__type_by_id(btf, bare_id), *type;
	const bool is_string =
		btf_is_struct(bare) && starts_with(name_of(btf, bare), "btl_string_");
	u32 named = bare_id;

	for (type = btf__type_by_id(btf, id);; type = btf__type_by_id(btf, id = type->type)) {
		const char *name = name_of(btf, type);

		if (public_name(name))
			return (struct key_type){ is_string ? KEY_STRING : KEY_OTHER,
						  xstrdup(public_name(name)), .size = size };
		if (!btf_is_mod(type) && !btf_is_typedef(type))
			break;
		if (btf_is_typedef(type) && !starts_with(name, BTL_PREFIX))
			named = id;
	}
	if (is_string ||
	    (btf_is_array(bare) && btf_array(bare)->nelems == size &&
	     !strcmp(name_of(btf,
			     btf__type_by_id(btf, btf__resolve_type(btf, btf_array(bare)->type))),
		     "char")))
		return string_type(size, !is_string && !is_literal);
	if (btf_is_ptr(bare))
		return (struct key_type){ KEY_POINTER, xstrdup("const void *"), .size = size };
	if (btf_is_int(bare) && !(btf_int_encoding(bare) & BTF_INT_BOOL) && size <= sizeof(u64)) {
		const bool is_signed = btf_int_encoding(bare) & BTF_INT_SIGNED;

		return (struct key_type){ KEY_INTEGER,
					  xasprintf("%c%u", is_signed ? 's' : 'u', size * CHAR_BIT),
					  size, .is_signed = is_signed };
	}
	return (struct key_type){ .text = print_type(btf, *name_of(btf, bare) ? bare_id : named) };
}

static void read_use(const struct btf *btf, const struct btf_type *keys,
		     struct used_aggregate *aggregate)
{
	for (size_t i = 0; i < MIN(btf_vlen(keys) / 2U, aggregate->types.count); i++) {
		const struct btf_member *pair = btf_members(keys) + 2 * i;

		uses_merge_type(
			&aggregate->types.items[i],
			type_of(btf, pair[0].type, btf__resolve_size(btf, pair[1].type) > 0));
	}
}

void key_types_read(const struct out *object, used_list *used)
{
	struct bpf_object *opened = bpf_object__open_mem(object->data, object->size, NULL);
	const struct btf *btf = opened ? bpf_object__btf(opened) : NULL;

	uses_forget_types(used);
	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = name_of(btf, type);

		if (!btf_is_struct(type) || !starts_with(name, KEYS_PREFIX))
			continue;
		vec_for_each(aggregate, used)
			if (!strcmp(name + strlen(KEYS_PREFIX), aggregate->name))
				read_use(btf, type, aggregate);
	}
	bpf_object__close(opened);
}

static int check_key(const struct used_aggregate *aggregate, const struct key_type *type,
		     struct error *err)
{
	if (!type->text) {
		fail(err, "cannot tell the type of this key of %s", aggregate->name);
		return error_hint(err, "declare it before the probes: %s(%s, KEY_TYPE);",
				  aggregate->macro, aggregate->name);
	}
	if (type->is_mixed && !uses_is_untyped_stopwatch(aggregate)) {
		fail_usage(err, "this key of %s has another type in another use", aggregate->name);
		return error_hint(err, "cast them to one type, or give each use a name of its own");
	}
	if (starts_with(type->text, "struct " BTL_PREFIX) && strstr(type->text, "_loc")) {
		fail_usage(err, "this field only says where its data is");
		return error_hint(err, "write kernel_str(tracepoint_data(FIELD))");
	}
	return 0;
}

int key_types_check(const struct one_liner *liner, const used_list *used, struct error *err)
{
	vec_for_each(aggregate, used)
		for (size_t i = 0; i < aggregate->types.count; i++)
			if (check_key(aggregate, &aggregate->types.items[i], err))
				return one_liner_blame(liner, aggregate->uses.items->items[i].start,
						       err);
	return 0;
}
