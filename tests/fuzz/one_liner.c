/* The text of -x, as far as no probe has to be looked up. */
#include "base/alloc.h"
#include "base/guard.h"
#include "cli/one_liner/key_types.h"
#include "script/compile/origins.h"
#include "script/explain/dialects.h"
#include "targets.h"
#include "time_share.h"

/* The input also serves as a message about a source that is a copy of it. */
static void rewrite(const char *text)
{
	AUTO(origins_free) struct origins origins = { ONE_LINER_NAME, .typed = text };
	AUTO(out_free) struct out rewritten = {};

	out_printf(&origins.source, "%s\n", text);
	vec_push(&origins.all, (struct origin){ 0, 0, strlen(text) });
	origins_rewrite(&origins, text, &rewritten);
}

void fuzz_one_liner(struct cursor input)
{
	static struct time_share of_patterns;
	AUTO_FREE char *text = input_text(input);
	AUTO(one_liner_free) struct one_liner liner = {};
	AUTO(uses_free) used_list used = {};
	AUTO(out_free) struct out declarations = {};
	struct error err;

	rewrite(text);
	if (*text == 'k' && time_share_begin(&of_patterns, 5)) {
		dialect_refuse_one_liner(ONE_LINER_NAME, text, &err);
		time_share_end(&of_patterns);
	}
	if (one_liner_parse(text, &liner, &err) || uses_find(&liner, &used, &err))
		return;
	free(one_liner_globals(&liner));
	vec_for_each(block, &liner.blocks)
		one_liner_is_choice_of_literals(&liner, block->body);
	vec_for_each(aggregate, &used) {
		vec_for_each(type, &aggregate->types)
			type->text = xstrdup("int");
		uses_declare(&liner, aggregate, &declarations);
	}
	key_types_check(&liner, &used, &err);
}
