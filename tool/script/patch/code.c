#include "script/patch/code.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/containers/table.h"

struct patch {
	void (*apply)(struct code *code, void *context);
	void *context;
};

struct request {
	const struct btf *btf;
	VEC(struct patch) patches;
};

/* To libbpf, the + means that a slash and a target may follow. */
static const char *const sections[] = {
	"entry+",	 "return+",	     "kprobe+",	  "kretprobe+",	  "uprobe+", "uretprobe+",
	"uprobe.multi+", "uretprobe.multi+", "uprobe.s+", "uretprobe.s+", "usdt+",
};

static struct table requests; /* by program */

static int before_load(struct bpf_program *program, struct bpf_prog_load_opts *options, long flags)
{
	const struct request *request = table_get(&requests, (uintptr_t)program);
	const size_t count = bpf_program__insn_cnt(program);
	struct code code = { .options = options };
	int result;

	options->prog_flags |= flags;
	if (!request)
		return 0;
	code.btf = request->btf;
	code.insns.items = xmemdup(bpf_program__insns(program), count * sizeof(struct bpf_insn));
	code.insns.count = code.insns.capacity = count;
	vec_for_each(patch, &request->patches)
		patch->apply(&code, patch->context);
	result = bpf_program__set_insns(program, code.insns.items, code.insns.count);
	vec_free(&code.insns);
	return result;
}

/* These replace libbpf's own handlers, which only add attaching by section. We never use that. */
void code_hooks_install(void)
{
	static bool installed;

	for (size_t i = 0; !installed && i < ARRAY_SIZE(sections); i++) {
		LIBBPF_OPTS(libbpf_prog_handler_opts, options, .prog_prepare_load_fn = before_load,
			    .cookie = strstr(sections[i], ".s+") ? BPF_F_SLEEPABLE : 0);

		libbpf_register_prog_handler(sections[i], BPF_PROG_TYPE_KPROBE, 0, &options);
	}
	installed = true;
}

bool code_can_patch(const struct bpf_program *program)
{
	const char *section = bpf_program__section_name(program);
	const size_t length = strcspn(section, "/");

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (!strncmp(sections[i], section, length) && sections[i][length] == '+')
			return true;
	return false;
}

void code_patch_on_load(const struct bpf_object *object, const struct bpf_program *program,
			void (*patch)(struct code *code, void *context), void *context)
{
	struct request *request = table_get(&requests, (uintptr_t)program);

	if (!request) {
		request = NEW(struct request);
		request->btf = bpf_object__btf(object);
		table_put(&requests, (uintptr_t)program, request);
	}
	vec_push(&request->patches, (struct patch){ patch, context });
}

void code_patch_cancel(const struct bpf_program *program)
{
	struct request *request = table_remove(&requests, (uintptr_t)program);

	if (request)
		vec_free(&request->patches);
	free(request);
	if (!requests.count)
		table_free(&requests, NULL);
}

int code_find_function(const struct code *code, const char *name)
{
	const struct bpf_prog_load_opts *options = code->options;

	for (size_t i = 0; code->btf && i < options->func_info_cnt; i++) {
		const struct bpf_func_info *function =
			options->func_info + i * options->func_info_rec_size;
		const struct btf_type *type = btf__type_by_id(code->btf, function->type_id);

		if (type && function->insn_off < code->insns.count &&
		    !strcmp(btf__name_by_offset(code->btf, type->name_off) ?: "", name))
			return (int)function->insn_off;
	}
	return -1;
}

static bool has_target_in_imm(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP32 | BPF_JA) ||
	       (insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_CALL) ||
	       (insn->code == (BPF_LD | BPF_IMM | BPF_DW) && insn->src_reg == BPF_PSEUDO_FUNC);
}

s64 code_target(const struct code *code, u32 at)
{
	const struct bpf_insn *insn = &code->insns.items[at];
	const int class = BPF_CLASS(insn->code), operation = BPF_OP(insn->code);

	if (has_target_in_imm(insn))
		return (s64)at + 1 + insn->imm;
	if ((class == BPF_JMP || class == BPF_JMP32) && operation != BPF_CALL &&
	    operation != BPF_EXIT)
		return (s64)at + 1 + insn->off;
	return -1;
}

/* By how much the distance of the jump at `from` grows. */
static s64 growth(const struct code *code, u32 from, u32 at, size_t count)
{
	const s64 target = code_target(code, from);

	return target < 0 ? 0 : ((target > at) - (from >= at)) * (s64)count;
}

/* Function and line records both start with the index of an instruction. They are libbpf's. */
static void move_records(const void *records, size_t count, size_t size, u32 at, size_t by)
{
	for (size_t i = 0; i < count; i++) {
		u32 *index = (u32 *)(records + i * size);

		if (*index > at)
			*index += by;
	}
}

bool code_insert(struct code *code, u32 at, const insn_list *added)
{
	const struct bpf_prog_load_opts *options = code->options;
	const size_t count = added->count;

	if (!count)
		return true;
	for (u32 i = 0; i < code->insns.count; i++) {
		const struct bpf_insn *insn = &code->insns.items[i];
		const s64 distance = insn->off + growth(code, i, at, count);
		const bool has_jump_table = insn->code == (BPF_JMP | BPF_JA | BPF_X);

		if (has_jump_table || (!has_target_in_imm(insn) && distance != (s16)distance))
			return false;
	}
	for (u32 i = 0; i < code->insns.count; i++) {
		struct bpf_insn *insn = &code->insns.items[i];

		if (has_target_in_imm(insn))
			insn->imm = (s32)(insn->imm + growth(code, i, at, count));
		else
			insn->off = (s16)(insn->off + growth(code, i, at, count));
	}
	vec_reserve(&code->insns, code->insns.count + count);
	memmove(code->insns.items + at + count, code->insns.items + at,
		(code->insns.count - at) * sizeof(struct bpf_insn));
	memcpy(code->insns.items + at, added->items, count * sizeof(struct bpf_insn));
	code->insns.count += count;
	move_records(options->func_info, options->func_info_cnt, options->func_info_rec_size, at,
		     count);
	move_records(options->line_info, options->line_info_cnt, options->line_info_rec_size, at,
		     count);
	return true;
}

bool code_replace(struct code *code, u32 at, const insn_list *added)
{
	insn_list head = *added;

	head.count--;
	if (!code_insert(code, at, &head))
		return false;
	code->insns.items[at + head.count] = *vec_last(added);
	return true;
}
