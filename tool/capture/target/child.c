#include "capture/target/child.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/files/file_limit.h"
#include "base/files/path_search.h"
#include "base/guard.h"

#define TERMINATION_GRACE_MS 500

static bool accept_program(const char *path, void *context)
{
	(void)context;
	return is_program(path);
}

char *child_find_program(const char *name, struct error *err)
{
	char *path;

	if (strchr(name, '/')) {
		if (is_program(name))
			return xstrdup(name);
		fail_errno(err, "cannot run %s", name);
		return NULL;
	}
	path = path_search(name, accept_program, NULL);
	if (path)
		return path;
	fail(err, "cannot run %s: command not found", name);
	if (is_program(name))
		error_hint(err, "it is in this folder: write ./%s", name);
	else
		error_hint(err, "give its path; sudo has a PATH of its own");
	return NULL;
}

__attribute__((noreturn)) static void wait_and_exec(const char *path, char *const *command,
						    int channel, bool to_stderr)
{
	char go;

	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	file_limit_restore();
	if (to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	/* If the tool has died, the command never runs. */
	if (read(channel, &go, 1) == 1) {
		execvp(path, command);
		send(channel, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(127);
}

int child_fork(struct child *child, char *const *command, bool to_stderr, struct error *err)
{
	int ends[2], pid;

	child->path = child_find_program(command[0], err);
	if (!child->path)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail_errno(err, "cannot start %s", command[0]);
	/* Our parent may have left SIGCHLD ignored, which would discard the exit status. */
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (pid == 0) {
		close(ends[0]);
		wait_and_exec(child->path, command, ends[1], to_stderr);
	}
	guard_close(&ends[1]);
	if (pid < 0) {
		guard_close(&ends[0]);
		return fail_errno(err, "cannot start %s", command[0]);
	}
	child->pid = pid;
	child->channel = ends[0];
	child->pidfd = syscall(SYS_pidfd_open, pid, 0);
	return child->pidfd < 0 ? fail_errno(err, "cannot watch %s", command[0]) : 0;
}

int child_release(struct child *child, struct error *err)
{
	AUTO_CLOSE int channel = take_fd(&child->channel);
	int cause;

	if (send(channel, "", 1, MSG_NOSIGNAL) != 1)
		return fail(err, "the process for %s was killed before it could start",
			    child->path);
	if (TEMP_FAILURE_RETRY(recv(channel, &cause, sizeof(cause), MSG_WAITALL)) != sizeof(cause))
		return 0;
	errno = cause;
	return fail_errno(err, "cannot run %s", child->path);
}

static bool reap(struct child *child, int flags)
{
	int status;

	if (!child->reaped && TEMP_FAILURE_RETRY(waitpid(child->pid, &status, flags)) > 0) {
		child->reaped = true;
		child->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
	return child->reaped;
}

bool child_ended(struct child *child)
{
	return reap(child, WNOHANG);
}

void child_close(struct child *child)
{
	free(child->path);
	if (!child->pid)
		return;
	guard_close(&child->channel);
	if (!child_ended(child)) {
		struct pollfd ended = { .fd = child->pidfd, .events = POLLIN };

		kill(child->pid, SIGTERM);
		kill(child->pid, SIGCONT);
		if (TEMP_FAILURE_RETRY(poll(&ended, 1, TERMINATION_GRACE_MS)) != 1)
			kill(child->pid, SIGKILL);
		reap(child, 0);
	}
	guard_close(&child->pidfd);
}
