/*
 * A new machine that is fed another's synthesized records must name everything as the other does,
 * at once and after any further records.
 *
 * To try other recordings, set RECORDINGS to a glob pattern, or OUR_RECORDING to one for perf.
 */
#include "unit.h"

#include <glob.h>
#include <linux/btf.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "perfdata/write/writer.h"
#include "records/stream/bpf_program.h"
#include "records/stream/build.h"
#include "records/stream/details.h"
#include "symbols/dso.h"
#include "symbols/kernel/excerpt.h"
#include "timeline/machine/machine.h"
#include "timeline/machine/tasks.h"
#include "timeline/replay/replay.h"

#define RECORDINGS "tests/live/perfdata/recordings"

/* Few ids and addresses, so that they are often reused and overlap. */
#define TASKS 8
#define SLOTS 12
#define SLOT_SIZE 0x1000
#define USER 0x7f0000000000
#define VDSO (USER + 2 * SLOTS * SLOT_SIZE)
#define KERNEL 0xffffffffc0000000

static const struct machine_options no_options;

/* Takes the records out of `records`. */
static void feed(struct out *records, const struct catalog *catalog, struct machine *one,
		 struct machine *other)
{
	for (size_t at = 0; at < records->size;) {
		const struct perf_event_header *header = (const void *)(records->data + at);
		struct record record;
		struct error err;

		assert_int_equal(record_parse(catalog, header, &record, &err), 0);
		machine_apply(one, &record);
		if (other)
			machine_apply(other, &record);
		at += record_size(header);
	}
	records->size = 0;
}

static struct machine *rebuilt(const struct machine *machine, const struct catalog *catalog)
{
	struct machine *copy = machine_create(catalog, &no_options);
	AUTO(out_free) struct out records = {};

	machine_synthesize(machine, catalog->events.items[0], &records);
	feed(&records, catalog, copy, NULL);
	return copy;
}

static void assert_same_text(const char *a, const char *b)
{
	assert_string_equal(a ?: "(none)", b ?: "(none)");
}

static void assert_same_frame(const struct frame *a, const struct frame *b)
{
	assert_same_text(a->dso, b->dso);
	assert_same_text(a->symbol, b->symbol);
	assert_int_equal(a->address, b->address);
	assert_int_equal(a->offset, b->offset);
	assert_int_equal(a->kind, b->kind);
	assert_int_equal(a->file_offset, b->file_offset);
	assert_int_equal(!a->file, !b->file);
	if (!a->file || !b->file)
		return;
	assert_int_equal(a->file->jit.pid, b->file->jit.pid);
	assert_true(build_id_equal(&a->file->identity.build_id, &b->file->identity.build_id));
	assert_memory_equal(&a->file->identity.mapped.key, &b->file->identity.mapped.key,
			    sizeof(struct file_key));
}

/* Returns how many of its frames have a symbol. */
static u32 assert_same_sample(struct machine *old, struct machine *new, const struct record *sample)
{
	const struct stack a = machine_stack(old, sample), b = machine_stack(new, sample);
	u32 named = 0;

	assert_same_text(machine_comm(old, sample->pid, sample->tid),
			 machine_comm(new, sample->pid, sample->tid));
	assert_same_text(machine_cmdline(old, sample->pid), machine_cmdline(new, sample->pid));
	assert_int_equal(a.depth, b.depth);
	for (u32 i = 0; i < a.depth; i++) {
		assert_same_frame(&a.frames[i], &b.frames[i]);
		if (a.frames[i].kind == FRAME_BPF)
			assert_same_text(machine_srcline(old, &a.frames[i]),
					 machine_srcline(new, &b.frames[i]));
		named += !!a.frames[i].symbol;
	}
	return named;
}

struct stream {
	struct catalog catalog;
	struct out records;
	uint64_t seed;
	u64 now;
};

static u32 pick(struct stream *stream, u32 limit)
{
	return random_below(&stream->seed, limit);
}

static u32 any_task(struct stream *stream)
{
	return 1 + pick(stream, TASKS);
}

static u64 any_place(struct stream *stream, u64 base)
{
	return base + (u64)pick(stream, SLOTS) * SLOT_SIZE;
}

static u32 any_length(struct stream *stream)
{
	return (1 + pick(stream, 3)) * SLOT_SIZE;
}

static void add(struct stream *stream, u32 type, u16 misc, const void *body, size_t size,
		const char *text)
{
	build_sideband(&stream->records, stream->catalog.events.items[0],
		       (struct perf_event_header){ type, misc, 0 },
		       (struct record_origin){ .time = ++stream->now }, body, size, text);
}

