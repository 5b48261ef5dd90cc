#include "capture/existing/existing.h"

#include <sys/mman.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/files/proc_maps.h"
#include "base/guard.h"
#include "capture/sideband/command_line.h"
#include "capture/sideband/sideband.h"
#include "capture/target/target.h"
#include "records/stream/build.h"

#define COMM_LENGTH_MAX 15

static struct record_origin origin_of(const struct existing *existing, u32 pid, u32 tid)
{
	return (struct record_origin){ .time = existing->time, .pid = pid, .tid = tid };
}

static void add_threads(const struct existing *existing, u32 pid, const u32_list *tids,
			struct out *records)
{
	vec_for_each(tid, tids) {
		AUTO_FREE char *comm = read_setting("/proc/%u/task/%u/comm", pid, *tid);
		const struct comm_body body = { pid, *tid };

		/* /proc appends a kworker's current job to its name; COMM records do not. */
		if (comm && strlen(comm) > COMM_LENGTH_MAX)
			comm[COMM_LENGTH_MAX] = '\0';
		if (comm)
			build_sideband(records, existing->event,
				       (struct perf_event_header){ .type = PERF_RECORD_COMM },
				       origin_of(existing, pid, *tid), &body, sizeof(body), comm);
	}
}

/* The main thread may have exited before the others, and then /proc shows no memory for it. */
static u32 thread_with_memory(u32 pid, const u32_list *tids)
{
	if (tids->count == 1)
		return pid;
	vec_for_each(tid, tids) {
		AUTO_FREE char *sizes = read_setting("/proc/%u/statm", *tid);

		if (sizes && *sizes != '0')
			return *tid;
	}
	return pid;
}

void existing_mappings(struct existing *existing, u32 pid, u32 tid, struct out *records)
{
	const u64 files_time = existing->time ? existing->time - SIDEBAND_LEAD_NS : 0;
	AUTO(proc_maps_close) struct proc_maps maps = proc_maps_open(tid);

	for (struct proc_mapping mapping; proc_maps_next(&maps, &mapping);) {
		struct perf_event_header header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0 };
		const char *path = *mapping.path ? mapping.path : "//anon";
		struct mmap2_body body = {
			.pid = tid,
			.start = mapping.start,
			.length = mapping.end - mapping.start,
			.offset = mapping.offset,
			.major = mapping.major,
			.minor = mapping.minor,
			.inode = mapping.inode,
			.prot = mapping.prot,
			.flags = mapping.flags,
		};

		if (!(body.prot & PROT_EXEC || (existing->needs->data_mappings && body.inode)))
			continue;
		if (existing->needs->new_build_ids)
			file_details_find_subvolume(&body, path);
		if (!(body.prot & PROT_EXEC))
			header.misc |= PERF_RECORD_MISC_MMAP_DATA;
		else if (existing->needs->old_build_ids)
			file_details_add(&existing->files, &body, path, files_time, records);
		else if (existing->needs->new_build_ids)
			file_details_only_hold(&existing->files, &body, path);
		body.pid = body.tid = pid;
		build_sideband(records, existing->event, header, origin_of(existing, pid, pid),
			       &body, sizeof(body), path);
	}
}

void existing_process(struct existing *existing, u32 pid)
{
	AUTO_FREE char *folder = xasprintf("/proc/%u/task", pid);
	AUTO(out_free) struct out records = {};
	u32_list tids = {};
	u32 tid;

	list_numbered(folder, &tids);
	add_threads(existing, pid, &tids, &records);
	tid = thread_with_memory(pid, &tids);
	vec_free(&tids);
	if (existing->needs->old_mappings)
		existing_mappings(existing, pid, tid, &records);
	if (existing->needs->command_lines)
		command_line_add(origin_of(existing, pid, tid), NULL, &records);
	order_add(existing->order, records.data, records.size);
}

void existing_processes(struct existing *existing)
{
	u32_list pids = {};

	list_numbered("/proc", &pids);
	vec_for_each(pid, &pids)
		existing_process(existing, *pid);
	vec_free(&pids);
}
