/* Each kind of CO-RE relocation, against types that differ from the kernel's. */
#include <bpftrace-lite.h>

struct task_struct___mine {
	struct {
		long counter;
	} absent;
	unsigned int in_execve : 1;
	char comm[4];
	struct task_struct *real_parent;
	struct {
		unsigned long long vruntime;
	} se;
} __attribute__((preserve_access_index));

enum pid_type___mine {
	PIDTYPE_SID___mine = 77
};

static __always_inline void print_layouts(void *ctx)
{
	struct task_struct___mine *task = 0;
	refcount_t *count = 0;

	printf("%d %d %d", bpf_core_field_exists(task->absent), bpf_core_field_size(task->comm),
	       bpf_core_enum_value(enum pid_type___mine, PIDTYPE_SID___mine) == 3);
	printf("%d %d %d %d %d", bpf_core_field_offset(task->real_parent),
	       bpf_core_field_offset(task->se.vruntime),
	       __builtin_preserve_field_info(task->in_execve, BPF_FIELD_LSHIFT_U64),
	       bpf_core_type_size(struct task_struct___mine),
	       bpf_core_field_size(count->refs.counter));
}

BEGIN(show)
{
	print_layouts(ctx);
#ifdef WITH_TYPE_ID
	printf("%d", bpf_core_type_id_kernel(struct task_struct___mine) > 0);
#endif
}
