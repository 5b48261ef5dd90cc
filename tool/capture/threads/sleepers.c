#include "capture/threads/sleepers.h"

#include <sys/uio.h>

#include "base/guard.h"
#include "capture/stacks/copy.h"
#include "kernel/events/perf_event.h"
#include "kernel/events/saved_registers.h"

#define THREADS_PER_DRAIN 16

/* No page is smaller. */
#define PAGE_LEAST 4096

#if defined(__x86_64__)
#define REGISTER_IP PERF_REG_X86_IP
#define REGISTER_SP PERF_REG_X86_SP
#define REGISTER_FP PERF_REG_X86_BP
#else
#define REGISTER_IP PERF_REG_ARM64_PC
#define REGISTER_SP PERF_REG_ARM64_SP
#define REGISTER_FP PERF_REG_ARM64_X29
#endif

struct sleepers {
	struct drain *drain;
	const struct source *switches;
	struct out sample, stack;
	u32 count;
};

static void put_word(struct out *out, u64 word)
{
	out_object(out, word);
}

/* Returns how many bytes there were before the first page that could not be read. */
static size_t read_memory(const struct listed_thread *thread, u64 address, void *to, size_t size)
{
	const struct iovec ours = { to, size };
	struct iovec pages[USUAL_COPY / PAGE_LEAST + 2];
	u32 count = 0;
	ssize_t got;

	for (size_t length; size && count < ARRAY_SIZE(pages); size -= length, address += length) {
		length = MIN(size, PAGE_LEAST - address % PAGE_LEAST);
		pages[count++] = (struct iovec){ (void *)address, length };
	}
	got = process_vm_readv((pid_t)thread->tid, &ours, 1, pages, count, 0);
	return got > 0 ? got : 0;
}

/* As the kernel does for a sample. */
static void put_user_chain(struct out *out, const struct listed_thread *thread)
{
	const size_t word =
		saved_registers_are_32_bit(thread->registers) ? sizeof(u32) : sizeof(u64);
	u64 frame = saved_register(thread->registers, REGISTER_FP);

	put_word(out, PERF_CONTEXT_USER);
	put_word(out, saved_register(thread->registers, REGISTER_IP));
	for (u32 depth = thread->depth + 1; depth < LISTED_FRAMES_MAX; depth++) {
		u64 caller = 0;
		u8 link[2 * sizeof(u64)];

		if (read_memory(thread, frame, link, 2 * word) < 2 * word)
			break;
		frame = 0;
		memcpy(&frame, link, word);
		memcpy(&caller, link + word, word);
		put_word(out, caller);
	}
}

static void put_chain(struct out *out, const struct perf_event_attr *attr,
		      const struct listed_thread *thread)
{
	const size_t start = out->size;
	u64 depth;

	put_word(out, 0);
	put_word(out, PERF_CONTEXT_KERNEL);
	out_bytes(out, thread->kernel_stack, thread->depth * sizeof(u64));
	if (thread->has_user_code && !attr->exclude_callchain_user)
		put_user_chain(out, thread);
	depth = (out->size - start) / sizeof(u64) - 1;
	memcpy(out->data + start, &depth, sizeof(depth));
}

static void put_registers(struct out *out, u64 wanted, const struct listed_thread *thread)
{
	if (!thread->has_user_code)
		put_word(out, PERF_SAMPLE_REGS_ABI_NONE);
	else if (saved_registers_are_32_bit(thread->registers))
		put_word(out, PERF_SAMPLE_REGS_ABI_32);
	else
		put_word(out, PERF_SAMPLE_REGS_ABI_64);
	for (; wanted && thread->has_user_code; wanted &= wanted - 1)
		put_word(out, saved_register(thread->registers, __builtin_ctzll(wanted)));
}

static size_t read_stack(const struct listed_thread *thread, void *to, size_t size)
{
	if (!thread->has_user_code)
		return 0;
	size = read_memory(thread, saved_register(thread->registers, REGISTER_SP), to, size);
	return size - size % sizeof(u64);
}

static void put_user_stack(struct out *out, size_t wanted, const struct listed_thread *thread)
{
	const size_t most = MIN(wanted, UINT16_MAX - out->size - 2 * sizeof(u64));
	const size_t size =
		read_stack(thread, out_reserve(out, sizeof(u64) + most) + sizeof(u64), most);

	put_word(out, size);
	out->size += size;
	if (size)
		put_word(out, size);
}

/* The unwinding stage expects a copy of the stack after the sample, and none within it. */
static void *reserve_with_copy(struct sleepers *sleepers, const struct listed_thread *thread)
{
	struct drain *drain = sleepers->drain;
	char *bytes = out_reserve(&sleepers->stack, USUAL_COPY);

	stack_intake_supply(&drain->stacks, thread->has_user_code ? thread->registers : NULL, bytes,
			    read_stack(thread, bytes, USUAL_COPY));
	return stack_intake_reserve(&drain->stacks, drain->order, drain->start_time,
				    sleepers->sample.size);
}

static void add_sample(struct sleepers *sleepers, const struct listed_thread *thread)
{
	const struct perf_event_attr *attr = &sleepers->switches->attr;
	const struct sample_start start = {
		.header = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, 0 },
		.id = sleepers->switches->event->index + 1,
		.ip = thread->depth ? thread->kernel_stack[0] : 0,
		.pid = thread->pid,
		.tid = thread->tid,
		.time = sleepers->drain->start_time,
		.cpu = thread->cpu,
	};
	const bool is_unwound = sleepers->switches->stacks;
	struct out *out = &sleepers->sample;

	out->size = 0;
	out_object(out, start);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		put_chain(out, attr, thread);
	if (!is_unwound && attr->sample_type & PERF_SAMPLE_REGS_USER)
		put_registers(out, attr->sample_regs_user, thread);
	if (!is_unwound && attr->sample_type & PERF_SAMPLE_STACK_USER)
		put_user_stack(out, attr->sample_stack_user, thread);
	((struct perf_event_header *)out->data)->size = out->size;
	if (is_unwound)
		memcpy(reserve_with_copy(sleepers, thread), out->data, out->size);
	else
		order_add(sleepers->drain->order, out->data, out->size);
}

static void add_thread(const struct listed_thread *thread, void *context)
{
	struct sleepers *sleepers = context;
	struct drain *drain = sleepers->drain;
	const struct record_origin origin = { drain->start_time, thread->pid, thread->tid,
					      thread->cpu };

	if (++sleepers->count % THREADS_PER_DRAIN == 0)
		drain_rings(drain);
	if (!thread->in_target || thread->start_time > drain->start_time ||
	    (thread->state != LISTED_ASLEEP && thread->state != LISTED_RUNNABLE))
		return;
	add_sample(sleepers, thread);
	order_add_private(drain->order, PRIVATE_ASLEEP, origin, NULL, 0);
	if (thread->state == LISTED_RUNNABLE)
		order_add_private(drain->order, PRIVATE_WAKEUP, origin, NULL, 0);
}

int sleepers_add(const struct thread_listing *listing, struct drain *drain, struct error *err)
{
	struct sleepers sleepers = { .drain = drain };
	int result = 0;

	vec_for_each(source, &drain->set->sources)
		if ((*source)->event && (*source)->event->kind == EVENT_SWITCH_OUT)
			sleepers.switches = *source;
	if (sleepers.switches)
		result = thread_listing_read(listing, add_thread, &sleepers, err);
	out_free(&sleepers.sample);
	out_free(&sleepers.stack);
	return result;
}
