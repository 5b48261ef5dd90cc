#include "symbols/jit/code.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/guard.h"
#include "base/text/notice_once.h"
#include "base/text/text.h"
#include "symbols/elf/process_files.h"

#define BLOCK_SIZE (4 * JIT_DUMP_PIECE)

bool path_is_jit_dump(const char *path)
{
	const char *name = strrchr(path, '/');

	return name && starts_with(name, "/jit-") &&
	       (!fnmatch("*[0-9].dump", name, 0) || !fnmatch("*[0-9].dump (deleted)", name, 0));
}

void jit_code_start(struct jit_code *code, const struct file_sources *sources, u32 pid)
{
	*code = (struct jit_code){ .pid = pid };
	/* Look now: the process may have exited by the time its stacks are printed. */
	if (sources->live && !sources->symfs)
		jit_process_look(&code->process, pid);
}

static void forget_dump(struct jit_code *code)
{
	free((char *)code->dump_file.path);
	jit_dump_free(&code->dump);
}

void jit_code_add_dump(struct jit_code *code, const struct mapped_file *file)
{
	forget_dump(code);
	code->dump = (struct jit_dump){};
	code->dump_file = *file;
	code->dump_file.path = xstrdup(file->path);
	code->dump_was_found = code->dump_refused = false;
	code->read_at = 0;
}

/* A recording is often read with a copy of the file, so only a live run insists on the inode. */
static int open_dump(const struct jit_code *code, const struct file_sources *sources)
{
	const struct mapped_file *file = &code->dump_file;
	AUTO_FREE char *path = xasprintf("%s%s", sources->symfs ?: "", file->path);
	const int fd = sources->symfs ? -1 : mapped_file_open(file);

	return fd >= 0 || (sources->live && !sources->symfs) ? fd : open_in_host(path, O_NOFOLLOW);
}

static void parse_file(struct jit_dump *dump, int fd, u64 size, struct out *block)
{
	for (u64 before = UINT64_MAX; dump->position < size && dump->position != before;) {
		const ssize_t got = pread(fd, out_reserve(block, BLOCK_SIZE), BLOCK_SIZE,
					  (off_t)dump->position);

		before = dump->position;
		jit_dump_parse(dump, cursor_over(block->data, MAX(got, 0)));
	}
}

/* A record may begin in the file and end in the buffer. */
static void parse_unwritten(struct jit_dump *dump, int fd, u64 position, const struct out *bytes,
			    struct out *block)
{
	const u64 written = position - MIN(position, dump->position);
	const u64 known = dump->position - MIN(position, dump->position);

	if (written > JIT_DUMP_PIECE || known >= bytes->size ||
	    pread(fd, out_reserve(block, written), written, (off_t)dump->position) !=
		    (ssize_t)written)
		return;
	block->size = written;
	out_bytes(block, bytes->data + known, bytes->size - known);
	jit_dump_parse(dump, cursor_over(block->data, block->size));
	dump->fault = NULL; /* only the file can show that it is faulty */
}

static const char *parse_dump(struct jit_code *code, const struct file_sources *sources, int fd)
{
	AUTO(out_free) struct out unwritten = {};
	AUTO(out_free) struct out block = {};
	struct jit_dump *dump = &code->dump;
	struct jit_process process = code->process;
	struct stat status;
	const char *reason;
	u64 position;
	/* The buffer first: whatever leaves it meanwhile is then in the file. */
	const bool has_unwritten = sources->live && stdio_buffer_read(&code->buffer, code->pid,
								      code->dump_file.key.inode, fd,
								      &position, &unwritten);

	if (fstat(fd, &status))
		return NULL;
	/* It is the very file that the process mapped, and that may have been too brief to see. */
	if (sources->live && !process.inner_pid)
		process.owner = status.st_uid;
	reason = jit_process_distrusts(&process, sources, &status);
	if (reason)
		return reason;
	parse_file(dump, fd, status.st_size, &block);
	if (dump->fault)
		return dump->fault;
	if (has_unwritten && position <= (u64)status.st_size)
		parse_unwritten(dump, fd, position, &unwritten, &block);
	return NULL;
}

static void read_dump(struct jit_code *code, const struct file_sources *sources)
{
	AUTO_CLOSE int fd = open_dump(code, sources);
	const char *reason;

	if (fd < 0)
		return;
	code->dump_was_found = true;
	reason = parse_dump(code, sources, fd);
	code->dump_refused = reason;
	if (reason)
		notice_once("not using %s%s: %s", code->dump.functions.count ? "the rest of " : "",
			    code->dump_file.path, reason);
	/* A time in the future is from another clock, as in a time namespace. */
	if (!sources->is_monotonic || (sources->live && code->dump.latest > monotonic_ns()))
		code->dump.untimed = true;
}

void jit_code_read(struct jit_code *code, const struct file_sources *sources, u64 time)
{
	u64 now;

	if (code->read_at && (!sources->live || time < code->read_at))
		return;
	now = monotonic_ns();
	code->read_at = MAX(now, time + 1);
	if (!sources->symfs && !code->process.inner_pid)
		jit_process_look(&code->process, code->pid);
	if (code->dump_file.path && !code->dump_refused)
		read_dump(code, sources);
	jit_map_read(&code->map, code->pid, &code->process, sources);
}

bool jit_code_find(const struct jit_code *code, u64 time, u64 address, struct code_name *found)
{
	return (jit_dump_find(&code->dump, time, address, found) && *found->name) ||
	       label_find(&code->map.labels, address, found);
}

const struct cfi_rule *jit_code_rule(struct jit_code *code, u64 time, u64 address)
{
	struct code_name found;
	const struct jit_function *function = jit_dump_find(&code->dump, time, address, &found);

	if (function && function->eh_frame_size)
		return jit_dumped_rule(&code->unwind_info, function, address - found.origin);
	if (label_find(&code->map.labels, address, &found) && starts_with(found.name, "py::"))
		return jit_trampoline_rule(&code->unwind_info, found.end - found.origin,
					   address - found.origin);
	return NULL;
}

void jit_code_free(struct jit_code *code)
{
	jit_map_free(&code->map);
	forget_dump(code);
	jit_unwind_info_free(&code->unwind_info);
}
