#include "capture/sideband/existing.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "capture/sideband/command_line.h"
#include "capture/target/target.h"
#include "records/stream/build.h"

#define COMM_LENGTH_MAX 15

static struct record_origin origin_of(u32 pid, u32 tid)
{
	return (struct record_origin){ .pid = pid, .tid = tid };
}

static void add_threads(const struct existing *existing, u32 pid, const u32_list *tids,
			struct out *records)
{
	vec_for_each(tid, tids) {
		AUTO_FREE char *comm = read_setting("/proc/%u/task/%u/comm", pid, *tid);
		const struct comm_body body = { pid, *tid };

		/* /proc adds a kernel worker's job to its name, which the kernel's records do not.
		 */
		if (comm && strlen(comm) > COMM_LENGTH_MAX)
			comm[COMM_LENGTH_MAX] = '\0';
		if (comm)
			build_sideband(records, existing->event,
				       (struct perf_event_header){ .type = PERF_RECORD_COMM },
				       origin_of(pid, *tid), &body, sizeof(body), comm);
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

/* The one character that /proc/PID/maps escapes. */
static void restore_newlines(char *path)
{
	while ((path = strstr(path, "\\012"))) {
		*path++ = '\n';
		memmove(path, path + 3, strlen(path + 3) + 1);
	}
}

/* A line of /proc/PID/maps. Returns its path, or NULL if the line is not valid. */
static const char *parse_mapping(char *line, struct mmap2_body *body)
{
	const char *access;

	body->start = strtoull(line, &line, 16);
	body->length = strtoull(line + 1, &line, 16) - body->start;
	access = line + 1;
	if (strlen(access) < 5)
		return NULL;
	body->prot = (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) |
		     (access[2] == 'x' ? PROT_EXEC : 0);
	body->flags = access[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	body->offset = strtoull(access + 5, &line, 16);
	body->major = strtoul(line, &line, 16);
	body->minor = strtoul(line + 1, &line, 16);
	body->inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	line[strcspn(line, "\n")] = '\0';
	restore_newlines(line);
	return *line ? line : "//anon";
}

static void add_mappings(struct existing *existing, u32 pid, u32 tid, struct out *records)
{
	AUTO_FREE char *maps_path = xasprintf("/proc/%u/maps", tid);
	FILE *maps = fopen(maps_path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	if (!maps)
		return;
	while (getline(&line, &capacity, maps) > 0) {
		struct perf_event_header header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0 };
		struct mmap2_body body = { .pid = tid };
		const char *path = parse_mapping(line, &body);

		if (!path || !(body.prot & PROT_EXEC || (existing->data_mappings && body.inode)))
			continue;
		if (!(body.prot & PROT_EXEC))
			header.misc |= PERF_RECORD_MISC_MMAP_DATA;
		else if (existing->build_ids)
			file_details_add(&existing->files, &body, path, 0, records);
		body.pid = body.tid = pid;
		build_sideband(records, existing->event, header, origin_of(pid, pid), &body,
			       sizeof(body), path);
	}
	fclose(maps);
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
	if (existing->mappings)
		add_mappings(existing, pid, tid, &records);
	if (existing->command_lines)
		command_line_add(origin_of(pid, tid), NULL, &records);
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
