/* From libtraceevent's tree of a print format to a trace_program. */
#include <ctype.h>

#include "base/alloc.h"
#include "base/text/escape.h"
#include "records/tracepoint/program.h"

#define MAX_DEPTH 32

/* NOLINTBEGIN(misc-no-recursion): the depth is bounded. */

struct compiler {
	const struct trace_layout *layout;
	struct trace_program *program;
	bool failed;
};

typedef const struct trace_node *(*node_compiler)(struct compiler *compiler,
						  const struct tep_print_arg *arg, u32 depth);

static const char *const operators[] = {
	[TRACE_ADD] = "+",	[TRACE_SUBTRACT] = "-",	   [TRACE_MULTIPLY] = "*",
	[TRACE_DIVIDE] = "/",	[TRACE_REMAINDER] = "%",   [TRACE_AND] = "&",
	[TRACE_OR] = "|",	[TRACE_SHIFT_LEFT] = "<<", [TRACE_SHIFT_RIGHT] = ">>",
	[TRACE_BOTH] = "&&",	[TRACE_EITHER] = "||",	   [TRACE_EQUAL] = "==",
	[TRACE_UNEQUAL] = "!=", [TRACE_LESS] = "<",	   [TRACE_AT_MOST] = "<=",
	[TRACE_GREATER] = ">",	[TRACE_AT_LEAST] = ">=",
};

static struct trace_node *add_node(struct compiler *compiler, struct trace_node node)
{
	vec_push(&compiler->program->nodes, xmemdup(&node, sizeof(node)));
	return *vec_last(&compiler->program->nodes);
}

static const struct trace_node *give_up(struct compiler *compiler)
{
	compiler->failed = true;
	return NULL;
}

static const struct trace_node *constant(struct compiler *compiler, u64 number)
{
	return add_node(compiler, (struct trace_node){ .op = TRACE_NUMBER, .number = number });
}

static const struct trace_node *binary(struct compiler *compiler, enum trace_op op,
				       const struct trace_node *left,
				       const struct trace_node *right)
{
	return add_node(compiler, (struct trace_node){ .op = op, .left = left, .right = right });
}

static const struct trace_field *find_field(const struct compiler *compiler, const char *name)
{
	vec_for_each(field, &compiler->layout->fields)
		if (name && !strcmp(field->name, name))
			return field;
	return NULL;
}

static const struct trace_node *load(struct compiler *compiler, u32 offset, u32 size)
{
	return add_node(compiler,
			(struct trace_node){ .op = TRACE_LOAD, .number = offset, .size = size });
}

/* The library's casts cut a number to size, and never extend its sign. */
static u64 mask_of_cast(const char *type)
{
	static const struct {
		const char *name;
		u64 mask;
	} casts[] = {
		{ "u8", 0xff },	       { "s8", 0xff },	      { "char", 0xff },
		{ "u16", 0xffff },     { "s16", 0xffff },     { "short", 0xffff },
		{ "u32", UINT32_MAX }, { "s32", UINT32_MAX }, { "int", UINT32_MAX },
	};

	if (!strncmp(type, "unsigned ", strlen("unsigned ")))
		type += strlen("unsigned ");
	for (size_t i = 0; i < ARRAY_SIZE(casts); i++)
		if (!strcmp(type, casts[i].name))
			return casts[i].mask;
	return UINT64_MAX;
}

static const struct trace_node *compile_element(struct compiler *compiler,
						const struct tep_print_arg_op *op)
{
	const struct trace_field *field = op->left->type == TEP_PRINT_FIELD ?
						  find_field(compiler, op->left->field.name) :
						  NULL;
	u64 index;

	if (!field || !field->element_size || field->is_dynamic ||
	    op->right->type != TEP_PRINT_ATOM)
		return give_up(compiler);
	index = strtoull(op->right->atom.atom, NULL, 0);
	if (index >= field->size / field->element_size)
		return give_up(compiler);
	return load(compiler, field->offset + index * field->element_size, field->element_size);
}

static const struct trace_node *compile_number(struct compiler *compiler,
					       const struct tep_print_arg *arg, u32 depth);

