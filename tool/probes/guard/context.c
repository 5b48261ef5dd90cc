#include "probes/guard/context.h"

#include <bpf/btf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/emit.h"
#include "script/patch/context_mark.h"
#include "script/patch/flow.h"
#include "symbols/elf/file.h"

#define SLOT ((s16)sizeof(u64))

/* How the context reaches a function. */
enum passing {
	NOT_NEEDED,
	AS_ARGUMENT, /* the script passes it already */
	IN_SPARE_REGISTER,
	IN_PARCEL, /* an argument is swapped for a pointer to itself and the context */
};

struct route {
	enum passing passing;
	u8 carrier; /* the register */
};

/* The helpers that call back, and where they take and deliver the callback's own argument. */
static const struct caller {
	enum bpf_func_id helper;
	u8 callback, taken, delivered;
} callers[] = {
	{ BPF_FUNC_loop, BPF_REG_2, BPF_REG_3, BPF_REG_2 },
	{ BPF_FUNC_for_each_map_elem, BPF_REG_2, BPF_REG_3, BPF_REG_4 },
	{ BPF_FUNC_find_vma, BPF_REG_3, BPF_REG_4, BPF_REG_3 },
	{ BPF_FUNC_user_ringbuf_drain, BPF_REG_2, BPF_REG_3, BPF_REG_2 },
};

/* An instruction that may run a function. */
struct call {
	u32 at, callee;
	const struct caller *by; /* NULL unless it is a callback */
};

/* Indexes are those that the instructions had before any was added. */
struct threading {
	struct code *code;
	struct flow flow;
	VEC(struct call) calls;
	struct route *functions; /* by where each starts */
	struct route *handed;	 /* by call: how it passes the context */
};

static bool has_mark_at(const struct threading *threading, u32 at)
{
	return threading->flow.steps[at].is_reached && at + 1 < threading->flow.count &&
	       has_context_mark(&threading->code->insns.items[at], 2);
}

static void add_call(struct threading *threading, u32 at, s64 callee, const struct caller *by)
{
	if (callee >= 0 && callee < (s64)threading->flow.count)
		vec_push(&threading->calls, (struct call){ at, callee, by });
}

static bool goes_to_other_helper(const struct threading *threading, s64 callback,
				 const struct caller *by)
{
	vec_for_each(call, &threading->calls)
		if (call->callee == callback && call->by && call->by != by)
			return true;
	return false;
}

/* clang may merge calls that differ in their callback. Take any that the function points at. */
static void add_merged_call(struct threading *threading, u32 at, const struct caller *by)
{
	const struct flow *flow = &threading->flow;

	for (u32 i = 0; i < flow->count; i++) {
		const s64 callback = code_target(threading->code, i);

		if (BPF_CLASS(threading->code->insns.items[i].code) == BPF_LD &&
		    flow->steps[i].function == flow->steps[at].function &&
		    !goes_to_other_helper(threading, callback, by))
			add_call(threading, at, callback, by);
	}
}

static const struct caller *caller_of(const struct bpf_insn *call)
{
	for (size_t i = 0; i < ARRAY_SIZE(callers) && !call->src_reg; i++)
		if (call->imm == (s32)callers[i].helper)
			return &callers[i];
	return NULL;
}

static void find_calls(struct threading *threading)
{
	u32_list merged = {};

	for (u32 at = 0; at < threading->flow.count; at++) {
		const struct bpf_insn *insn = &threading->code->insns.items[at];
		const struct flow_step *step = &threading->flow.steps[at];
		const struct caller *by = caller_of(insn);

		if (!step->is_reached || insn->code != (BPF_JMP | BPF_CALL))
			continue;
		if (!by)
			add_call(threading, at, code_target(threading->code, at), NULL);
		else if (step->registers[by->callback].kind == HELD_FUNCTION)
			add_call(threading, at, step->registers[by->callback].number, by);
		else
			vec_push(&merged, at);
	}
	vec_for_each(at, &merged)
		add_merged_call(threading, *at, caller_of(&threading->code->insns.items[*at]));
	vec_free(&merged);
}

