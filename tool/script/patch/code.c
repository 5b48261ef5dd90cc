#include "script/patch/code.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/containers/table.h"
#include "base/guard.h"

/* libbpf's helper numbers for a map that it has not created, and for what CO-RE has not found. */
#define CORE_POISON 0xbad2310
#define MAP_POISON 2001000000
#define POISON_RANGE 1000000

#define TRIAL_LOG_BYTES (32 << 20)

struct patch {
	void (*apply)(struct code *code, void *context);
	void *context;
};

struct request {
	const struct btf *btf;
	VEC(struct patch) patches;
	insn_list prefix;
	void (*finish)(struct code *code);
	bool skips_trial, trusts_relocations;
	bool has_prefix; /* the loaded program does */
	insertion_list insertions;
};

/*
 * To libbpf, the + means that a slash and a target may follow. Sections that it does not know, such
 * as entry/, get the fallback hook: only that one stays with a program whose type is changed.
 */
static const struct {
	const char *name;
	enum bpf_prog_type type;
} sections[] = {
	{ "kprobe+", BPF_PROG_TYPE_KPROBE },
	{ "kretprobe+", BPF_PROG_TYPE_KPROBE },
	{ "kprobe.multi+", BPF_PROG_TYPE_KPROBE },
	{ "kretprobe.multi+", BPF_PROG_TYPE_KPROBE },
	{ "ksyscall+", BPF_PROG_TYPE_KPROBE },
	{ "kretsyscall+", BPF_PROG_TYPE_KPROBE },
	{ "uprobe+", BPF_PROG_TYPE_KPROBE },
	{ "uretprobe+", BPF_PROG_TYPE_KPROBE },
	{ "uprobe.multi+", BPF_PROG_TYPE_KPROBE },
	{ "uretprobe.multi+", BPF_PROG_TYPE_KPROBE },
	{ "uprobe.s+", BPF_PROG_TYPE_KPROBE },
	{ "uretprobe.s+", BPF_PROG_TYPE_KPROBE },
	{ "usdt+", BPF_PROG_TYPE_KPROBE },
	{ "tracepoint+", BPF_PROG_TYPE_TRACEPOINT },
	{ "tp+", BPF_PROG_TYPE_TRACEPOINT },
	{ "raw_tracepoint+", BPF_PROG_TYPE_RAW_TRACEPOINT },
	{ "raw_tp+", BPF_PROG_TYPE_RAW_TRACEPOINT },
	{ "tp_btf+", BPF_PROG_TYPE_TRACING },
	{ "fentry+", BPF_PROG_TYPE_TRACING },
	{ "fexit+", BPF_PROG_TYPE_TRACING },
	{ "perf_event+", BPF_PROG_TYPE_PERF_EVENT },
	{ "iter+", BPF_PROG_TYPE_TRACING },
	{ "lsm+", BPF_PROG_TYPE_LSM },
};

/* By program. Only the main thread changes it, but others may be loading the tool's own objects. */
static struct table requests;
static pthread_mutex_t requests_lock = PTHREAD_MUTEX_INITIALIZER;

static struct request *find_request(const struct bpf_program *program)
{
	struct request *request;

	pthread_mutex_lock(&requests_lock);
	request = table_get(&requests, (uintptr_t)program);
	pthread_mutex_unlock(&requests_lock);
	return request;
}

/*
 * libbpf turns what it cannot relocate into a call of no helper. That is fine in dead code, which
 * is where the maps that we chose not to create always are.
 */
static bool has_poison(const struct code *code, const struct request *request)
{
	vec_for_each(insn, &code->insns)
		if (insn->code == (BPF_JMP | BPF_CALL) && !insn->src_reg &&
		    insn->imm > UINT16_MAX &&
		    insn->imm / POISON_RANGE != MAP_POISON / POISON_RANGE &&
		    !(insn->imm == CORE_POISON && request->trusts_relocations))
			return true;
	return false;
}

/* Unpatched, a program may lack the context that sending takes. */
static void drop_sends(insn_list *insns)
{
	vec_for_each(insn, insns)
		if (insn->code == (BPF_JMP | BPF_CALL) && !insn->src_reg &&
		    insn->imm == BPF_FUNC_perf_event_output)
			*insn = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K };
}

static bool is_refused_over_poison(const struct bpf_program *program, const insn_list *insns,
				   struct bpf_prog_load_opts *options)
{
	AUTO_FREE char *log = xzalloc_sparse(TRIAL_LOG_BYTES);
	AUTO_CLOSE int trial = -1;

	options->log_buf = log;
	options->log_size = TRIAL_LOG_BYTES;
	trial = bpf_prog_load(bpf_program__type(program), "btl_trial", "GPL", insns->items,
			      insns->count, options);
	options->log_buf = NULL;
	options->log_size = 0;
	return trial < 0 && strstr(log, " call unknown#");
}

/*
 * libbpf names what it could not relocate by the instruction's index, which patches change. So if
 * the verifier reaches poison, this leaves in `code` what it will refuse with every index intact.
 */
static bool keep_for_refusal(const struct bpf_program *program, struct code *code)
{
	const size_t size = code->insns.count * sizeof(struct bpf_insn);
	AUTO_FREE struct bpf_insn *original = xmemdup(code->insns.items, size);

	drop_sends(&code->insns);
	if (is_refused_over_poison(program, &code->insns, code->options))
		return true;
	memcpy(code->insns.items, original, size);
	return false;
}

static void fulfil(struct request *request, struct code *code)
{
	vec_for_each(patch, &request->patches)
		patch->apply(code, patch->context);
	request->has_prefix = request->prefix.count && code_insert(code, 0, &request->prefix);
	if (request->finish)
		request->finish(code);
	request->insertions = code->insertions;
}

