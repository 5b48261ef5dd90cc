#include "cli/one_liner/script.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "cli/one_liner/key_types.h"
#include "cli/one_liner/program.h"
#include "script/explain/dialects.h"

struct program {
	const struct block *block;
	size_t probe; /* where it was typed */
	struct program_head head;
};

struct draft {
	struct one_liner liner;
	used_list used;
	VEC(struct program) programs;
	struct origins *script;
	bool is_trial;
};

static void draft_free(struct draft *draft)
{
	vec_for_each(program, &draft->programs)
		out_free(&program->head.text);
	vec_free(&draft->programs);
	uses_free(&draft->used);
	one_liner_free(&draft->liner);
}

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

/* A key that has to be read as a string. */
struct text_key {
	struct extent key;
	u32 size;
};

/* 0 for a key that serves as it is. C cannot fill a member from an array. */
static u32 size_to_read(const struct draft *draft, const struct used_aggregate *aggregate,
			size_t index, struct extent key)
{
	const struct key_type *type = &aggregate->types.items[index];

	if (one_liner_is_choice_of_literals(&draft->liner, key))
		return KEY_STR_SIZE;
	return !draft->is_trial && aggregate->types.count > 1 && type->is_array ? type->size : 0;
}

/* The first in `within`. Its size is 0 if there is none. */
static struct text_key next_text_key(const struct draft *draft, struct extent within)
{
	struct text_key first = { { within.end, within.end }, 0 };

	vec_for_each(aggregate, &draft->used) {
		vec_for_each(keys, &aggregate->uses) {
			for (size_t i = 0; i < MIN(aggregate->types.count, keys->count); i++) {
				const struct extent key = keys->items[i];
				const u32 size = size_to_read(draft, aggregate, i, key);

				if (size && key.start >= within.start &&
				    key.start < first.key.start)
					first = (struct text_key){ key, size };
			}
		}
	}
	return first;
}

static void write_statement(const struct draft *draft, struct extent statement)
{
	struct origins *script = draft->script;

	out_char(&script->source, '\t');
	for (struct text_key text; (text = next_text_key(draft, statement)).size;) {
		copy(script, statement.start, text.key.start);
		out_string(&script->source, "kernel_str(");
		copy(script, text.key.start, text.key.end);
		out_printf(&script->source, ", %u)", text.size);
		statement.start = text.key.end;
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

static void write_source(const struct draft *draft)
{
	struct origins *script = draft->script;
	struct out *source = &script->source;
	bool has_usdt = false;

	source->size = script->all.count = 0;
	vec_for_each(program, &draft->programs)
		has_usdt |= program->head.is_usdt;
	out_printf(source, "#include <bpftrace-lite.h>\n%s%s",
		   has_usdt ? "#include <bpf/usdt.bpf.h>\n" : "",
		   draft->is_trial ? "#include <" KEY_TYPES_HEADER ">\n" : "");
	if (draft->liner.declarations.count || draft->used.count)
		out_char(source, '\n');
	vec_for_each(declaration, &draft->liner.declarations) {
		copy(script, declaration->start, declaration->end);
		out_char(source, '\n');
	}
	for (size_t i = 0; !draft->is_trial && i < draft->used.count; i++) {
		stand_for(script, draft->used.items[i].first_use);
		uses_declare(&draft->liner, &draft->used.items[i], source);
		out_char(source, '\n');
	}
	vec_for_each(program, &draft->programs)
		write_program(draft, program);
}

static int find_key_types(struct draft *draft, struct compile_options options, struct error *err)
{
	AUTO(out_free) struct out object = {};

	if (key_types_guess(&draft->liner, &draft->used))
		return 0;
	draft->is_trial = true;
	write_source(draft);
	draft->is_trial = false;
	options.origins = draft->script;
	if (compile_text(ONE_LINER_NAME, out_text(&draft->script->source), &options, &object, err))
		return -1;
	key_types_read(&object, &draft->used);
	return 0;
}

int one_liner_write(struct origins *script, const struct script_host *host,
		    const struct compile_options *options, struct error *err)
{
	AUTO(draft_free) struct draft draft = { .script = script };

	script->name = ONE_LINER_NAME;
	if (dialect_refuse_one_liner(ONE_LINER_NAME, script->typed, err) ||
	    one_liner_parse(script->typed, &draft.liner, err) ||
	    uses_find(&draft.liner, &draft.used, err) || add_programs(&draft, host, err) ||
	    find_key_types(&draft, *options, err) ||
	    key_types_check(&draft.liner, &draft.used, err))
		return -1;
	write_source(&draft);
	return 0;
}
