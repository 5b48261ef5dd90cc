#include "script/compile/clang.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/files/cache_store.h"
#include "base/files/file.h"
#include "base/files/path_search.h"
#include "base/guard.h"
#include "base/thread.h"
#include "script/compile/headers.h"
#include "script/compile/kernel_types.h"

#define OLDEST_CLANG 12
#define NEWEST_CLANG 40
#define MAX_OUTPUT (256 << 20)

/* An empty PATH entry means the current folder, which root should not run a compiler from. */
static bool accept_compiler(const char *path, void *context)
{
	(void)context;
	return strchr(path, '/') && is_program(path);
}

static char *find_on_path(const char *name)
{
	if (strchr(name, '/'))
		return is_program(name) ? xstrdup(name) : NULL;
	return path_search(name, accept_compiler, NULL);
}

char *clang_find(struct error *err)
{
	const char *chosen = getenv("CLANG");
	char *path;

	if (chosen && *chosen) {
		path = find_on_path(chosen);
		if (!path) {
			fail(err, "CLANG is set to %s, but there is no such program", chosen);
			error_hint(err, "set it to the path of clang, or unset it");
		}
		return path;
	}
	path = find_on_path("clang");
	for (int version = NEWEST_CLANG; !path && version >= OLDEST_CLANG; version--) {
		AUTO_FREE char *name = xasprintf("clang-%d", version);

		path = find_on_path(name);
	}
	if (!path) {
		fail(err, "compiling a script needs clang, which is not on PATH");
		error_hint(
			err,
			"install it (apt install clang, dnf install clang), or set CLANG to its "
			"path;\n"
			"or run `bpftrace-lite build SCRIPT -o FILE.o` elsewhere, and FILE.o here");
	}
	return path;
}

struct clang clang_like(const struct clang *model, size_t count)
{
	struct clang clang = { .path = xstrdup(model->path) };

	for (size_t i = 0; i < count; i++)
		vec_push(&clang.arguments, xstrdup(model->arguments.items[i]));
	return clang;
}

void clang_add_argument(struct clang *clang, const char *format, ...)
{
	char *argument;
	va_list values;

	va_start(values, format);
	if (vasprintf(&argument, format, values) < 0)
		abort();
	va_end(values);
	vec_push(&clang->arguments, argument);
}

static int memory_file(const void *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("clang", MFD_CLOEXEC);

	if (fd < 0 || write_all(fd, data, size) || lseek(fd, 0, SEEK_SET))
		return -1;
	/* spawn() replaces descriptors 0 to 2 with clang's standard streams. */
	return fd > STDERR_FILENO ? take_fd(&fd) : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

int clang_add_file(struct clang *clang, const char *name, const void *text, size_t size,
		   struct error *err)
{
	int fd = -1;

	vec_for_each(file, &clang->files)
		if (!strcmp(file->name, name))
			fd = file->fd;
	if (fd < 0 && (fd = memory_file(NULL, 0)) >= 0)
		vec_push(&clang->files, (struct clang_file){ xstrdup(name), fd });
	if (fd < 0 || ftruncate(fd, 0) || lseek(fd, 0, SEEK_SET) || write_all(fd, text, size))
		return fail_errno(err, "cannot hand %s to clang", name);
	return 0;
}

int clang_add_headers(struct clang *clang, bool with_kernel_types, struct error *err)
{
	for (size_t i = 0; i < built_in_header_count; i++) {
		const struct header *header = &built_in_headers[i];

		if (clang_add_file(clang, header->name, header->text, header->end - header->text,
				   err))
			return -1;
	}
	if (with_kernel_types && clang_add_file(clang, KERNEL_TYPES, KERNEL_TYPES_GUARD,
						strlen(KERNEL_TYPES_GUARD), err))
		return -1;
	return clang_add_file(clang, TRACEPOINT_TYPES, NULL, 0, err);
}

void clang_add_to_key(const struct clang *clang, const char *btf_path, struct out *key)
{
	cache_key_add_file(key, "/proc/self/exe"); /* covers the built-in headers */
	cache_key_add_file(key, clang->path);
	if (btf_path)
		cache_key_add_file(key, btf_path);
	cache_key_add_boot(key); /* covers the kernel's types and tracepoints */
	out_printf(key, "%s\n%s\n", getenv("CPATH") ?: "", getenv("C_INCLUDE_PATH") ?: "");
	vec_for_each(argument, &clang->arguments)
		out_bytes(key, *argument, strlen(*argument) + 1);
}

/* Writes the -ivfsoverlay file, which maps each header's path to a memfd that clang inherits. */
static int overlay_file(const struct clang *clang)
{
	AUTO(out_free) struct out text = {};

	out_string(&text, "{'version': 0, 'use-external-names': false, 'roots': [\n");
	vec_for_each(file, &clang->files)
		out_printf(&text,
			   "{'type': 'file', 'name': '" HEADER_ROOT "%s', "
			   "'external-contents': '/proc/self/fd/%d'},\n",
			   file->name, file->fd);
	out_string(&text, "]}\n");
	return memory_file(text.data, text.size);
}

/*
 * Unless it is -1, clang's first include is `gate`, an empty pipe, so it starts up and then blocks
 * until we close the other end. Duplicating a descriptor onto itself clears its FD_CLOEXEC. Returns
 * an errno.
 */
static int spawn(const struct clang *clang, const char *stage, int overlay, int gate,
		 const int streams[3], pid_t *pid)
{
	AUTO_FREE char *overlay_path = xasprintf("/proc/self/fd/%d", overlay);
	AUTO_FREE char *gate_option = xasprintf("-include/proc/self/fd/%d", gate);
	const char *const first[] = { clang->path, stage, "-ivfsoverlay", overlay_path, "-o-" };
	posix_spawn_file_actions_t actions;
	string_list words = {};
	int code;

	for (size_t i = 0; i < ARRAY_SIZE(first); i++)
		vec_push(&words, first[i]);
	if (gate >= 0)
		vec_push(&words, gate_option);
	vec_for_each(argument, &clang->arguments)
		vec_push(&words, *argument);
	vec_push(&words, NULL);

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, overlay, overlay);
	if (gate >= 0)
		posix_spawn_file_actions_adddup2(&actions, gate, gate);
	vec_for_each(file, &clang->files)
		posix_spawn_file_actions_adddup2(&actions, file->fd, file->fd);
	for (int i = 0; i < 3; i++)
		posix_spawn_file_actions_adddup2(&actions, streams[i], i);
	code = posix_spawn(pid, clang->path, &actions, NULL, (char *const *)words.items, environ);
	posix_spawn_file_actions_destroy(&actions);
	vec_free(&words);
	return code;
}