static int before_load(struct bpf_program *program, struct bpf_prog_load_opts *options, long flags)
{
	struct request *request = find_request(program);
	const size_t count = bpf_program__insn_cnt(program);
	struct code code = { .options = options };
	int result;

	options->prog_flags |= flags;
	if (!request)
		return 0;
	code.btf = request->btf;
	code.insns.items = xmemdup(bpf_program__insns(program), count * sizeof(struct bpf_insn));
	code.insns.count = code.insns.capacity = count;
	if (request->skips_trial || !has_poison(&code, request) ||
	    !keep_for_refusal(program, &code))
		fulfil(request, &code);
	result = bpf_program__set_insns(program, code.insns.items, code.insns.count);
	vec_free(&code.insns);
	return result;
}

static int attach_raw_tracepoint(const struct bpf_program *program, long flags,
				 struct bpf_link **link)
{
	(void)flags;
	*link = bpf_program__attach_raw_tracepoint(program,
						   basename(bpf_program__section_name(program)));
	return *link ? 0 : -errno;
}

static int attach_iterator(const struct bpf_program *program, long flags, struct bpf_link **link)
{
	(void)flags;
	*link = bpf_program__attach_iter(program, NULL);
	return *link ? 0 : -errno;
}

/*
 * These replace libbpf's own handlers, which only add attaching by section. The tool's own programs
 * use that, for raw tracepoints and iterators.
 */
void code_hooks_install(void)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .prog_prepare_load_fn = before_load);
	static bool installed;

	if (installed)
		return;
	installed = true;
	libbpf_register_prog_handler(NULL, BPF_PROG_TYPE_UNSPEC, 0, &options);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		options.cookie = strstr(sections[i].name, ".s+") ? BPF_F_SLEEPABLE : 0;
		options.prog_attach_fn = sections[i].type == BPF_PROG_TYPE_RAW_TRACEPOINT ?
						 attach_raw_tracepoint :
						 NULL;
		if (!strcmp(sections[i].name, "iter+"))
			options.prog_attach_fn = attach_iterator;
		libbpf_register_prog_handler(sections[i].name, sections[i].type, 0, &options);
	}
}

int code_aim_iterator(struct bpf_program *program, const char *name)
{
	bpf_program__set_expected_attach_type(program, BPF_TRACE_ITER);
	return bpf_program__set_attach_target(program, 0, name);
}

bool code_can_patch(const char *section)
{
	const size_t length = strcspn(section, "/");

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (!strncmp(sections[i].name, section, length) && sections[i].name[length] == '+')
			return true;
	return false;
}

static struct request *request_for(const struct bpf_object *object,
				   const struct bpf_program *program)
{
	struct request *request = find_request(program);

	if (!request) {
		request = NEW(struct request);
		request->btf = bpf_object__btf(object);
		pthread_mutex_lock(&requests_lock);
		table_put(&requests, (uintptr_t)program, request);
		pthread_mutex_unlock(&requests_lock);
	}
	return request;
}

void code_patch_on_load(const struct bpf_object *object, const struct bpf_program *program,
			void (*patch)(struct code *code, void *context), void *context)
{
	struct request *request = request_for(object, program);

	vec_push(&request->patches, (struct patch){ patch, context });
}

void code_prefix_on_load(const struct bpf_object *object, const struct bpf_program *program,
			 insn_list *prefix, bool may_be_refused)
{
	struct request *request = request_for(object, program);

	request->prefix = *prefix;
	request->skips_trial = !may_be_refused;
	*prefix = (insn_list){};
}

void code_trust_relocations(const struct bpf_object *object)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		struct request *request = find_request(program);

		if (request)
			request->trusts_relocations = true;
	}
}

void code_finish_on_load(const struct bpf_object *object, const struct bpf_program *program,
			 void (*finish)(struct code *code))
{
	request_for(object, program)->finish = finish;
}

u32 code_prefix_size(const struct bpf_program *program)
{
	const struct request *request = find_request(program);

	return request && request->has_prefix ? request->prefix.count : 0;
}

u32 code_original_index(const struct bpf_program *program, u32 index)
{
	const struct request *request = find_request(program);

	for (size_t i = request ? request->insertions.count : 0; i--;) {
		const struct insertion *insertion = &request->insertions.items[i];

		if (index > insertion->at)
			index -= MIN(insertion->count, index - insertion->at);
	}
	return index;
}

void code_patch_cancel(const struct bpf_program *program)
{
	struct request *request;

	pthread_mutex_lock(&requests_lock);
	request = table_remove(&requests, (uintptr_t)program);
	if (!requests.count)
		table_free(&requests, NULL);
	pthread_mutex_unlock(&requests_lock);
	if (request) {
		vec_free(&request->patches);
		vec_free(&request->prefix);
		vec_free(&request->insertions);
	}
	free(request);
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
	vec_push(&code->insertions, (struct insertion){ at, count });
	move_records(options->func_info, options->func_info_cnt, options->func_info_rec_size, at,
		     count);
	move_records(options->line_info, options->line_info_cnt, options->line_info_rec_size, at,
		     count);
	return true;
}

bool code_insert_at_entry(struct code *code, u32 at, const insn_list *added)
{
	if (!code_insert(code, at, added))
		return false;
	for (u32 i = at + added->count; added->count && i < code->insns.count; i++) {
		struct bpf_insn *insn = &code->insns.items[i];

		if (code_target(code, i) != at)
			continue;
		if (!has_target_in_imm(insn))
			insn->off = (s16)(insn->off + added->count);
		else if (insn->code == (BPF_JMP32 | BPF_JA))
			insn->imm += (s32)added->count;
	}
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