static void add_private(struct stream *stream, enum private_kind kind, u32 pid, const void *body,
			size_t size)
{
	build_private(&stream->records, kind, (struct record_origin){ ++stream->now, pid, pid, 0 },
		      body, size);
}

static void add_task(struct stream *stream)
{
	const u32 pid = any_task(stream), tid = pick(stream, 2) ? pid : any_task(stream);
	const struct task_body body = { pid, any_task(stream), tid, any_task(stream), 0 };

	add(stream, pick(stream, 2) ? PERF_RECORD_FORK : PERF_RECORD_EXIT,
	    pick(stream, 8) ? 0 : PERF_RECORD_MISC_FORK_EXEC, &body, sizeof(body), NULL);
}

static void add_name(struct stream *stream)
{
	const u32 pid = any_task(stream);
	const struct comm_body body = { pid, pick(stream, 2) ? pid : any_task(stream) };
	char name[32];
	const int size = snprintf(name, sizeof(name), "task%u%c-v", pick(stream, 100), 0);

	if (pick(stream, 3))
		add(stream, PERF_RECORD_COMM, pick(stream, 2) ? PERF_RECORD_MISC_COMM_EXEC : 0,
		    &body, sizeof(body), name);
	else
		add_private(stream, PRIVATE_CMDLINE, pid, name, size + 1);
}

/* These paths are neither on disk nor absolute, so that no notice tells of a missing file. */
static const char *const paths[] = {
	"listed", "one", "two", "three", "//anon", "[heap]", VDSO_NAME
};

static void add_mapping(struct stream *stream)
{
	const u32 file = pick(stream, ARRAY_SIZE(paths));
	const bool is_vdso = !strcmp(paths[file], VDSO_NAME);
	u16 misc = PERF_RECORD_MISC_USER | (pick(stream, 6) ? 0 : PERF_RECORD_MISC_MMAP_DATA);
	struct mmap2_body body = {
		.pid = any_task(stream),
		.start = is_vdso ? VDSO : any_place(stream, USER),
		.length = is_vdso ? SLOT_SIZE : any_length(stream),
		.offset = any_place(stream, 0),
	};

	if (file < 4 && pick(stream, 6)) {
		body.inode = 1 + file;
	} else if (file < 4) {
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		body.build_id_size = BUILD_ID_MAX;
		body.build_id[0] = 1 + pick(stream, 3);
	}
	add(stream, PERF_RECORD_MMAP2, misc, &body, sizeof(body), paths[file]);
}

static void add_file(struct stream *stream)
{
	const u8 build = pick(stream, 3);
	const struct file_body body = { .inode = 1 + pick(stream, 4),
					.build_id_size = build ? BUILD_ID_MAX : 0,
					.build_id = { build } };

	add_private(stream, PRIVATE_FILE, NO_TASK, &body, sizeof(body));
}

static void add_symbol(struct stream *stream)
{
	const struct ksymbol_body body = {
		.address = any_place(stream, KERNEL),
		.length = any_length(stream),
		.type = pick(stream, 4) ? PERF_RECORD_KSYMBOL_TYPE_BPF :
					  PERF_RECORD_KSYMBOL_TYPE_OOL,
		.flags = pick(stream, 3) ? 0 : PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
	};
	AUTO_FREE char *name =
		xasprintf("bpf_%s_%u", pick(stream, 4) ? "prog" : "trampoline", pick(stream, 100));

	add(stream, PERF_RECORD_KSYMBOL, 0, &body, sizeof(body), name);
}

static void add_kernel_text(struct stream *stream)
{
	const struct mmap_body module = { NO_TASK, 0, any_place(stream, KERNEL), any_length(stream),
					  0 };
	AUTO_FREE char *name = xasprintf("[none%u]", pick(stream, 100));
	AUTO(out_free) struct out body = {};

	kernel_excerpt_write(&body, module.start, module.start + module.length, name + 1, name);
	if (stream->catalog.lacks_kernel_symbols)
		add(stream, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, &module, sizeof(module),
		    name);
	else
		add_private(stream, PRIVATE_KERNEL_SYMBOLS, NO_TASK, body.data, body.size);
}

static void add_btf(struct stream *stream, u32 id)
{
	struct {
		struct bpf_btf_head head;
		struct btf_header header;
		char strings[8];
	} body = { { id, sizeof(body) - sizeof(body.head) },
		   { BTF_MAGIC, .hdr_len = sizeof(body.header), .str_len = sizeof(body.strings) },
		   "" };

	snprintf(body.strings, sizeof(body.strings), "%u.c", pick(stream, 100));
	add_private(stream, PRIVATE_BPF_BTF, NO_TASK, &body, sizeof(body));
}

