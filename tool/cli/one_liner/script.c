#include "cli/one_liner/script.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "cli/one_liner/key_types.h"
#include "cli/one_liner/program.h"
#include "script/explain/dialects.h"

#define KEY_STR_SIZE 64 /* of a str_t */

struct program {
	const struct block *block;
	size_t probe; /* where it was typed */
	struct program_head head;
};

/* Text that goes into a statement. */
struct insertion {
	size_t at;
	size_t use, rank; /* at one place an outer use comes first, and each keeps its own order */
	char *text;
};

struct draft {
	struct one_liner liner;
	used_list used;
	VEC(struct program) programs;
	struct origins *script;
	bool knows_types; /* of the keys; until then, each use infers them */
	VEC(struct insertion) insertions;
};

static int add_programs(struct draft *draft, const struct script_host *host, struct error *err)
{
	const struct one_liner *liner = &draft->liner;
	AUTO(program_scope_free) struct program_scope scope = { .host = host };
	AUTO_FREE char *globals = one_liner_globals(liner);

	mentions_scan(&scope.globals, globals);
	vec_for_each(block, &liner->blocks) {
		AUTO_FREE char *code = xstrndup(liner->code + block->body.start,
						block->body.end - block->body.start);

		vec_for_each(probe, &block->probes) {
			AUTO_FREE char *typed = one_liner_text(liner, *probe);

			vec_push(&draft->programs,
				 (struct program){ block, .probe = probe->start });
			if (program_head_write(typed, code, &scope,
					       &vec_last(&draft->programs)->head, err))
				return one_liner_blame(liner, probe->start, err);
		}
	}
	return 0;
}

/* What is written next stands for this place of the typed text. */
static void stand_for(struct origins *script, size_t typed)
{
	vec_push(&script->all, (struct origin){ script->source.size, typed, 0 });
}

static void copy(struct origins *script, size_t start, size_t end)
{
	vec_push(&script->all, (struct origin){ script->source.size, start, end - start });
	out_bytes(&script->source, script->typed + start, end - start);
}

/* Takes `text`. */
static void insert(struct draft *draft, const struct use *use, size_t at, char *text)
{
	const struct insertion insertion = { at, use->call.start, draft->insertions.count, text };

	vec_push(&draft->insertions, insertion);
}

/* 0 for a key that serves as it is. C cannot fill a member from an array. */
static u32 size_to_read(const struct draft *draft, const struct used_aggregate *aggregate,
			size_t index, struct extent key)
{
	const struct key_type *type = &aggregate->types.items[index];

	if (one_liner_is_choice_of_literals(&draft->liner, key))
		return KEY_STR_SIZE;
	return aggregate->types.count > 1 && type->is_array ? type->size : 0;
}

static void plan_use(struct draft *draft, const struct used_aggregate *aggregate,
		     const struct use *use)
{
	const size_t count = MIN(use->keys.count, aggregate->types.count);
	const bool infers = !draft->knows_types && count;

	if (infers) {
		insert(draft, use, use->call.start, xstrdup("btl_infer("));
		insert(draft, use, use->call.end, xstrdup(", "));
		insert(draft, use, use->head_end, xstrdup(")"));
	}
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *member = uses_member_name(&draft->liner, aggregate, i);
		const struct extent key = use->keys.items[i];
		const u32 size = size_to_read(draft, aggregate, i, key);

		if (infers)
			insert(draft, use, key.start, xasprintf("(%s, ", member));
		if (size) {
			insert(draft, use, key.start, xstrdup("kernel_str("));
			insert(draft, use, key.end, xasprintf(", %u)", size));
		}
		if (infers)
			insert(draft, use, key.end, xstrdup(")"));
	}
}

static int by_place(const void *left, const void *right)
{
	const struct insertion *a = left, *b = right;

	return COMPARE(a->at, b->at) ?: COMPARE(a->use, b->use) ?: COMPARE(a->rank, b->rank);
}

static void plan_insertions(struct draft *draft)
{
	vec_for_each(aggregate, &draft->used)
		vec_for_each(use, &aggregate->uses)
			plan_use(draft, aggregate, use);
	vec_sort(&draft->insertions, by_place);
}

