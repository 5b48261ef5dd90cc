/* SEC("iter/..."): a program that the kernel runs on each of its objects, while the tool reads. */
#include <bpf/bpf.h>

#include "base/guard.h"
#include "bpftrace-lite/abi.h"
#include "probes/emit.h"
#include "probes/kinds/own_call.h"
#include "probes/probe.h"
#include "script/patch/flow.h"

/* A record is a zero byte of the iterator's file: see btl_pace(). The ring has room for these. */
#define RECORDS_AT_ONCE 16

static void set_own_call(struct code *code, u32 at, const struct script_host *host, u32 tid)
{
	insn_list out = {};

	emit_wide(&out, BPF_REG_2, BPF_PSEUDO_MAP_VALUE, host->control_map,
		  offsetof(struct btl_control, own_call_tid));
	emit(&out, BPF_ST | BPF_MEM | BPF_W, BPF_REG_2, 0, 0, (s32)tid);
	if (!code_insert(code, at, &out))
		code->insns.items[0] = (struct bpf_insn){}; /* for the verifier to refuse */
	vec_free(&out);
}

/* It runs on the tool's main thread, which is not traced. So it says that it may send, as BEGIN
 * does. */
static void patch(struct code *code, void *context)
{
	const struct probe *probe = context;
	AUTO(flow_free) struct flow flow = {};

	flow_analyze(code, &flow);
	for (u32 at = flow.count; at--;)
		if (code->insns.items[at].code == (BPF_JMP | BPF_EXIT) && !flow.steps[at].function)
			set_own_call(code, at, probe->host, 0);
	set_own_call(code, 0, probe->host, probe->host->control->self_pid);
}

static int prepare_iterator(struct probe *probe, struct error *err)
{
	code_patch_on_load(probe->script->object, probe->program, patch, probe);
	if (!code_aim_iterator(probe->program, probe->target))
		return 0;
	fail(err, "the kernel has no iterator %s", probe->target);
	err->code = ENOENT;
	return -1;
}

static int attach_iterator(struct probe *probe, struct error *err)
{
	AUTO_CLOSE int link =
		bpf_link_create(bpf_program__fd(probe->program), 0, BPF_TRACE_ITER, NULL);

	probe->iterator = link < 0 ? -1 : bpf_iter_create(link);
	if (probe->iterator < 0)
		return fail_errno(err, "cannot start the iterator %s", probe->target);
	if (probe->host->control->filter & ~BTL_STOPPED)
		notice("%s: the iterator %s lists the whole machine", probe->script->name,
		       probe_name(probe));
	return 1;
}

static int advance(struct probe *probe, struct error *err)
{
	static const char zeroes[RECORDS_AT_ONCE];
	char bytes[RECORDS_AT_ONCE];
	const ssize_t size = read(probe->iterator, bytes, sizeof(bytes));

	/* EAGAIN comes after a million objects with no output. */
	if (size < 0 && errno != EAGAIN && errno != EINTR) {
		fail_errno(err, "cannot run the iterator");
		return probe_blame(probe, err);
	}
	if (size > 0 && memcmp(bytes, zeroes, size) != 0 && !probe->has_unshown_text) {
		probe->has_unshown_text = true;
		notice("%s: what %s writes is shown only if the tool compiles it, and if it uses "
		       "BPF_SEQ_PRINTF() or bpf_seq_write()",
		       probe->script->name, probe_name(probe));
	}
	if (!size)
		guard_close(&probe->iterator);
	return 1;
}

/* One after the other, so that their rows do not mix. */
int iterators_advance(const struct script *script, struct error *err)
{
	vec_for_each(probe, &script->probes->all)
		if (probe->iterator >= 0)
			return advance(probe, err);
	return 0;
}

bool iterators_were_all(const struct script *script)
{
	vec_for_each(probe, &script->probes->all)
		if (probe->chosen &&
		    (probe->kind->family != &iterator_family || probe->iterator >= 0))
			return false;
	return true;
}

static void release_iterator(struct probe *probe)
{
	guard_close(&probe->iterator);
}

const struct probe_family iterator_family = {
	.type = BPF_PROG_TYPE_TRACING,
	.example = "task",
	.prepare = prepare_iterator,
	.attach = attach_iterator,
	.release = release_iterator,
};
