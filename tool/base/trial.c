#include "base/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CPU_SECONDS_MAX 2

static void prepare_child(void)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGABRT };

	for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
		signal(faults[i], SIG_DFL);
	prctl(PR_SET_DUMPABLE, 0);
	setrlimit(RLIMIT_CPU, &(struct rlimit){ CPU_SECONDS_MAX, CPU_SECONDS_MAX });
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
}

/* The verdict comes through a pipe: the exit status is lost if SIGCHLD is ignored. */
bool survives(void (*work)(void *context), void *context)
{
	int verdict[2];
	bool finished;
	pid_t pid;

	if (pipe2(verdict, O_CLOEXEC))
		return false;
	pid = fork();
	if (pid == 0) {
		prepare_child();
		work(context);
		_exit(write(verdict[1], "", 1) != 1);
	}
	close(verdict[1]);
	finished = TEMP_FAILURE_RETRY(read(verdict[0], &(char){ 0 }, 1)) == 1;
	close(verdict[0]);
	if (pid > 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return finished;
}