static void write_statement(const struct draft *draft, struct extent statement)
{
	struct origins *script = draft->script;

	out_char(&script->source, '\t');
	vec_for_each(insertion, &draft->insertions) {
		if (insertion->at < statement.start || insertion->at > statement.end)
			continue;
		copy(script, statement.start, insertion->at);
		out_string(&script->source, insertion->text);
		statement.start = insertion->at;
	}
	copy(script, statement.start, statement.end);
	out_string(&script->source, ";\n");
}

/* A statement has a line of its own, since the verifier's refusals name only lines. */
static void write_program(const struct draft *draft, const struct program *program)
{
	struct out *source = &draft->script->source;
	extent_list statements = {};

	out_char(source, '\n');
	stand_for(draft->script, program->probe);
	out_bytes(source, program->head.text.data, program->head.text.size);
	one_liner_split(&draft->liner, program->block->body, ';', &statements);
	vec_for_each(statement, &statements)
		write_statement(draft, *statement);
	out_string(source, program->head.returns_nothing ? "}\n" : "\treturn 0;\n}\n");
	vec_free(&statements);
}

static void write_source(struct draft *draft)
{
	struct origins *script = draft->script;
	struct out *source = &script->source;
	bool has_usdt = false;

	plan_insertions(draft);
	source->size = script->all.count = 0;
	vec_for_each(program, &draft->programs)
		has_usdt |= program->head.is_usdt;
	out_printf(source, "#include <bpftrace-lite.h>\n%s",
		   has_usdt ? "#include <bpf/usdt.bpf.h>\n" : "");
	if (draft->liner.declarations.count || draft->used.count)
		out_char(source, '\n');
	vec_for_each(declaration, &draft->liner.declarations) {
		copy(script, declaration->start, declaration->end);
		out_char(source, '\n');
	}
	vec_for_each(aggregate, &draft->used) {
		stand_for(script, aggregate->first_use);
		uses_declare(&draft->liner, aggregate, source);
		out_char(source, '\n');
	}
	vec_for_each(program, &draft->programs)
		write_program(draft, program);
	out_text(source);
	vec_for_each(insertion, &draft->insertions)
		free(insertion->text);
	vec_free(&draft->insertions);
}

static int learn_key_types(struct draft *draft, struct out *object, struct error *err)
{
	key_types_adopt(object, &draft->used);
	draft->knows_types = true;
	return key_types_check(&draft->liner, &draft->used, err);
}

/* A use inside a macro has inferred nothing, and must be checked against a declaration. */
static bool may_hide_uses(const struct one_liner *liner)
{
	vec_for_each(declaration, &liner->declarations) {
		const char *text = liner->typed + declaration->start;

		if (*text == '#' && !starts_with(text, "#include <"))
			return true;
	}
	return false;
}

/* C cannot widen a key to suit a use in another function, so that takes a declaration. */
static int revise(void *writer, struct out *object, struct error *err)
{
	struct draft *draft = writer;

	if (draft->knows_types)
		return 0;
	if (learn_key_types(draft, object, err))
		return -1;
	if (key_types_agree(&draft->used) && !may_hide_uses(&draft->liner))
		return 0;
	write_source(draft);
	return 1;
}

int one_liner_write(struct origins *script, const struct script_host *host, struct error *err)
{
	struct draft *draft = NEW(struct draft);

	*draft = (struct draft){ .script = script, .knows_types = true };
	script->name = ONE_LINER_NAME;
	script->revise = revise;
	script->writer = draft;
	if (dialect_refuse_one_liner(ONE_LINER_NAME, script->typed, err) ||
	    one_liner_parse(script->typed, &draft->liner, err) ||
	    uses_find(&draft->liner, &draft->used, err) || add_programs(draft, host, err))
		return -1;
	vec_for_each(aggregate, &draft->used)
		draft->knows_types &= !aggregate->types.count;
	write_source(draft);
	return 0;
}

int one_liner_declare_keys(const struct origins *script, struct compile_options options,
			   struct error *err)
{
	AUTO(out_free) struct out object = {};
	struct draft *draft = script->writer;

	if (draft->knows_types)
		return 0;
	options.origins = script;
	if (compile_text(script->name, script->source.data, &options, &object, err) ||
	    learn_key_types(draft, &object, err))
		return -1;
	write_source(draft);
	return 0;
}