static const struct trace_node *compile_choice(struct compiler *compiler,
					       const struct tep_print_arg_op *op, u32 depth,
					       node_compiler compile)
{
	struct trace_node node = { .op = TRACE_CHOICE };

	if (!op->right || op->right->type != TEP_PRINT_OP)
		return give_up(compiler);
	node.condition = compile_number(compiler, op->left, depth + 1);
	node.left = compile(compiler, op->right->op.left, depth + 1);
	node.right = compile(compiler, op->right->op.right, depth + 1);
	return add_node(compiler, node);
}

static const struct trace_node *compile_operator(struct compiler *compiler,
						 const struct tep_print_arg_op *op, u32 depth)
{
	const struct trace_node *right;

	if (!op->op || !op->left || !op->right)
		return give_up(compiler);
	if (!strcmp(op->op, "["))
		return compile_element(compiler, op);
	if (!strcmp(op->op, "?"))
		return compile_choice(compiler, op, depth, compile_number);
	right = compile_number(compiler, op->right, depth + 1);
	if (!strcmp(op->op, "!"))
		return binary(compiler, TRACE_EQUAL, constant(compiler, 0), right);
	if (!strcmp(op->op, "~"))
		return binary(compiler, TRACE_SUBTRACT, constant(compiler, UINT64_MAX), right);
	for (enum trace_op known = TRACE_ADD; known < ARRAY_SIZE(operators); known++)
		if (!strcmp(op->op, operators[known]))
			return binary(compiler, known,
				      compile_number(compiler, op->left, depth + 1), right);
	return give_up(compiler);
}

static const struct trace_node *compile_number(struct compiler *compiler,
					       const struct tep_print_arg *arg, u32 depth)
{
	const struct trace_field *field;

	if (!arg || depth > MAX_DEPTH)
		return give_up(compiler);
	switch (arg->type) {
	case TEP_PRINT_NULL: /* what stands left of a unary operator */
		return constant(compiler, 0);
	case TEP_PRINT_ATOM:
		return constant(compiler, strtoull(arg->atom.atom, NULL, 0));
	case TEP_PRINT_FIELD:
		field = find_field(compiler, arg->field.name);
		return field ? load(compiler, field->offset, field->size) : give_up(compiler);
	case TEP_PRINT_TYPE:
		if (mask_of_cast(arg->typecast.type) == UINT64_MAX)
			return compile_number(compiler, arg->typecast.item, depth + 1);
		return binary(compiler, TRACE_AND,
			      compile_number(compiler, arg->typecast.item, depth + 1),
			      constant(compiler, mask_of_cast(arg->typecast.type)));
	case TEP_PRINT_OP:
		return compile_operator(compiler, &arg->op, depth);
	default:
		return give_up(compiler);
	}
}

static const struct trace_node *compile_names(struct compiler *compiler, struct trace_node head,
					      const struct tep_print_flag_sym *name)
{
	struct trace_node *node = add_node(compiler, head);

	for (; name; name = name->next) {
		if (!name->value || !name->str || !isdigit((u8)*name->value))
			return give_up(compiler);
		vec_push(&node->names,
			 (struct trace_name){ strtoull(name->value, NULL, 0), name->str });
	}
	return node;
}

static const struct trace_node *compile_string_field(struct compiler *compiler, const char *name,
						     bool is_dynamic)
{
	const struct trace_field *field = find_field(compiler, name);

	if (!field || !field->element_size || field->is_dynamic != is_dynamic)
		return give_up(compiler);
	return add_node(compiler, (struct trace_node){ .op = TRACE_STRING, .field = field });
}

static const struct trace_node *compile_string(struct compiler *compiler,
					       const struct tep_print_arg *arg, u32 depth)
{
	struct trace_node node = { .op = TRACE_TEXT };

	if (!arg || depth > MAX_DEPTH)
		return give_up(compiler);
	switch (arg->type) {
	case TEP_PRINT_ATOM:
		node.text = arg->atom.atom;
		return add_node(compiler, node);
	case TEP_PRINT_FIELD:
		return compile_string_field(compiler, arg->field.name, false);
	case TEP_PRINT_STRING:
		return compile_string_field(compiler, arg->string.string, true);
	case TEP_PRINT_SYMBOL:
		node.op = TRACE_SYMBOLIC;
		node.left = compile_number(compiler, arg->symbol.field, depth + 1);
		return compile_names(compiler, node, arg->symbol.symbols);
	case TEP_PRINT_FLAGS:
		node.op = TRACE_FLAGS;
		node.left = compile_number(compiler, arg->flags.field, depth + 1);
		node.text = arg->flags.delim ?: "";
		return compile_names(compiler, node, arg->flags.flags);
	case TEP_PRINT_OP:
		if (arg->op.op && !strcmp(arg->op.op, "?"))
			return compile_choice(compiler, &arg->op, depth, compile_string);
		return give_up(compiler);
	default:
		return give_up(compiler);
	}
}