/* Two functions of one line each. */
static void add_program(struct stream *stream, u32 id)
{
	const u64 first = any_place(stream, KERNEL), second = first + any_length(stream);
	const struct arrays {
		u64 addresses[2];
		u32 lengths[2];
		struct bpf_line_info lines[2];
	} arrays = { { first, second },
		     { SLOT_SIZE, SLOT_SIZE },
		     { { .line_col = pick(stream, 99) << 10 },
		       { .line_col = pick(stream, 99) << 10 } } };
	const struct bpf_prog_info info = {
		.id = id,
		.btf_id = pick(stream, 3),
		.nr_jited_ksyms = 2,
		.nr_jited_func_lens = 2,
		.jited_func_lens = offsetof(struct arrays, lengths),
		.nr_line_info = 2,
		.line_info = offsetof(struct arrays, lines),
		.line_info_rec_size = sizeof(struct bpf_line_info),
		.nr_jited_line_info = 2,
		.jited_line_info_rec_size = sizeof(u64),
	};
	const struct bpf_program_head head = { sizeof(info), sizeof(arrays),
					       1 << BPF_ARRAY_ADDRESSES | 1 << BPF_ARRAY_LENGTHS |
						       1 << BPF_ARRAY_LINE_INFO |
						       1 << BPF_ARRAY_LINE_ADDRESSES };
	AUTO(out_free) struct out body = {};

	out_object(&body, head);
	out_object(&body, info);
	out_object(&body, arrays);
	add_private(stream, PRIVATE_BPF_PROGRAM, NO_TASK, body.data, body.size);
}

static void add_bpf(struct stream *stream)
{
	const struct bpf_event_body event = {
		.type = pick(stream, 4) ? PERF_BPF_EVENT_PROG_LOAD : PERF_BPF_EVENT_PROG_UNLOAD,
		.id = pick(stream, 4),
	};

	if (!pick(stream, 6))
		add_btf(stream, 1 + pick(stream, 2));
	else if (pick(stream, 2))
		add_program(stream, event.id);
	else
		add(stream, PERF_RECORD_BPF_EVENT, 0, &event, sizeof(event), NULL);
}

static void add_any(struct stream *stream)
{
	static void (*const adders[])(struct stream *) = {
		add_task, add_task,   add_name,	  add_mapping,	   add_mapping, add_mapping,
		add_file, add_symbol, add_symbol, add_kernel_text, add_bpf,	add_bpf,
	};

	adders[pick(stream, ARRAY_SIZE(adders))](stream);
}

static void start_stream(struct stream *stream, u64 seed, bool is_perfs)
{
	const struct perf_event_attr attr = { .sample_type = STREAM_SAMPLE_FIELDS,
					      .sample_id_all = 1 };
	struct catalog *catalog = &stream->catalog;

	*stream = (struct stream){ .seed = seed, .now = 1000 };
	catalog_add_event(catalog, &attr, "dummy");
	catalog->reference_wall_ns = NS_PER_SECOND;
	catalog->reference_ns = stream->now;
	catalog->lacks_kernel_symbols = catalog->trusts_paths = catalog->has_data_mappings =
		is_perfs;
	if (is_perfs)
		vec_push(&catalog->build_ids,
			 (struct file_build_id){ xstrdup("listed"), 1, { 9 } });
	add_btf(stream, 1);
	add_btf(stream, 2);
}

static void end_stream(struct stream *stream, struct machine *old, struct machine *new)
{
	machine_free(old);
	machine_free(new);
	out_free(&stream->records);
	catalog_free(&stream->catalog);
}

/* A sample in the kernel looks its user address up in the mappings from before an exec too. */
static void assert_same_everywhere(struct machine *old, struct machine *new)
{
	const struct perf_event_header header = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, 0 };

	for (u32 task = 1; task <= TASKS; task++) {
		for (u64 at = 8; at < VDSO - USER + SLOT_SIZE; at += SLOT_SIZE) {
			const u64 chain[] = { PERF_CONTEXT_KERNEL, KERNEL + at, PERF_CONTEXT_USER,
					      USER + at };

			assert_same_sample(
				old, new,
				&(struct record){ .header = &header,
						  .pid = task,
						  .tid = task,
						  .callchain = chain,
						  .callchain_depth = ARRAY_SIZE(chain) });
		}
	}
}

