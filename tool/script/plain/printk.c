#include "script/plain/printk.h"

#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "bpftrace-lite/plain_abi.h"
#include "records/values/conversion.h"
#include "script/object/rows.h"

/* What the kernel's BPF printk has after a %, and our printf spells otherwise. */
static const struct {
	const char *theirs, *ours;
} spellings[] = {
	{ "pks", "s" }, { "pus", "s" },	  { "pK", "p" },
	{ "pB", "pS" }, { "pi4", "pI4" }, { "pi6", "pI6" },
};

/* Appends the conversion at `percent` in our spelling, and returns what follows it. */
static const char *respell(const char *percent, struct out *text)
{
	const char *letters = percent + 1 + strspn(percent + 1, "-+ #0123456789.");
	struct conversion conversion;
	const char *end = conversion_parse(percent, &conversion);

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		if (starts_with(letters, spellings[i].theirs)) {
			out_bytes(text, percent, letters - percent);
			out_string(text, spellings[i].ours);
			return letters + strlen(spellings[i].theirs);
		}
	}
	out_bytes(text, percent, end - percent);
	return end;
}

/* Describes the argument as the conversion takes it. False for one that the kernel lacks too. */
static bool describe(const struct conversion *conversion, struct field *field, u16 *read)
{
	if (conversion->width == FROM_ARGUMENT || conversion->precision == FROM_ARGUMENT ||
	    MAX(conversion->width, conversion->precision) > CONVERSION_MAX_WIDTH)
		return false;
	switch (conversion->kind) {
	case CONVERT_INTEGER:
	case CONVERT_CHAR:
		field->size = MAX(conversion->size, sizeof(u32));
		field->is_signed = conversion_is_signed(conversion);
		return true;
	case CONVERT_POINTER:
	case CONVERT_SYMBOL:
		field->size = sizeof(u64);
		return true;
	case CONVERT_STRING:
		field->kind = FIELD_STRING;
		field->size = field->count = *read = BTL_PRINTK_STRING;
		return true;
	case CONVERT_IPV4:
	case CONVERT_IPV6:
		field->size = *read = conversion->kind == CONVERT_IPV4 ? 4 : 16;
		return true;
	default:
		return false;
	}
}

/* False if the conversion is to be shown as it is written: it is unknown, or has no argument. */
static bool add_argument(struct schema *schema, struct btl_printk_plan *plan, u32 index,
			 const struct conversion *conversion)
{
	struct field field = { .offset = index * sizeof(u64), .extent = 1 };

	if (index >= plan->count || !describe(conversion, &field, &plan->reads[index]))
		return false;
	if (plan->reads[index])
		field.offset = plan->size;
	plan->size += plan->reads[index];
	field.name = xasprintf("arg%u", index + 1);
	vec_push(&schema->fields, field);
	return true;
}

/* Each call is a line, so the newlines around its text are dropped. */
static struct schema *schema_from_format(const char *format, struct btl_printk_plan *plan)
{
	struct schema *schema = schema_unknown("printf");
	struct out text = {};
	u32 index = 0;

	vec_push(&schema->fields, (struct field){ .name = xstrdup(""), .kind = FIELD_STRUCT });
	plan->size = plan->count * sizeof(u64);
	memset(plan->reads, 0, sizeof(plan->reads));
	format += strspn(format, "\n");
	for (const char *percent; (percent = strchr(format, '%'));) {
		struct conversion conversion;
		size_t start;

		out_bytes(&text, format, percent - format);
		start = text.size;
		format = respell(percent, &text);
		conversion_parse(out_text(&text) + start, &conversion);
		if (conversion.kind == CONVERT_PERCENT ||
		    add_argument(schema, plan, index++, &conversion))
			continue;
		text.size = start;
		out_string(&text, "%%");
		format = percent + 1;
	}
	out_string(&text, format);
	while (text.size && text.data[text.size - 1] == '\n')
		text.size--;
	schema->print_text = xstrdup(out_text(&text));
	out_free(&text);
	schema->fields.items->size = plan->size;
	schema->fields.items->extent = schema->fields.count;
	return schema;
}

int printk_add_call(struct script *script, const struct constant *call, struct error *err)
{
	const struct constant place = constant_member(call, "plan");
	struct script_output output = { .map = rows_own_map(script), .row = rows_next(script) };
	struct btl_printk_plan plan = { .count = constant_number(&place, "count") };

	if (!output.map || place.size != sizeof(plan) || plan.count > BTL_PRINTK_ARGUMENTS)
		return fail(err, "a call that sends is not described in full");
	output.schema = schema_from_format(constant_text(call, "printk"), &plan);
	if (schema_finish(output.schema, err)) {
		schema_free(output.schema);
		return -1;
	}
	memcpy(place.value, &plan, sizeof(plan));
	if (plan.size > plan.count * sizeof(u64))
		script->largest_slot = MAX(script->largest_slot, plan.size);
	rows_assign(script, output, plan.size, constant_member(call, "first").value, true);
	return 0;
}

static bool calls_printk(const struct bpf_program *program)
{
	const struct bpf_insn *code = bpf_program__insns(program);

	for (size_t i = 0; i < bpf_program__insn_cnt(program); i++)
		if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg &&
		    (code[i].imm == BPF_FUNC_trace_printk || code[i].imm == BPF_FUNC_trace_vprintk))
			return true;
	return false;
}

void printk_note_trace_pipe(const struct script *script)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, script->object) {
		if (bpf_program__fd(program) < 0 || !calls_printk(program))
			continue;
		notice("%s writes to the kernel's trace_pipe, which is not shown; bpf_printk() is "
		       "shown if the tool compiles the script, unless it is called in a sleepable "
		       "program or in a section that only libbpf knows",
		       script->name);
		return;
	}
}
