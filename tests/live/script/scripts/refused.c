/* Each program makes one mistake. A test picks one with --only, and finds its line by name. */
#include <bpftrace-lite.h>

/* NOLINTBEGIN */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4);
	__type(key, u32);
	__type(value, u64);
} totals SEC(".maps");

struct task_struct___other {
	int tgdi;
} __attribute__((preserve_access_index));

u64 slots[16];
volatile u64 sink;

SEC("raw_tp/task_rename")
int unchecked(void *ctx)
{
	u32 key = 0;
	u64 *total = bpf_map_lookup_elem(&totals, &key);

	*total = 1; /* unchecked */
	return 0;
}

static __noinline void store(u64 *total)
{
	*total = 2; /* in_callee */
}

SEC("raw_tp/task_rename")
int in_callee(void *ctx)
{
	u32 key = 0;

	store(bpf_map_lookup_elem(&totals, &key));
	return 0;
}

SEC("raw_tp/task_rename")
int unbounded_index(void *ctx)
{
	const u32 index = bpf_get_prandom_u32();

	slots[index] = 1; /* unbounded_index */
	return 0;
}

SEC("raw_tp/task_rename")
int endless(void *ctx)
{
	/* clang-format off */
	while (sink) {} /* endless */
	/* clang-format on */
	return 0;
}

static __noinline int inner(void)
{
	char buffer[400];

	return bpf_get_current_comm(buffer, sizeof(buffer));
}

SEC("raw_tp/task_rename")
int deep_stack(void *ctx) /* deep_stack */
{
	char buffer[400];

	bpf_get_current_comm(buffer, sizeof(buffer));
	return inner();
}

SEC("raw_tp/task_rename")
int direct_read(void *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	sink = task->pid; /* direct_read */
	return 0;
}

SEC("raw_tp/task_rename")
int wrong_helper(void *ctx)
{
	sink = 1;
	bpf_redirect(1, 0); /* wrong_helper */
	return 0;
}

SEC("raw_tp/task_rename")
int missing_field(void *ctx)
{
	struct task_struct___other *task = (void *)bpf_get_current_task();

	sink = BPF_CORE_READ(task, tgdi); /* missing_field */
	return 0;
}

SEC("raw_tp/task_rename")
int in_header(void *real_ctx)
{
	void *ctx = (void *)sink;

	printf("hello\n"); /* in_header */
	return 0;
}
/* NOLINTEND */