/* This time decides whether a file without a build id has been written over since. */
static void assert_same_mapping_times(struct machine *old, struct machine *new)
{
	for (u32 pid = 1; pid <= TASKS; pid++) {
		for (u64 address = USER; address < VDSO; address += SLOT_SIZE) {
			const struct dso *a = machine_frame(old, pid, 0, address)->file;
			const struct dso *b = machine_frame(new, pid, 0, address)->file;

			if (a && a->identity.mapped.key.inode && !a->identity.build_id.size)
				assert_int_equal(a->identity.mapped_wall_ns,
						 b->identity.mapped_wall_ns);
		}
	}
}

static void random_streams_cut_anywhere(void **state)
{
	(void)state;
	for (u64 seed = 0; seed < 200; seed++) {
		struct machine *old, *new = NULL;
		struct stream stream;

		start_stream(&stream, seed, seed % 3 == 0);
		old = machine_create(&stream.catalog, &no_options);
		/* From the second cut on, it is the copy that is copied. */
		for (u32 cut = 0; cut < 4; cut++) {
			struct machine *former = new;

			for (u32 left = pick(&stream, 100); left; left--)
				add_any(&stream);
			feed(&stream.records, &stream.catalog, old, new);
			if (former)
				assert_same_everywhere(old, former);
			new = rebuilt(former ?: old, &stream.catalog);
			assert_same_everywhere(old, new);
			if (!stream.catalog.trusts_paths)
				assert_same_mapping_times(former ?: old, new);
			machine_free(former);
		}
		end_stream(&stream, old, new);
	}
}

static void add_brief_threads(struct stream *stream, u32 first, u32 count)
{
	for (u32 tid = first; tid < first + count; tid++) {
		add(stream, PERF_RECORD_COMM, 0, &(struct comm_body){ 1, tid },
		    sizeof(struct comm_body), "brief");
		add(stream, PERF_RECORD_EXIT, 0, &(struct task_body){ .pid = 1, .tid = tid },
		    sizeof(struct task_body), NULL);
	}
}

static void exited_threads_are_forgotten_in_the_same_order(void **state)
{
	const u32 before = EXITED_TASKS_KEPT + 100, after = 1000;
	struct machine *old, *new;
	struct stream stream;
	u32 known = 0;

	(void)state;
	start_stream(&stream, 0, false);
	old = machine_create(&stream.catalog, &no_options);
	add_brief_threads(&stream, 1, before);
	feed(&stream.records, &stream.catalog, old, NULL);
	new = rebuilt(old, &stream.catalog);
	add_brief_threads(&stream, 1 + before, after);
	feed(&stream.records, &stream.catalog, old, new);
	for (u32 tid = 1; tid <= before + after; tid++) {
		assert_same_text(machine_comm(old, 1, tid), machine_comm(new, 1, tid));
		known += !!machine_comm(new, 1, tid);
	}
	assert_int_equal(known, EXITED_TASKS_KEPT);
	end_stream(&stream, old, new);
}

/* Replays a recording into a machine, and into a copy that is made anew every so often. */
struct comparison {
	struct record_sink sink;
	struct catalog catalog;
	struct machine *old, *new;
	u64 records, next_cut, cuts, samples, named;
	uint64_t seed;
};

static int compare_record(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct comparison *with = container_of(sink, struct comparison, sink);

	(void)err;
	if (with->records++ == with->next_cut) {
		machine_free(with->new);
		with->new = rebuilt(with->old, &with->catalog);
		with->next_cut += 1 + random_below(&with->seed, with->records / 2 + 1);
		with->cuts++;
	}
	if (record->header->type == PERF_RECORD_SAMPLE) {
		with->named += assert_same_sample(with->old, with->new, record);
		with->samples++;
	} else {
		machine_apply(with->old, record);
		machine_apply(with->new, record);
	}
	return 0;
}

static void replay_file(const char *path, struct catalog *catalog, struct record_sink *sink)
{
	struct error err;
	struct reader *reader = reader_open(&(struct reader_options){ path, true }, catalog, &err);

	if (!reader || replay_into(sink, reader, catalog,
				   &(struct replay_options){ .bpf_programs = true }, &err))
		fail_msg("%s: %s", path, err.message);
	reader_free(reader);
}

