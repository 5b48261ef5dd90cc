/* What the side-band thread does about a new BPF program, a new mapping and an exec. */
#include <bpf/bpf.h>

#include "base/guard.h"
#include "capture/sideband/command_line.h"
#include "capture/sideband/file_details.h"
#include "capture/sideband/program_details.h"
#include "capture/sideband/sideband.h"
#include "kernel/events/perf_event.h"
#include "records/stream/build.h"
#include "records/stream/details.h"

static void ask_for_programs(struct perf_event_attr *attr)
{
	attr->bpf_event = 1;
}

static enum sideband_result handle_program(void *details, const struct perf_event_header *header,
					   struct out *records)
{
	const struct bpf_event_body *program = (const void *)(header + 1);
	const struct trailer *trailer = trailer_of(header);
	AUTO_CLOSE int fd = -1;

	if (program->type != PERF_BPF_EVENT_PROG_LOAD || trailer->pid == (u32)getpid())
		return SIDEBAND_DONE;
	fd = bpf_prog_get_fd_by_id(program->id);
	if (fd < 0 || !program_details_add(details, fd, trailer->time - SIDEBAND_LEAD_NS, records))
		return SIDEBAND_TOO_BRIEF;
	return SIDEBAND_DONE;
}

static void free_program_details(void *details)
{
	program_details_free(details);
}

const struct sideband_handler program_handler = {
	.subject = "BPF programs",
	.type = PERF_RECORD_BPF_EVENT,
	.ask = ask_for_programs,
	.state_size = sizeof(struct program_details),
	.handle = handle_program,
	.free_state = free_program_details,
};

const struct sideband_handler load_handler = { .ask = ask_for_programs };

/* The records about tasks are for sideband_fill_gap(). */
static void ask_for_mappings(struct perf_event_attr *attr)
{
	attr->mmap = attr->mmap2 = 1;
	attr->comm = attr->comm_exec = attr->task = 1;
}

static enum sideband_result handle_mapping(void *details, const struct perf_event_header *header,
					   struct out *records)
{
	const struct mmap2_body *reported = (const void *)(header + 1);
	const u64 mapped_at = trailer_of(header)->time, time = mapped_at - SIDEBAND_LEAD_NS;
	struct mmap2_body mapping = *reported;

	/* Tasks outside our pid namespace appear as 0. */
	if (!mapping.pid)
		return SIDEBAND_DONE;
	if (file_details_find_subvolume(&mapping, reported->path)) {
		const struct subvolume_body body = { mapped_at, mapping.start, mapping.inode,
						     mapping.minor, 0 };

		build_private(records, PRIVATE_SUBVOLUME,
			      (struct record_origin){ time, mapping.pid, mapping.tid, NO_CPU },
			      &body, sizeof(body));
	}
	if (file_details_add(details, &mapping, reported->path, time, records))
		return SIDEBAND_DONE;
	return SIDEBAND_TOO_BRIEF;
}

static void free_file_details(void *details)
{
	file_details_free(details);
}

const struct sideband_handler file_handler = {
	.subject = "mapped files",
	.type = PERF_RECORD_MMAP2,
	.ask = ask_for_mappings,
	.state_size = sizeof(struct file_details),
	.handle = handle_mapping,
	.free_state = free_file_details,
};

static void ask_for_execs(struct perf_event_attr *attr)
{
	attr->comm = attr->comm_exec = 1;
}

/*
 * The command line must sort after the main ring's COMM record for the same exec. It does: the
 * kernel writes to the newest event first, and this thread's events were opened earlier.
 */
static enum sideband_result handle_exec(void *state, const struct perf_event_header *header,
					struct out *records)
{
	static const enum sideband_result results[] = {
		[COMMAND_LINE_ADDED] = SIDEBAND_DONE,
		[COMMAND_LINE_NOT_YET] = SIDEBAND_AGAIN,
		[COMMAND_LINE_GONE] = SIDEBAND_TOO_BRIEF,
	};
	const struct comm_body *task = (const void *)(header + 1);
	const struct trailer *trailer = trailer_of(header);
	const struct record_origin origin = { trailer->time + 1, task->pid, task->tid,
					      trailer->cpu };

	(void)state;
	if (!(header->misc & PERF_RECORD_MISC_COMM_EXEC) || !task->pid)
		return SIDEBAND_DONE;
	return results[command_line_add(origin, task->comm, records)];
}

const struct sideband_handler command_line_handler = {
	.subject = "command lines",
	.type = PERF_RECORD_COMM,
	.ask = ask_for_execs,
	.handle = handle_exec,
};
