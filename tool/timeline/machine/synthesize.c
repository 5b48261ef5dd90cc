/* A machine's state, written out as the records that would rebuild it. */
#include <sys/mman.h>

#include "base/guard.h"
#include "records/stream/build.h"
#include "records/stream/details.h"
#include "symbols/kernel/excerpt.h"
#include "timeline/machine/machine.h"
#include "timeline/machine/state.h"

struct synthesis {
	const struct machine *machine;
	const struct event *event;
	struct out *records;
	struct intern inodes; /* the value is the file_identity last written for the inode */
};

static void write_record(const struct synthesis *to, u32 type, u16 misc, u32 pid, u32 tid,
			 const void *body, size_t size, const char *text)
{
	build_sideband(to->records, to->event,
		       (struct perf_event_header){ .type = type, .misc = misc },
		       (struct record_origin){ .pid = pid, .tid = tid }, body, size, text);
}

static void write_task(const struct synthesis *to, u32 type, u32 pid, u32 tid)
{
	const struct task_body body = {
		.pid = pid, .parent_pid = pid, .tid = tid, .parent_tid = NO_TASK
	};

	write_record(to, type, 0, pid, tid, &body, sizeof(body), NULL);
}

/* A dead thread can outlast the reuse of its pid. It must not join the new process. */
static u32 pid_of(const struct tasks *tasks, const struct thread *thread)
{
	const struct process *process = thread->process;

	return tasks_find_process(tasks, process->pid) == process ? process->pid : NO_TASK;
}

static void write_thread(const struct synthesis *to, const struct table_slot *slot, u16 misc)
{
	const struct thread *thread = slot->value;
	const struct comm_body body = { pid_of(&to->machine->tasks, thread), slot->key };

	if (thread->has_comm || misc)
		write_record(to, PERF_RECORD_COMM, misc, body.pid, body.tid, &body, sizeof(body),
			     thread->comm);
	/* A thread whose creator is unknown has no name. */
	if (!thread->has_comm)
		write_task(to, PERF_RECORD_FORK, body.pid, body.tid);
}

static void write_execs(const struct synthesis *to)
{
	struct table written = {};

	table_for_each(slot, &to->machine->tasks.threads) {
		struct process *process = ((struct thread *)slot->value)->process;

		if (process->before_exec.root && !table_put(&written, process->pid, process))
			write_thread(to, slot, PERF_RECORD_MISC_COMM_EXEC);
	}
	table_free(&written, NULL);
}

static void write_command_line(const struct synthesis *to, u32 pid)
{
	/* The arguments were joined when they came, so they go out as one. */
	const char *line = tasks_command_line(&to->machine->tasks, pid);

	if (line)
		build_private(to->records, PRIVATE_CMDLINE,
			      (struct record_origin){ 0, pid, pid, NO_CPU }, line,
			      strlen(line) + 1);
}

static void write_code_since(const struct synthesis *to, const struct process *process)
{
	const u64 since = MAX(process->born, process->replaced_at);

	if (since)
		build_private(to->records, PRIVATE_CODE_SINCE,
			      (struct record_origin){ 0, process->pid, process->pid, NO_CPU },
			      &since, sizeof(since));
}

/* In their own order, so that the new machine too forgets the oldest first. */
static void write_exits(const struct synthesis *to)
{
	const struct tasks *tasks = &to->machine->tasks;

	for (u64 exit = tasks->exits - MIN(tasks->exits, EXITED_TASKS_KEPT) + 1;
	     exit <= tasks->exits; exit++) {
		const u32 tid = tasks->exited[exit % EXITED_TASKS_KEPT];
		const struct thread *thread = table_get(&tasks->threads, tid);

		if (thread && thread->exit_number == exit)
			write_task(to, PERF_RECORD_EXIT, pid_of(tasks, thread), tid);
	}
}

static void write_file(const struct synthesis *to, const struct learnt_file *file)
{
	struct file_body head = { file->key.major, file->key.minor, file->key.inode,
				  .build_id_size = file->build_id.size };
	AUTO(out_free) struct out body = {};

	memcpy(head.build_id, file->build_id.bytes, sizeof(head.build_id));
	out_object(&body, head);
	out_bytes(&body, file->path, strlen(file->path) + 1);
	build_private(to->records, PRIVATE_FILE, origin_at(file->time), body.data, body.size);
}

