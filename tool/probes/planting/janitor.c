#include "probes/planting/janitor.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/guard.h"
#include "base/text/units.h"
#include "kernel/events/dynamic_events.h"
#include "kernel/privileges.h"

/* A task of the target that exits as the tool is killed may hold an event a little longer. */
#define SETTLING_MS 100

/*
 * As each process loses its last event, the kernel visits all of them for each breakpoint. The tool
 * waits for this many visits, which take some 50 ms.
 */
#define MAX_VISITS 100000

static void close_events(const u32_list *events)
{
	vec_for_each(event, events)
		close((int)*event);
}

static void close_all_but(u32_list *kept)
{
	u32 first = 0;

	sort_unique(kept);
	vec_for_each(fd, kept) {
		if (*fd > first)
			syscall(SYS_close_range, first, *fd - 1, 0);
		first = *fd + 1;
	}
	syscall(SYS_close_range, first, ~0U, 0);
}

__attribute__((noreturn)) static void serve(definition_list *definitions, const u32_list *events,
					    int channel, int tool)
{
	u32_list kept = {};
	char byte;

	setsid();
	prctl(PR_SET_NAME, "btl-janitor");
	(void)!chdir("/");
	vec_push(&kept, channel);
	vec_push(&kept, tool);
	vec_push(&kept, dynamic_events_file(DYNAMIC_UPROBES));
	vec_for_each(definition, definitions) {
		vec_push(&kept, definition->anchor);
		vec_push(&kept, definition->link);
	}
	vec_for_each(event, events)
		vec_push(&kept, *event);
	close_all_but(&kept);
	malloc_trim(0);
	/* A pidfd tells of the tool's death only once all its files are closed. */
	if (read(channel, &byte, 1) != 1) {
		poll(&(struct pollfd){ .fd = tool, .events = POLLIN }, 1, -1);
		poll(NULL, 0, SETTLING_MS);
	}
	close_events(events);
	definitions_remove(definitions);
	_exit(0);
}

static int spawn(struct janitor *janitor, definition_list *definitions, const u32_list *events)
{
	AUTO_CLOSE int tool = (int)syscall(SYS_pidfd_open, getpid(), 0);
	sigset_t all, before;
	int ends[2], pid;

	if (tool < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -1;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid = fork();
	if (pid == 0)
		serve(definitions, events, ends[1], tool);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	guard_close(&ends[1]);
	if (pid < 0) {
		guard_close(&ends[0]);
		return -1;
	}
	*janitor = (struct janitor){ .pid = pid, .channel = ends[0] };
	return 0;
}

int janitor_start(struct janitor *janitor, definition_list *definitions, struct error *err)
{
	if (spawn(janitor, definitions, &(u32_list){}))
		return fail_errno(err, "cannot start the process that removes uprobes");
	return 0;
}

/* A new fork is the easy way to share any number of descriptors. */
static void hand_over_events(struct janitor *janitor, definition_list *definitions,
			     const u32_list *events)
{
	kill(janitor->pid, SIGKILL);
	(void)TEMP_FAILURE_RETRY(waitpid(janitor->pid, NULL, 0));
	guard_close(&janitor->channel);
	janitor->pid = 0;
	spawn(janitor, definitions, events);
}

void janitor_finish(struct janitor *janitor, definition_list *definitions, const u32_list *events,
		    size_t processes)
{
	bool delegated = false;
	u64 visits = 0;

	vec_for_each(definition, definitions)
		visits += (u64)definition->breakpoints * processes * processes;
	if (janitor->pid && visits > MAX_VISITS)
		hand_over_events(janitor, definitions, events);
	close_events(events);
	if (janitor->pid) {
		vec_for_each(definition, definitions) {
			guard_close(&definition->link);
			guard_close(&definition->anchor);
		}
		delegated = send(janitor->channel, "", 1, MSG_NOSIGNAL) == 1;
		guard_close(&janitor->channel);
	}
	if (!delegated)
		return definitions_remove(definitions);
	/* A container may end with us, and take the janitor along. */
	if (!in_initial_pid_namespace())
		(void)TEMP_FAILURE_RETRY(waitpid(janitor->pid, NULL, 0));
	vec_for_each(definition, definitions)
		free(definition->name);
	vec_free(definitions);
}