static int read_back(int fd, struct out *out)
{
	return lseek(fd, 0, SEEK_SET) ? -1 : read_fd(fd, MAX_OUTPUT, out);
}

static int start(const struct clang *clang, const char *stage, const struct out *input, bool waits,
		 struct clang_run *run, struct error *err)
{
	AUTO_CLOSE int overlay = overlay_file(clang);
	AUTO_CLOSE int input_fd = memory_file(input->data, input->size);
	AUTO_CLOSE int gate = -1;
	int ends[2] = { -1, -1 };

	if (waits && !pipe2(ends, O_CLOEXEC))
		gate = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	guard_close(&ends[0]);
	*run = (struct clang_run){ .path = clang->path, .gate = ends[1] };
	run->output = memory_file(NULL, 0);
	run->messages = memory_file(NULL, 0);
	if (overlay < 0 || input_fd < 0 || (waits && gate < 0) || run->output < 0 ||
	    run->messages < 0)
		return fail_errno(err, "cannot prepare to run clang");
	if (access("/proc/self/fd", X_OK)) {
		fail(err, "compiling a script needs /proc");
		return error_hint(err, "mount it: mount -t proc proc /proc");
	}
	signal(SIGCHLD, SIG_DFL); /* an inherited SIG_IGN would discard the exit status */
	errno = spawn(clang, stage, overlay, gate, (int[]){ input_fd, run->output, run->messages },
		      &run->pid);
	return errno ? fail_errno(err, "cannot run %s", clang->path) : 0;
}

int clang_start(const struct clang *clang, const char *stage, const struct out *input,
		struct clang_run *run, struct error *err)
{
	return start(clang, stage, input, false, run, err);
}

int clang_start_early(const struct clang *clang, const char *stage, const struct out *input,
		      struct clang_run *run, struct error *err)
{
	if (start(clang, stage, input, true, run, err))
		return -1;
	process_move_aside(run->pid);
	return 0;
}

static int reap(struct clang_run *run, int *status)
{
	pid_t reaped;

	guard_close(&run->gate);
	do
		reaped = waitpid(run->pid, status, 0);
	while (reaped < 0 && errno == EINTR);
	run->pid = 0;
	return reaped < 0 ? -1 : 0;
}

int clang_finish(struct clang_run *run, struct out *output, struct out *messages, struct error *err)
{
	int status;

	if (reap(run, &status))
		return fail_errno(err, "cannot wait for %s", run->path);
	if (WIFSIGNALED(status))
		return fail(err, "%s was ended by a signal: %s", run->path,
			    strsignal(WTERMSIG(status)));
	if (read_back(run->output, output) || read_back(run->messages, messages))
		return fail_errno(err, "cannot read the output of clang");
	return WEXITSTATUS(status) != 0;
}

void clang_run_free(struct clang_run *run)
{
	if (!run->path)
		return;
	if (run->pid > 0 && !kill(run->pid, SIGKILL))
		reap(run, NULL);
	guard_close(&run->gate);
	guard_close(&run->output);
	guard_close(&run->messages);
}

void clang_free(struct clang *clang)
{
	vec_for_each(argument, &clang->arguments)
		free(*argument);
	vec_for_each(file, &clang->files) {
		free(file->name);
		close(file->fd);
	}
	vec_free(&clang->arguments);
	vec_free(&clang->files);
	free(clang->path);
}