static const struct file_identity *last_written(const struct synthesis *to,
						const struct file_key *key)
{
	const struct interned *entry = intern_find(&to->inodes, key, sizeof(*key));

	return entry ? (const void *)(uintptr_t)entry->value : NULL;
}

/* Says which build an inode held, for the mappings that follow. An inode may have held several. */
static void announce_file(struct synthesis *to, struct dso *dso)
{
	const struct catalog *catalog = to->machine->catalog;
	const struct file_identity *identity = &dso->identity;
	const struct file_key *key = &identity->mapped.key;

	if (!key->inode || last_written(to, key) == identity ||
	    (catalog->trusts_paths && !mapped_files_learnt(&to->machine->files, key)))
		return;
	intern_bytes(&to->inodes, key, sizeof(*key))->value = (uintptr_t)identity;
	/* A file without a build id is refused if it has changed since it was mapped. */
	write_file(to,
		   &(struct learnt_file){
			   .key = *key,
			   .build_id = identity->build_id,
			   .time = identity->build_id.size ? 0 : mapping_time(catalog, identity),
			   .path = dso->name,
		   });
}

/* The capture describes an inode only once, so later mappings rely on these. */
static void write_current_files(const struct synthesis *to)
{
	vec_for_each(file, &to->machine->files.learnt) {
		const struct file_identity *last = last_written(to, &file->key);

		if (!last || !build_id_equal(&last->build_id, &file->build_id) ||
		    (!file->build_id.size && last->edition != file->edition))
			write_file(to, file);
	}
}

static u16 put_build_id(struct mmap2_body *body, const struct build_id *id)
{
	body->build_id_size = id->size;
	memcpy(body->build_id, id->bytes, id->size);
	return id->size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0;
}

struct user_mapping {
	u32 dso_number; /* in order of first appearance */
	u32 pid;
	const struct range *range;
};

static struct mmap2_body mapping_body(u32 pid, const struct range *range,
				      const struct file_key *key, bool is_data)
{
	return (struct mmap2_body){
		.pid = pid,
		.tid = pid,
		.start = range->start,
		.length = range->end - range->start,
		.offset = range->start - range->bias,
		.major = key->major,
		.minor = key->minor,
		.inode = key->inode,
		.prot = PROT_READ | (is_data ? 0 : PROT_EXEC),
		.flags = MAP_PRIVATE,
	};
}

static void write_mapping(struct synthesis *to, u32 pid, const struct range *range)
{
	struct dso *dso = dso_of(range->object);
	const struct file_key *key = &dso->identity.mapped.key;
	const bool is_data = path_is_anonymous(dso->name);
	u16 misc = PERF_RECORD_MISC_USER | (is_data ? PERF_RECORD_MISC_MMAP_DATA : 0);
	struct mmap2_body body = mapping_body(pid, range, key, is_data);

	announce_file(to, dso);
	if (!key->inode)
		misc |= put_build_id(&body, &dso->identity.build_id);
	write_record(to, PERF_RECORD_MMAP2, misc, pid, pid, &body, sizeof(body),
		     dso->jit.pid == pid && pid ? "//anon" : dso->name);
}

/* Before the code, which the loader maps over them. */
static void write_file_data(const struct synthesis *to, const struct process *process)
{
	range_map_for_each(range, &process->file_data) {
		const struct data_file *file = container_of(range->object, struct data_file, refs);
		const struct mmap2_body body = mapping_body(process->pid, range, &file->key, true);

		write_record(to, PERF_RECORD_MMAP2,
			     PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA, body.pid, body.pid,
			     &body, sizeof(body), file->path);
	}
}

/* A file's mappings stay together, so that it is announced once. Its newest edition comes last. */
static int by_file(const void *left, const void *right)
{
	const struct user_mapping *a = left, *b = right;

	return COMPARE(dso_of(a->range->object)->identity.edition, dso_of(b->range->object)->identity.edition) ?:
		       COMPARE(a->dso_number, b->dso_number)				       ?:
		       COMPARE(a->pid, b->pid)						       ?:
		       COMPARE(a->range->start, b->range->start);
}

