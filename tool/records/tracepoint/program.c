#include "records/tracepoint/program.h"

#include "base/text/escape.h"

struct hit {
	const struct trace_layout *layout;
	const u8 *data;
	size_t size;
	const struct payload_context *context;
};

static u64 apply(enum trace_op op, u64 left, u64 right)
{
	switch (op) {
	case TRACE_ADD:
		return left + right;
	case TRACE_SUBTRACT:
		return left - right;
	case TRACE_MULTIPLY:
		return left * right;
	case TRACE_DIVIDE:
		return right ? left / right : 0;
	case TRACE_REMAINDER:
		return right ? left % right : 0;
	case TRACE_AND:
		return left & right;
	case TRACE_OR:
		return left | right;
	case TRACE_SHIFT_LEFT:
		return left << right % 64;
	case TRACE_SHIFT_RIGHT:
		return left >> right % 64;
	case TRACE_BOTH:
		return left && right;
	case TRACE_EITHER:
		return left || right;
	case TRACE_EQUAL:
		return left == right;
	case TRACE_UNEQUAL:
		return left != right;
	case TRACE_LESS:
		return left < right;
	case TRACE_AT_MOST:
		return left <= right;
	case TRACE_GREATER:
		return left > right;
	default:
		return left >= right;
	}
}

static u64 calculate(const struct hit *hit, const struct trace_node *node);

/* Inlines the leaves, which are most nodes. Recursion is bounded by the program's depth. */
static inline u64 evaluate(const struct hit *hit, const struct trace_node *node)
{
	if (node->op == TRACE_LOAD)
		return trace_load(hit->layout, hit->data + node->number, node->size);
	return node->op == TRACE_NUMBER ? node->number : calculate(hit, node);
}

static u64 calculate(const struct hit *hit, const struct trace_node *node)
{
	if (node->op == TRACE_CHOICE)
		return evaluate(hit, evaluate(hit, node->condition) ? node->left : node->right);
	return apply(node->op, evaluate(hit, node->left), evaluate(hit, node->right));
}

static void print_text(struct out *out, const char *text)
{
	escape_text(out, text, strlen(text));
}

static void print_symbolic(struct out *out, const struct trace_node *node, u64 value)
{
	vec_for_each(name, &node->names) {
		if (name->value == value) {
			print_text(out, name->text);
			return;
		}
	}
	out_pointer(out, value);
}

/* libtraceevent treats flags as signed, and prints a negative one when no bit is set. */
static void print_flags(struct out *out, const struct trace_node *node, u64 value)
{
	const char *between = "";

	vec_for_each(name, &node->names) {
		if (!value && (s64)name->value < 0) {
			print_text(out, name->text);
			return;
		}
		if ((s64)name->value > 0 && (value & name->value) == name->value) {
			print_text(out, between);
			print_text(out, name->text);
			between = node->text;
			value &= ~name->value;
		}
	}
	if (value) {
		print_text(out, between);
		out_pointer(out, value);
	}
}

static void print_field(struct out *out, const struct hit *hit, const struct trace_field *field,
			const struct conversion *conversion)
{
	const size_t start = out->size;
	u32 size;
	const char *text =
		(const char *)trace_field_bytes(hit->layout, field, hit->data, hit->size, &size);

	if (!size && field->is_dynamic)
		return;
	size = strnlen(text, MIN(size, (u32)conversion->precision));
	escape_text(out, text, size);
	conversion_pad(out, conversion, start, size);
}

static void print_string(struct out *out, const struct hit *hit, const struct trace_piece *piece)
{
	const struct trace_node *node = piece->value;

	while (node->op == TRACE_CHOICE)
		node = evaluate(hit, node->condition) ? node->left : node->right;
	if (node->op == TRACE_STRING)
		print_field(out, hit, node->field, &piece->conversion);
	else if (node->op == TRACE_SYMBOLIC)
		print_symbolic(out, node, evaluate(hit, node->left));
	else if (node->op == TRACE_FLAGS)
		print_flags(out, node, evaluate(hit, node->left));
	else
		print_text(out, node->text);
}

void trace_program_fill_hole(struct out *out, const void *hole, const void *context)
{
	const struct trace_piece *piece = hole;
	const struct conversion *conversion = &piece->conversion;
	const struct hit *hit = context;
	u64 value;

	if (conversion->kind == CONVERT_STRING) {
		print_string(out, hit, piece);
		return;
	}
	value = evaluate(hit, piece->value);
	if (conversion->kind == CONVERT_INTEGER)
		conversion_integer(out, conversion, value);
	else if (conversion->kind == CONVERT_SYMBOL)
		out_symbol(out, hit->context, value, conversion->letter == 'S', escape_text);
	else if (value)
		out_pointer(out, value);
	else
		out_string(out, "(nil)");
}

void trace_program_print(struct out *out, const struct trace_program *program, const u8 *data,
			 size_t size, const struct payload_context *context)
{
	stencil_print(out, &program->stencil, data,
		      &(struct hit){ program->layout, data, size, context });
}
