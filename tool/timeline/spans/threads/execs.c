#include "timeline/spans/threads/execs.h"

#include <stdlib.h>

#include "base/alloc.h"

/* A table's values are pointers, and never NULL. */
static void *as_value(u32 pid)
{
	return (void *)((uintptr_t)pid + 1);
}

static u32 find_survivor(const struct execs *execs, u32 pid)
{
	table_for_each(slot, &execs->living)
		if (slot->value == as_value(pid))
			return slot->key;
	return 0;
}

static u32 take_comm(struct execs *execs, const struct record *record)
{
	const struct comm_body *comm = record->body;
	struct id_change change = { record->time, 0 };

	if (record_is_exec(record) && !table_get(&execs->living, comm->pid))
		change.former_tid = find_survivor(execs, comm->pid);
	if (change.former_tid) {
		table_remove(&execs->living, change.former_tid);
		free(table_put(&execs->changes, comm->pid, xmemdup(&change, sizeof(change))));
	}
	table_put(&execs->living, comm->tid, as_value(comm->pid));
	return change.former_tid;
}

u32 execs_apply(struct execs *execs, const struct record *record)
{
	const struct task_body *task = record->body;

	if (record->header->type == PERF_RECORD_COMM)
		return take_comm(execs, record);
	if (record->header->type == PERF_RECORD_FORK) {
		table_put(&execs->living, task->tid, as_value(task->pid));
		free(table_remove(&execs->changes, task->tid));
	} else if (record->header->type == PERF_RECORD_EXIT) {
		table_remove(&execs->living, task->tid);
	} else if (record->header->type == PERF_RECORD_MMAP2 && record->time) {
		/* It follows the EXIT record that the exec of a set-uid program sends. */
		table_put(&execs->living, record->tid, as_value(record->pid));
	}
	return 0;
}

u32 execs_tid_at(const struct execs *execs, u32 tid, u64 time)
{
	const struct id_change *change = table_get(&execs->changes, tid);

	return change && time < change->time ? change->former_tid : tid;
}

void execs_free(struct execs *execs)
{
	table_free(&execs->living, NULL);
	table_free(&execs->changes, free);
}
