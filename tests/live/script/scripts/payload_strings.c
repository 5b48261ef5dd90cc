/* Strings as values and in place, the ids of tasks, and the end of the run. */
#include <bpftrace-lite.h>

#include "message.h"

EVENT(brief, {
	u8 index;
	comm_t comm;
	str_t text;
	u32 pid, tid;
	bool targeted;
});
EVENT(whole, {
	char text[4096];
	u32 after;
});
EVENT(path, {
	u8 index;
	char text[4096];
});
EVENT(blank, {
	char text[4096];
	u32 after;
});
COUNT(seen, str_t);

ON_MESSAGE(strings)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	if (str_equal(user_str(ctx->text), "stop"))
		exit();
	emit(brief, .index = ctx->index, .comm = comm(), .text = user_str(ctx->text), .pid = pid(),
	     .tid = task_tid(task), .targeted = in_target(task));
	emit_with(whole, event, .after = 7)
		read_user_str(event->text, ctx->text);
	emit(blank); /* in the slot that has just been filled */
	emit_with(path, event, .index = ctx->index)
		read_user_str(event->text, ctx->text);
	printf("%s/%s: %s\n", comm(), task->comm, user_str(ctx->text, 4096));
}

ON_MESSAGE(keys)
{
	if (!str_starts_with(user_str(ctx->text), "skip"))
		count(seen, user_str(ctx->text));
}