static void each_recording(void (*check)(const char *path))
{
	glob_t found;

	assert_int_equal(glob(getenv("RECORDINGS") ?: RECORDINGS "/*.data", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		check(found.gl_pathv[i]);
	globfree(&found);
}

static void compare_recording(const char *path)
{
	struct comparison with = { .sink.put = compare_record };

	with.old = machine_create(&with.catalog, &no_options);
	replay_file(path, &with.catalog, &with.sink);
	print_message("%s: %llu cuts, %llu samples, %llu named frames\n", path,
		      (unsigned long long)with.cuts, (unsigned long long)with.samples,
		      (unsigned long long)with.named);
	assert_true(with.samples && with.cuts > 1);
	machine_free(with.old);
	machine_free(with.new);
	catalog_free(&with.catalog);
}

static void real_recordings_cut_anywhere(void **state)
{
	(void)state;
	each_recording(compare_recording);
}

/* Writes the state after `skipped` samples, and all records from there on, as a recording. */
struct tail {
	struct record_sink sink;
	struct catalog catalog;
	struct machine *machine;
	struct running_kernel *kernel;
	struct writer *writer;
	const char *path;
	u64 skipped;
};

static void start_tail(struct tail *tail, struct error *err)
{
	AUTO(out_free) struct out records = {};
	struct record record;

	tail->writer = writer_create(&tail->catalog, tail->kernel,
				     &(struct writer_options){ .path = tail->path }, err);
	assert_non_null(tail->writer);
	machine_synthesize(tail->machine, tail->catalog.events.items[0], &records);
	for (size_t at = 0; at < records.size; at += record_size(record.header)) {
		assert_int_equal(record_parse(&tail->catalog, (const void *)(records.data + at),
					      &record, err),
				 0);
		assert_int_equal(
			writer_sink(tail->writer)->put(writer_sink(tail->writer), &record, err), 0);
	}
}

static int put_in_tail(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct tail *tail = container_of(sink, struct tail, sink);

	if (tail->writer)
		return writer_sink(tail->writer)->put(writer_sink(tail->writer), record, err);
	if (record->header->type != PERF_RECORD_SAMPLE)
		machine_apply(tail->machine, record);
	else if (!--tail->skipped)
		start_tail(tail, err);
	return 0;
}

static struct out perf_script(const char *path, const char *fields)
{
	AUTO_FREE char *command = xasprintf("perf script -f -i '%s' %s", path, fields);
	FILE *pipe = popen(command, "r"); /* NOLINT(cert-env33-c) */
	struct out text = {};

	assert_non_null(pipe);
	for (int next; (next = getc(pipe)) != EOF;)
		out_char(&text, (char)next);
	assert_int_equal(pclose(pipe), 0);
	return text;
}

static void assert_ends_with(struct out *whole, struct out *part)
{
	for (size_t back = 1; back <= part->size; back++) {
		const char *wanted = out_text(whole) + whole->size - back,
			   *got = out_text(part) + part->size - back;
		const int before = MIN(part->size - back, 200);

		if (*wanted != *got)
			fail_msg("wanted:\n%.*s\ngot:\n%.*s", before + 1, wanted - before,
				 before + 1, got - before);
	}
}

static void compare_in_perf(const char *path, const char *options)
{
	AUTO_FREE char *fields =
		xasprintf("%s --no-inline -F comm,pid,tid,time,ip,sym,symoff,dso", options);
	AUTO_FREE char *copy = xasprintf("/tmp/test_synthesize.%d.data", getpid());
	AUTO(out_free)
	struct out times = perf_script(path, "-F time"), whole = perf_script(path, fields),
		   part = {};
	struct tail tail = { .sink.put = put_in_tail, .path = copy };
	struct error err;
	u64 samples = 0;

	for (size_t i = 0; i < times.size; i++)
		samples += times.data[i] == '\n';
	tail.skipped = samples / 2;
	tail.machine = machine_create(&tail.catalog, &no_options);
	tail.kernel = running_kernel_create(KERNEL_CACHED);
	replay_file(path, &tail.catalog, &tail.sink);
	assert_non_null(tail.writer);
	assert_int_equal(writer_sink(tail.writer)->finish(writer_sink(tail.writer), &err), 0);
	writer_free(tail.writer);
	part = perf_script(copy, fields);
	unlink(copy);
	assert_in_range(part.size, whole.size / 10, whole.size - 1);
	assert_ends_with(&whole, &part);
	running_kernel_free(tail.kernel);
	machine_free(tail.machine);
	catalog_free(&tail.catalog);
}

static void perf_prints_the_second_half_as_it_does_in_the_whole(void **state)
{
	const char *path = getenv("OUR_RECORDING");

	(void)state;
	/* The kept one is of another kernel, but the writer gives its copy this one's build id. */
	compare_in_perf(path ?: RECORDINGS "/version-2.data", path ? "" : "--kallsyms /dev/null");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_streams_cut_anywhere),
		cmocka_unit_test(exited_threads_are_forgotten_in_the_same_order),
		cmocka_unit_test(real_recordings_cut_anywhere),
		cmocka_unit_test(perf_prints_the_second_half_as_it_does_in_the_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
