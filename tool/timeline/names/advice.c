#include "timeline/names/advice.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/notice_once.h"

static char *cure_for(const struct dso *jit)
{
	switch (jit->runtime) {
	case RUNTIME_NODE:
		return xstrdup(
			"start node with --perf-basic-prof --interpreted-frames-native-stack");
	case RUNTIME_JVM:
		return xasprintf(
			"run `jcmd %u Compiler.perfmap` during the run, or start java with "
			"-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit; for whole "
			"stacks, with -XX:+PreserveFramePointer too",
			jit->jit.pid);
	case RUNTIME_PYTHON:
		return xstrdup("start python with -X perf");
	default:
		return NULL;
	}
}

static bool names_nothing(const struct dso *jit)
{
	return !jit->jit.map.was_found && !jit->jit.dump_was_found && !jit->recorded.root &&
	       !(jit->late && jit->late->root);
}

static bool advise_on_jit(const struct dso *jit, const struct catalog *catalog)
{
	AUTO_FREE char *cure = cure_for(jit);

	if (jit->jit.dump_file.path || (catalog->trusts_paths && (cure || jit->is_anonymous)))
		notice_once("%s is missing, so the JIT code of process %u has no names%s%s",
			    dso_shown_name(jit), jit->jit.pid,
			    cure ? "; if it was never written, " : "", cure ?: "");
	else if (cure)
		notice_once("process %u did not name its JIT code: %s", jit->jit.pid, cure);
	else
		return false;
	return true;
}

static bool has_stacks(const struct catalog *catalog)
{
	vec_for_each(event, &catalog->events)
		if ((*event)->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
			return true;
	return catalog->has_stack_aggregates;
}

/* Even if no stack got as far as its code. */
static bool has_logged(struct dso *jit)
{
	jit_code_read(&jit->jit, jit->sources, 0);
	return jit->jit.dump_file.path || !names_nothing(jit);
}

/* Python generates no code unless it is asked to, so all that shows is the interpreter. */
static void advise_on_python(const struct user_names *names)
{
	u32 lacking = 0;

	table_for_each(slot, &names->tasks->processes) {
		const struct process *process = slot->value;
		bool was_sampled = false, has_names = false;

		range_map_for_each(range, &process->mappings) {
			struct dso *dso = dso_of(range->object);

			was_sampled |= dso->runtime == RUNTIME_PYTHON &&
				       (dso->has_symbols || dso->is_recorded);
			has_names |= dso->jit.pid && has_logged(dso);
		}
		if (was_sampled && has_names)
			return;
		if (was_sampled && (!lacking || process->pid < lacking))
			lacking = process->pid;
	}
	if (lacking)
		notice_once("the stacks of process %u show no Python functions: start python with "
			    "-X perf, or with PYTHONPERFSUPPORT=1 in its environment",
			    lacking);
}

static void advise_on_jvm_frames(const struct user_names *names)
{
	u32 lacking = 0;

	table_for_each(slot, &names->tasks->processes) {
		const struct process *process = slot->value;
		const struct dso *jit = dso_of(process->jit);

		if (jit && jit->jit.omits_frame_pointers && jit->jit.read_at &&
		    (!lacking || process->pid < lacking))
			lacking = process->pid;
	}
	if (lacking)
		notice_once("the stacks of process %u end at its first compiled method: start java "
			    "with -XX:+PreserveFramePointer",
			    lacking);
}

void advise_on_runtimes(const struct user_names *names, const struct catalog *catalog)
{
	bool told[RUNTIME_KINDS] = {};

	for (u32 number = 1; number <= names->unnamed.entries.count; number++) {
		const struct dso *jit = user_names_unnamed(names, number)->jit;

		if (!told[jit->runtime] && names_nothing(jit))
			told[jit->runtime] = advise_on_jit(jit, catalog);
	}
	if (!told[RUNTIME_PYTHON] && has_stacks(catalog))
		advise_on_python(names);
	if (!told[RUNTIME_JVM] && has_stacks(catalog))
		advise_on_jvm_frames(names);
}