static void write_mappings(struct synthesis *to, bool before_exec)
{
	VEC(struct user_mapping) mappings = {};
	struct intern dsos = {};

	table_for_each(slot, &to->machine->tasks.processes) {
		const struct process *process = slot->value;

		range_map_for_each(range,
				   before_exec ? &process->before_exec : &process->mappings) {
			const u32 number =
				intern_bytes(&dsos, &range->object, sizeof(void *))->index;

			vec_push(&mappings, (struct user_mapping){ number, process->pid, range });
		}
	}
	vec_sort(&mappings, by_file);
	vec_for_each(mapping, &mappings)
		write_mapping(to, mapping->pid, mapping->range);
	vec_free(&mappings);
	intern_free(&dsos);
}

static void write_tasks(struct synthesis *to)
{
	const struct tasks *tasks = &to->machine->tasks;

	table_for_each(slot, &tasks->threads)
		write_thread(to, slot, 0);
	write_mappings(to, true);
	write_execs(to);
	table_for_each(slot, &tasks->processes)
		write_file_data(to, slot->value);
	write_mappings(to, false);
	write_current_files(to);
	table_for_each(slot, &tasks->processes) {
		write_command_line(to, slot->key);
		write_code_since(to, slot->value);
	}
	write_exits(to);
}

static void write_kernel_mapping(const struct synthesis *to, const struct kernel_mapping *mapping)
{
	struct mmap2_body body = { .pid = NO_TASK,
				   .start = mapping->start,
				   .length = mapping->end - mapping->start,
				   .offset = mapping->offset };
	const u16 misc = PERF_RECORD_MISC_KERNEL | put_build_id(&body, &mapping->build_id);

	/* An MMAP record's body is the start of an MMAP2 record's. */
	if (mapping->build_id.size)
		write_record(to, PERF_RECORD_MMAP2, misc, 0, 0, &body, sizeof(body), mapping->path);
	else
		write_record(to, PERF_RECORD_MMAP, misc, 0, 0, &body, sizeof(struct mmap_body),
			     mapping->path);
}

typedef VEC(const struct range *) range_list;

static range_list ranges_of(const struct range_map *map)
{
	range_list ranges = {};

	range_map_for_each(range, map)
		vec_push(&ranges, range);
	return ranges;
}

static void write_symbol(const struct synthesis *to, const struct ksymbol_body *body,
			 const char *name)
{
	write_record(to, PERF_RECORD_KSYMBOL, 0, 0, 0, body, sizeof(*body), name);
}

static void write_generated_symbol(const struct synthesis *to, const struct range *range)
{
	const struct label *label = label_of(range);
	const u16 type = label->kind == FRAME_BPF ? PERF_RECORD_KSYMBOL_TYPE_BPF :
						    PERF_RECORD_KSYMBOL_TYPE_OOL;
	struct ksymbol_body cut = { range->bias - 1, range->start - range->bias + 1, type, 0 };

	write_symbol(to, &(struct ksymbol_body){ range->bias, range->end - range->bias, type, 0 },
		     label->name);
	if (range->start == range->bias)
		return;
	/*
	 * The symbol that cut this one may be gone, so a nameless one comes and goes in its place.
	 */
	write_symbol(to, &cut, "");
	cut.flags = PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	write_symbol(to, &cut, "");
}

/*
 * A symbol may have lost its first bytes to another, and offsets still count from its old start.
 * So each is written from that start, the highest first, and the lower ones cut it again.
 */
static void write_kernel(const struct synthesis *to)
{
	const struct kernel_space *kernel = &to->machine->kernel;
	range_list generated = ranges_of(&kernel->generated), known = ranges_of(&kernel->excerpt);
	AUTO(out_free) struct out excerpt = {};

	vec_for_each(mapping, &kernel->mappings)
		write_kernel_mapping(to, mapping);
	while (generated.count)
		write_generated_symbol(to, generated.items[--generated.count]);
	while (known.count) {
		const struct range *range = known.items[--known.count];

		kernel_excerpt_write(&excerpt, range->bias, range->end, label_of(range)->name,
				     label_of(range)->dso);
	}
	if (excerpt.size)
		build_private(to->records, PRIVATE_KERNEL_SYMBOLS, origin_at(0), excerpt.data,
			      excerpt.size);
	vec_free(&generated);
	vec_free(&known);
}

void machine_synthesize(const struct machine *machine, const struct event *event,
			struct out *records)
{
	struct synthesis to = { .machine = machine, .event = event, .records = records };

	write_kernel(&to);
	bpf_sources_synthesize(machine->bpf, event, records);
	write_tasks(&to);
	intern_free(&to.inodes);
}
