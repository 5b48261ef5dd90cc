/*
 * The types that another kernel would have made, and a program for each way to read a field. Those
 * named good_* read only fields that are in the same place here.
 */
#include <bpftrace-lite.h>

/* Here `whence` is at 32, and `fd` is at 16 but has 4 bytes. */
struct tracepoint__syscalls__sys_enter_lseek {
	char btl_padding0[16];
	char fd[8];
	long offset;
	char btl_padding32[8];
	unsigned int whence;
};

struct btl_data_loc {
	unsigned short offset, size;
};

struct btl_rel_loc {
	unsigned short distance, size;
};

/* Here the field at 16 is `old_pid`, and a number. */
struct tracepoint__sched__sched_process_exec {
	char btl_padding0[8];
	struct btl_data_loc filename;
	int pid;
	struct btl_data_loc old_pid;
};

typedef struct tracepoint__syscalls__sys_enter_lseek seek_fields;

#define ON_SEEK(name) SEC("?tracepoint/syscalls/sys_enter_lseek") int name(seek_fields *ctx)
#define ON_EXEC(name)                               \
	SEC("?tracepoint/sched/sched_process_exec") \
	int name(struct tracepoint__sched__sched_process_exec *ctx)

COUNT(
	by_offset, struct { long offset; });
HIST(offsets);
volatile int choice = 1;

static __noinline long offset_of(const seek_fields *fields)
{
	return fields->offset;
}

static __noinline long whence_of(const seek_fields *fields)
{
	return fields->whence;
}

struct errand {
	const seek_fields *fields;
	long whence;
};

static long fetch_whence(u32 index, void *errand)
{
	((struct errand *)errand)->whence = ((struct errand *)errand)->fields->whence;
	return 0;
}

ON_SEEK(good_load)
{
	count(by_offset, ctx->offset);
	hist(offsets, ctx->offset);
	printf("%s %ld", comm(), ctx->offset);
	return 0;
}

ON_SEEK(good_callee)
{
	printf("%s %ld", comm(), offset_of(ctx));
	return 0;
}

ON_SEEK(good_helper)
{
	long offset;

	bpf_probe_read_kernel(&offset, sizeof(offset), &ctx->offset);
	printf("%s %ld", comm(), offset);
	return 0;
}

SEC("?entry/syscall:lseek")
int ON_ENTRY(good_entry, int fd, long offset, int whence)
{
	printf("%s %ld", comm(), offset);
	return 0;
}

ON_EXEC(good_data)
{
	printf("%s", kernel_str(tracepoint_data(filename)));
	return 0;
}

ON_SEEK(bad_load)
{
	printf("%u", ctx->whence);
	return 0;
}

ON_SEEK(bad_branch)
{
	if (ctx->offset == -1)
		printf("%u", ctx->whence);
	return 0;
}

ON_SEEK(bad_callee)
{
	printf("%ld", whence_of(ctx));
	return 0;
}

ON_SEEK(bad_callback)
{
	struct errand errand = { ctx };

	bpf_loop(1, fetch_whence, &errand, 0);
	printf("%ld", errand.whence);
	return 0;
}

ON_SEEK(bad_long_copy)
{
	long words[3];

	bpf_probe_read_kernel(words, sizeof(words), &ctx->offset);
	printf("%ld", words[2]);
	return 0;
}

ON_SEEK(bad_string)
{
	printf("%s", kernel_str(ctx->fd));
	return 0;
}

ON_SEEK(bad_array)
{
	printf("%s", ctx->fd);
	return 0;
}

ON_SEEK(bad_index)
{
	char byte;

	bpf_probe_read_kernel(&byte, 1, &ctx->fd[choice & 7]);
	printf("%d", byte);
	return 0;
}

ON_SEEK(bad_choice)
{
	printf("%s", kernel_str(choice ? ctx->fd : "none"));
	return 0;
}

ON_SEEK(bad_format)
{
	char text[16];

	BPF_SNPRINTF(text, sizeof(text), "%s", ctx->fd);
	printf("%s", text);
	return 0;
}

SEC("?tracepoint/syscalls/sys_enter_lseek")
int bad_cast(void *ctx)
{
	printf("%u", ((seek_fields *)ctx)->whence);
	return 0;
}

ON_EXEC(bad_data)
{
	printf("%s", kernel_str(tracepoint_data(old_pid)));
	return 0;
}
