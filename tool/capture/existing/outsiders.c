#include "capture/existing/outsiders.h"

#include <signal.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "capture/target/target.h"
#include "kernel/events/perf_event.h"
#include "records/stream/build.h"

#define FRESH_NS NS_PER_SECOND

/* On average, and so many at once. */
#define READ_PERIOD_NS (10 * NS_PER_MS)
#define READS_AT_ONCE 64

struct outsider {
	u64 read_at, mappings_hash;
	u32 address_space;
};

/* Without an EXIT record, whoever reads the stream would keep their mappings for ever. */
static void sweep(struct outsiders *outsiders, u64 time, struct out *records)
{
	u32_list gone = {};

	table_for_each(slot, &outsiders->by_pid)
		if (kill((pid_t)slot->key, 0) && errno == ESRCH)
			vec_push(&gone, slot->key);
	vec_for_each(pid, &gone) {
		const struct task_body body = { .pid = *pid, .tid = *pid, .time = time };

		build_sideband(records, outsiders->existing.event,
			       (struct perf_event_header){ .type = PERF_RECORD_EXIT },
			       (struct record_origin){ .time = time, .pid = *pid, .tid = *pid },
			       &body, sizeof(body), NULL);
		outsiders_forget(outsiders, *pid);
	}
	vec_free(&gone);
	outsiders->count_after_sweep = outsiders->by_pid.count;
}

static u64 hash_mappings(const struct out *records)
{
	u64 hash = 0;

	for_each_record(header, records->data, records->size)
		if (header->type == PERF_RECORD_MMAP2)
			hash += hash_bytes(header, header->size - sizeof(struct trailer));
	return hash;
}

static bool may_read(struct outsiders *outsiders, u64 time)
{
	if (outsiders->next_read > time + READS_AT_ONCE * READ_PERIOD_NS)
		return false;
	outsiders->next_read = MAX(outsiders->next_read, time) + READ_PERIOD_NS;
	return proc_is_ours();
}

/* If not, it may have called exec since the wake-up. */
static bool has_its_name(const struct named_task *task)
{
	AUTO_FREE char *comm = read_setting("/proc/%u/task/%u/comm", task->pid, task->tid);

	return comm && !strncmp(comm, task->comm, sizeof(task->comm));
}

bool outsiders_describe(struct outsiders *outsiders, const struct wakeup_body *wakeup, u64 time,
			struct out *records)
{
	const struct named_task *task = &wakeup->current;
	struct outsider *known = table_get(&outsiders->by_pid, task->pid);
	const bool is_described = known && known->address_space == wakeup->address_space;
	AUTO(out_free) struct out found = {};
	u64 hash;

	if ((is_described && time < known->read_at + FRESH_NS) || !task->pid ||
	    task->pid == (u32)getpid() || !may_read(outsiders, time))
		return is_described;
	if (!known && outsiders->by_pid.count > 2 * outsiders->count_after_sweep + READS_AT_ONCE)
		sweep(outsiders, time, records);
	outsiders->existing.time = time;
	existing_mappings(&outsiders->existing, task->pid, task->tid, &found);
	hash = hash_mappings(&found);
	if (!hash)
		return is_described;
	if (!has_its_name(task)) {
		/* Their records are dropped, and must come again. */
		file_details_free(&outsiders->existing.files);
		return is_described;
	}
	if (!known)
		table_put(&outsiders->by_pid, task->pid, known = NEW(struct outsider));
	if (!is_described || hash != known->mappings_hash)
		out_bytes(records, found.data, found.size);
	*known = (struct outsider){ time, hash, wakeup->address_space };
	return true;
}

void outsiders_forget(struct outsiders *outsiders, u32 pid)
{
	free(table_remove(&outsiders->by_pid, pid));
}

void outsiders_start_over(struct outsiders *outsiders)
{
	table_for_each(slot, &outsiders->by_pid)
		*(struct outsider *)slot->value = (struct outsider){};
}

void outsiders_free(struct outsiders *outsiders)
{
	table_free(&outsiders->by_pid, free);
	file_details_free(&outsiders->existing.files);
}