static void note_need(struct threading *threading, u32 start)
{
	const struct held *registers = threading->flow.steps[start].registers;
	struct route route = { IN_PARCEL, BPF_REG_5 };

	if (registers[BPF_REG_5].kind == HELD_NOTHING)
		route.passing = IN_SPARE_REGISTER;
	for (u32 reg = BPF_REG_1; reg <= BPF_REG_5; reg++)
		if (registers[reg].kind == HELD_CONTEXT && !registers[reg].number)
			route = (struct route){ AS_ARGUMENT, reg };
	if (!threading->functions[start].passing)
		threading->functions[start] =
			start ? route : (struct route){ AS_ARGUMENT, BPF_REG_1 };
}

/* Returns whether anything has changed. All callbacks of one call get a parcel, or none does. */
static bool spread_need(struct threading *threading, const struct call *call)
{
	struct route *callee = &threading->functions[call->callee];
	struct route *handed = &threading->handed[call->at];
	const enum passing before[] = { callee->passing, handed->passing };

	if (!callee->passing && !handed->passing)
		return false;
	if (call->by)
		*callee = (struct route){ IN_PARCEL, call->by->delivered };
	*handed = (struct route){ callee->passing, call->by ? call->by->taken : callee->carrier };
	if (handed->passing != AS_ARGUMENT)
		note_need(threading, threading->flow.steps[call->at].function);
	return callee->passing != before[0] || handed->passing != before[1];
}

static void find_needs(struct threading *threading)
{
	for (u32 at = 0; at < threading->flow.count; at++)
		if (has_mark_at(threading, at))
			note_need(threading, threading->flow.steps[at].function);
	for (bool changed = true; changed;) {
		changed = false;
		vec_for_each(call, &threading->calls)
			changed |= spread_need(threading, call);
	}
}

/* Just below what the function uses. The other half of a parcel lies below it in turn. */
static s16 context_slot(const struct threading *threading, u32 at)
{
	return (s16)(-(s32)flow_frame_size(&threading->flow, at) - SLOT);
}

static bool hand_on(const struct threading *threading, u32 at)
{
	const s16 slot = context_slot(threading, at), parcel = (s16)(slot - SLOT);
	const enum passing passing = threading->handed[at].passing;
	const u8 reg = threading->handed[at].carrier;
	insn_list out = {};
	bool done;

	if (passing == IN_SPARE_REGISTER) {
		emit_load(&out, reg, BPF_REG_10, slot);
	} else if (passing == IN_PARCEL) {
		emit_store(&out, BPF_REG_10, parcel, reg);
		emit_with_register(&out, BPF_MOV, reg, BPF_REG_10);
		emit_with_number(&out, BPF_ADD, reg, parcel);
	}
	done = code_insert(threading->code, at, &out);
	vec_free(&out);
	return done;
}

static bool keep_at_entry(const struct threading *threading, u32 start)
{
	const struct route route = threading->functions[start];
	const s16 slot = context_slot(threading, start);
	insn_list out = {};
	bool done;

	if (route.passing == IN_PARCEL) {
		emit_load(&out, BPF_REG_0, route.carrier, SLOT);
		emit_store(&out, BPF_REG_10, slot, BPF_REG_0);
		emit_load(&out, route.carrier, route.carrier, 0);
	} else if (route.passing) {
		emit_store(&out, BPF_REG_10, slot, route.carrier);
	}
	done = code_insert_at_entry(threading->code, start, &out);
	vec_free(&out);
	return done;
}

static void replace_mark(const struct threading *threading, u32 at)
{
	struct bpf_insn *insn = &threading->code->insns.items[at];

	insn[0] = (struct bpf_insn){ BPF_LDX | BPF_MEM | BPF_DW, insn->dst_reg, BPF_REG_10,
				     context_slot(threading, at), 0 };
	insn[1] = (struct bpf_insn){ .code = BPF_JMP | BPF_JA };
}

