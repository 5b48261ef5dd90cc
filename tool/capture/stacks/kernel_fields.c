#include "capture/stacks/kernel_fields.h"

#include "kernel/btf.h"

#if defined(__aarch64__)
#define THREAD_POINTER "thread.uw.tp_value"
#else
#define THREAD_POINTER "thread.fsbase"
#endif

static const struct {
	const char *owner, *path;
} fields[BTL_KERNEL_FIELDS] = {
	[BTL_TASK_MM] = { "task_struct", "mm" },
	[BTL_TASK_LEADER] = { "task_struct", "group_leader" },
	[BTL_TASK_START_TIME] = { "task_struct", "start_time" },
	[BTL_TASK_EXEC_ID] = { "task_struct", "self_exec_id" },
	[BTL_TASK_THREAD_POINTER] = { "task_struct", THREAD_POINTER },
	[BTL_MM_STACK_TOP] = { "mm_struct", "start_stack" },
	[BTL_TASK_PROBED] = { "task_struct", "utask" },
	[BTL_PROBED_ADDRESS] = { "uprobe_task", "vaddr" },
	[BTL_PROBED_SLOT] = { "uprobe_task", "xol_vaddr" },
	[BTL_PROBED_ACTIVE] = { "uprobe_task", "active_uprobe" },
	[BTL_PROBED_CALLS] = { "uprobe_task", "return_instances" },
	[BTL_CALL_STACK] = { "return_instance", "stack" },
	[BTL_CALL_RETURN] = { "return_instance", "orig_ret_vaddr" },
	[BTL_CALL_NEXT] = { "return_instance", "next" },
};

int kernel_fields_locate(u32 offsets[BTL_KERNEL_FIELDS], struct error *err)
{
	for (int i = 0; i < BTL_KERNEL_FIELDS; i++) {
		const s64 offset = kernel_member_offset(fields[i].owner, fields[i].path);

		if (offset >= 0) {
			offsets[i] = offset;
		} else if (i >= BTL_TASK_PROBED) {
			offsets[BTL_TASK_PROBED] = 0;
		} else if (!kernel_btf(err)) {
			return -1;
		} else {
			fail(err, "cannot copy stacks: this kernel's %s has no %s", fields[i].owner,
			     fields[i].path);
			return error_hint(err, "use --call-graph fp");
		}
	}
	return 0;
}