/* NOLINTEND(misc-no-recursion) */

static const struct trace_node *compile_value(struct compiler *compiler,
					      const struct conversion *conversion,
					      const struct tep_print_arg *arg)
{
	const bool bare = conversion->width == NOT_GIVEN && conversion->precision == NOT_GIVEN;

	if (conversion->width == FROM_ARGUMENT || conversion->precision == FROM_ARGUMENT ||
	    MAX(conversion->width, conversion->precision) > CONVERSION_MAX_WIDTH ||
	    conversion->plus || conversion->space)
		return give_up(compiler);
	if (conversion->kind == CONVERT_STRING &&
	    (bare || arg->type == TEP_PRINT_FIELD || arg->type == TEP_PRINT_STRING))
		return compile_string(compiler, arg, 0);
	if (conversion->kind == CONVERT_INTEGER || (bare && conversion->kind == CONVERT_SYMBOL) ||
	    (bare && conversion->kind == CONVERT_POINTER && conversion->letter == 'p'))
		return compile_number(compiler, arg, 0);
	return give_up(compiler);
}

static void add_text(struct compiler *compiler, const char *text, size_t size)
{
	struct out escaped = {};

	compiler->failed |= memchr(text, '\\', size) != NULL;
	escape_text(&escaped, text, size);
	stencil_add_text(&compiler->program->stencil, escaped.data, escaped.size);
	out_free(&escaped);
}

static void add_value(struct compiler *compiler, const struct conversion *conversion,
		      const struct trace_node *value)
{
	struct trace_program *program = compiler->program;
	const struct trace_piece piece = { *conversion, value };

	if (value && value->op == TRACE_LOAD && !compiler->layout->swapped &&
	    stencil_add_integer(&program->stencil,
				(struct stencil_integer){ value->number, value->size, false },
				conversion))
		return;
	vec_push(&program->pieces, xmemdup(&piece, sizeof(piece)));
	stencil_add_hole(&program->stencil, *vec_last(&program->pieces));
}

static void compile_pieces(struct compiler *compiler, const char *text,
			   const struct tep_print_arg *arg)
{
	for (const char *percent; !compiler->failed && (percent = strchr(text, '%'));) {
		struct conversion conversion;

		add_text(compiler, text, percent - text);
		text = conversion_parse(percent, &conversion);
		if (text == percent + 2 && conversion.kind == CONVERT_PERCENT) {
			add_text(compiler, "%", 1);
		} else if (!arg || memchr(percent, 'j', text - percent) ||
			   memchr(percent, 't', text - percent)) {
			give_up(compiler);
		} else {
			add_value(compiler, &conversion, compile_value(compiler, &conversion, arg));
			arg = arg->next;
		}
	}
	add_text(compiler, text, strlen(text));
}

struct trace_program *trace_program_compile(const struct tep_event *event,
					    const struct trace_layout *layout)
{
	struct compiler compiler = { .layout = layout };

	/*
	 * Left to the library: events with a plugin, formats that failed to parse, and ftrace's
	 * own.
	 */
	if (event->handler || event->flags || !event->print_fmt.format)
		return NULL;
	compiler.program = NEW(struct trace_program);
	compiler.program->layout = layout;
	compiler.program->stencil.fill = trace_program_fill_hole;
	compile_pieces(&compiler, event->print_fmt.format, event->print_fmt.args);
	if (!compiler.failed)
		return compiler.program;
	trace_program_free(compiler.program);
	return NULL;
}

void trace_program_free(struct trace_program *program)
{
	if (!program)
		return;
	vec_for_each(piece, &program->pieces)
		free(*piece);
	vec_for_each(node, &program->nodes) {
		vec_free(&(*node)->names);
		free(*node);
	}
	stencil_free(&program->stencil);
	vec_free(&program->pieces);
	vec_free(&program->nodes);
	free(program);
}
