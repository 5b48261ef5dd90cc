#include "views/prometheus/labels.h"

#include <ctype.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "views/names.h"
#include "views/prometheus/naming.h"

/* Prometheus's own labels, and ours. */
static const char *const reserved[] = { "le", "quantile", "overflow", "source", "whole_machine" };

struct search {
	struct key_parts *parts;
	struct intern label_names;
	struct out path; /* the names of the members that lead to a field */
	u32 size;
	bool in_value;
};

static void add_label(struct search *search, const struct field *field, u32 offset)
{
	const char *path = out_text(&search->path) + strspn(out_text(&search->path), "_");
	const bool is_stack = field && field->display == DISPLAY_STACK;
	struct out name = {};

	if (is_stack && (!*path || !strcmp(path, "stack")))
		path = "function";
	else if (!*path || isdigit(*path))
		out_string(&name, search->in_value ? "value" : "key");
	out_string(&name, path);
	while (intern_bytes(&search->label_names, name.data, name.size)->value++)
		out_char(&name, '_');
	out_text(&name);
	vec_push(&search->parts->labels,
		 (struct key_part){ name.data, field, offset, search->in_value });
}

/* Any other member of a value says whose entry it is, as a comm or a pid does. */
static bool is_amount(const struct field *field)
{
	return field->kind == FIELD_INTEGER && strcmp(field->name, "pid") != 0 &&
	       strcmp(field->name, "tgid") != 0 &&
	       (field->display == DISPLAY_PLAIN || field->display == DISPLAY_DURATION ||
		field->display == DISPLAY_BYTES);
}

/* NOLINTNEXTLINE(misc-no-recursion): a schema's depth is bounded. */
static void find_in(struct search *search, const struct field *field, u64 base)
{
	const u64 offset = base + field->offset;
	const size_t outer = search->path.size;
	const bool is_plain = field->display == DISPLAY_PLAIN;

	if (!field->size || offset + field->size > search->size)
		return;
	if (*field->name)
		out_char(&search->path, '_');
	out_snake_case(&search->path, field->name, strlen(field->name));
	if (field->kind == FIELD_STRUCT && is_plain) {
		for_each_member(member, field)
			find_in(search, member, offset);
	} else if (search->in_value && field->kind == FIELD_ARRAY && is_plain && field[1].size) {
		const size_t array = search->path.size;

		for (u32 i = 0; i < MIN(field->count, field->size / field[1].size); i++) {
			search->path.size = array;
			out_printf(&search->path, "_%u", i);
			find_in(search, field + 1, offset + (u64)i * field[1].size);
		}
	} else if (search->in_value && is_amount(field)) {
		vec_push(
			&search->parts->numbers,
			(struct key_part){ xstrdup(out_text(&search->path)), field, offset, true });
	} else {
		add_label(search, field, offset);
	}
	search->path.size = outer;
}

static void find_in_schema(struct search *search, const struct schema *schema, u32 size)
{
	search->size = size;
	if (schema && schema->fields.count)
		find_in(search, schema->fields.items, 0);
	else if (schema && !search->in_value)
		add_label(search, NULL, 0);
}

void key_parts_find(struct key_parts *parts, const struct aggregate_rows *rows)
{
	struct search search = { .parts = parts };

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		intern_bytes(&search.label_names, reserved[i], strlen(reserved[i]))->value++;
	find_in_schema(&search, rows->key_schema, rows->aggregate.head.key_size);
	search.in_value = true;
	find_in_schema(&search, rows->value_schema, rows->aggregate.head.value_size);
	intern_free(&search.label_names);
	out_free(&search.path);
}

void key_parts_free(struct key_parts *parts)
{
	vec_for_each(label, &parts->labels)
		free(label->name);
	vec_for_each(number, &parts->numbers)
		free(number->name);
	vec_free(&parts->labels);
	vec_free(&parts->numbers);
}

static bool says_ipv4(const struct schema *schema, const u8 *data, u32 size)
{
	const struct field *family = schema->type.family;

	return family && family->offset + family->size <= size &&
	       scalar_load(family, data + family->offset) == AF_INET;
}

static void put_value(struct out *out, const struct key_part *label, struct aggregate_rows *rows,
		      u32 row)
{
	const struct aggregate *aggregate = &rows->aggregate;
	const struct schema *schema = label->in_value ? rows->value_schema : rows->key_schema;
	const u32 size = label->in_value ? aggregate->head.value_size : aggregate->head.key_size;
	const u8 *data =
		label->in_value ? aggregate_value(aggregate, row) : aggregate_key(aggregate, row);
	const struct field *field = label->field;
	const enum field_display display = field ? field->display : DISPLAY_PLAIN;
	const struct value value = { &(struct value_type){ .root = field }, data + label->offset,
				     field ? field->size : size, .context = &rows->context };

	if (display == DISPLAY_STACK) {
		const struct frame *leaf = aggregate_rows_leaf(rows, value.data, value.size);
		AUTO(out_free) struct out name = {};

		if (leaf)
			frame_name(&name, leaf);
		escape_name(out, out_text(&name));
	} else if (display == DISPLAY_DURATION || display == DISPLAY_BYTES) {
		/* Not rounded, as for people: that would merge keys. */
		out_integer128(out, scalar_load_wide(field, value.data), field->is_signed);
	} else if (display == DISPLAY_ADDRESS && says_ipv4(schema, data, size)) {
		out_ip_address(out, value.data, sizeof(u32));
	} else {
		value_print_bare(out, &value);
	}
}

void key_parts_put_labels(struct out *labels, const struct key_parts *parts,
			  struct aggregate_rows *rows, u32 row)
{
	vec_for_each(label, &parts->labels) {
		out_bytes(labels, label->name, strlen(label->name) + 1);
		put_value(labels, label, rows, row);
		out_char(labels, '\0');
	}
}