static bool thread_through(struct threading *threading)
{
	const struct flow *flow = &threading->flow;

	find_calls(threading);
	find_needs(threading);
	/* From the end, so that the indexes of the others stay right. */
	for (u32 at = flow->count; at--;) {
		if (!flow->steps[at].is_reached)
			continue;
		if (has_mark_at(threading, at))
			replace_mark(threading, at);
		if (!hand_on(threading, at) || !keep_at_entry(threading, at))
			return false;
	}
	return true;
}

static void patch(struct code *code, void *unused)
{
	AUTO_FREE struct route *functions = xcalloc(code->insns.count, sizeof(*functions));
	AUTO_FREE struct route *handed = xcalloc(code->insns.count, sizeof(*handed));
	struct threading threading = { .code = code, .functions = functions, .handed = handed };

	(void)unused;
	if (!has_context_mark(code->insns.items, code->insns.count))
		return;
	flow_analyze(code, &threading.flow);
	/* A jump no longer reaches. Have the verifier refuse what is half done. */
	if (!thread_through(&threading))
		code->insns.items[0] = (struct bpf_insn){};
	flow_free(&threading.flow);
	vec_free(&threading.calls);
}

static bool marks_or_calls(const struct bpf_insn *code, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (code[i].code == (BPF_JMP | BPF_CALL) &&
		    (code[i].src_reg == BPF_PSEUDO_CALL || code[i].imm == BPF_FUNC_loop))
			return true;
	return has_context_mark(code, count);
}

static void make_static(const struct btf *btf, const char *name)
{
	const int id = btf && name ? btf__find_by_name_kind(btf, name, BTF_KIND_FUNC) : -1;

	if (id > 0)
		((struct btf_type *)btf__type_by_id(btf, id))->info = BTF_KIND_FUNC << 24;
}

/*
 * The verifier checks a global function by its prototype, so it could not take the context. As
 * libbpf does for hidden functions, call those static that may need it.
 */
static void open_global_functions(const struct script *script)
{
	AUTO(elf_file_close) struct elf_file file = { .fd = -1 };
	struct elf_section text, table;
	const Elf_Data *code;
	GElf_Sym symbol;

	if (!elf_image_open(&file, script->image.data, script->image.size) ||
	    !elf_section_named(&file, ".text", &text) || !(code = elf_section_data(&text)) ||
	    !has_context_mark(code->d_buf, code->d_size / sizeof(struct bpf_insn)) ||
	    !elf_section_of_type(&file, SHT_SYMTAB, &table))
		return;
	for (int i = 0; gelf_getsym(elf_section_data(&table), i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
		    symbol.st_shndx == elf_ndxscn(text.handle) && symbol.st_value <= code->d_size &&
		    symbol.st_size <= code->d_size - symbol.st_value &&
		    marks_or_calls(code->d_buf + symbol.st_value,
				   symbol.st_size / sizeof(struct bpf_insn)))
			make_static(bpf_object__btf(script->object),
				    elf_strptr(file.elf, table.header.sh_link, symbol.st_name));
}

void context_provide(const struct script *script)
{
	struct bpf_program *program;

	if (!script->lacks_context)
		return;
	open_global_functions(script);
	bpf_object__for_each_program(program, script->object)
		code_patch_on_load(script->object, program, patch, NULL);
}

int context_check(struct probe *probe, struct error *err)
{
	const char *section = bpf_program__section_name(probe->program);

	if (code_can_patch(section) || !has_context_mark(bpf_program__insns(probe->program),
							 bpf_program__insn_cnt(probe->program)))
		return 0;
	fail(err, "section \"%s\" cannot send to a ring buffer or with BPF_SEQ_PRINTF()", section);
	err->code = EOPNOTSUPP;
	return error_hint(err, "bpf_perf_event_output() works, unless the program is sleepable");
}
