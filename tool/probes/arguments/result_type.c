#include "probes/arguments/result_type.h"

#include <bpf/btf.h>

#include "kernel/btf.h"

bool kernel_result_type(const char *function, struct result_type *type)
{
	struct error ignored;
	const struct btf *btf = kernel_btf(&ignored);
	int id = btf ? btf__find_by_name_kind(btf, function, BTF_KIND_FUNC) : -1;
	const struct btf_type *returned;

	if (id <= 0)
		return false;
	*type = (struct result_type){};
	id = btf__resolve_type(btf, btf__type_by_id(btf, btf__type_by_id(btf, id)->type)->type);
	if (id <= 0)
		return true;
	returned = btf__type_by_id(btf, id);
	type->is_pointer = btf_is_ptr(returned);
	type->size = type->is_pointer ? sizeof(u64) : MIN(returned->size, sizeof(u64));
	if (btf_is_int(returned))
		type->is_signed = btf_int_encoding(returned) & BTF_INT_SIGNED;
	else if (btf_is_any_enum(returned)) /* older BTF does not tell, and C's default is int */
		type->is_signed = btf_kflag(returned) || returned->size == sizeof(int);
	return true;
}

/* Its bytes stay in the payload, as padding. */
static void remove_field(struct schema *schema, u32 index)
{
	field_free(&schema->fields.items[index]);
	schema->fields.count--;
	memmove(&schema->fields.items[index], &schema->fields.items[index + 1],
		(schema->fields.count - index) * sizeof(*schema->fields.items));
	schema->fields.items->extent--;
	schema->duration_field -= schema->duration_field > index;
	schema->subject_field -= schema->subject_field > index;
}

static void retype(struct schema *schema, struct result_type type)
{
	struct error ignored;

	for (u32 i = 1; i < schema->fields.count; i++) {
		struct field *field = &schema->fields.items[i];

		if (strcmp(field->name, "result") != 0)
			continue;
		field->is_signed = type.is_signed;
		if (type.is_pointer && field->display == DISPLAY_PLAIN)
			field->display = DISPLAY_HEX;
		if (!type.size)
			remove_field(schema, i);
		schema_finish(schema, &ignored);
		return;
	}
}

void result_type_show(const struct probe *probe, struct result_type type)
{
	if (probe->options->two_probes ? type.size : !probe->options->times_calls)
		return;
	vec_for_each(output, &probe->script->outputs)
		retype(output->schema, type);
}
