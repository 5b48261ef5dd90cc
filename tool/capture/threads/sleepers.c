#include "capture/threads/sleepers.h"

#include <asm/perf_regs.h>
#include <sys/uio.h>

#include "base/guard.h"
#include "kernel/events/perf_event.h"

#define THREADS_PER_DRAIN 16

/* No page is smaller. */
#define PAGE_LEAST 4096

#if defined(__x86_64__)
#define REGISTER_IP PERF_REG_X86_IP
#define REGISTER_SP PERF_REG_X86_SP
#define REGISTER_FP PERF_REG_X86_BP
#define USER32_CS 0x23

static u64 user_register(const struct listed_thread *thread, u32 number)
{
	/* The word of struct pt_regs for each of perf's numbers. It lacks four segment registers.
	 */
	static const u8 words[PERF_REG_X86_64_MAX] = {
		10, 5, 11, 12, 13, 14, 4, 19, 16, 18, 17, 20, [PERF_REG_X86_R8] = 9,
		8,  7, 6,  3,  2,  1,  0
	};

	return number < ARRAY_SIZE(words) ? thread->registers[words[number]] : 0;
}

static bool is_32_bit(const struct listed_thread *thread)
{
	return (u16)user_register(thread, PERF_REG_X86_CS) == USER32_CS;
}
#else
#define REGISTER_IP PERF_REG_ARM64_PC
#define REGISTER_SP PERF_REG_ARM64_SP
#define REGISTER_FP PERF_REG_ARM64_X29
#define STATE_WORD 33
#define STATE_32_BIT 0x10

static u64 user_register(const struct listed_thread *thread, u32 number)
{
	return number < STATE_WORD ? thread->registers[number] : 0;
}

static bool is_32_bit(const struct listed_thread *thread)
{
	return thread->registers[STATE_WORD] & STATE_32_BIT;
}
#endif

struct sleepers {
	struct drain *drain;
	const struct source *switches;
	struct out sample;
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
	struct iovec pages[UINT16_MAX / PAGE_LEAST + 2];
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
	const size_t word = is_32_bit(thread) ? sizeof(u32) : sizeof(u64);
	u64 frame = user_register(thread, REGISTER_FP);

	put_word(out, PERF_CONTEXT_USER);
	put_word(out, user_register(thread, REGISTER_IP));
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
	put_word(out, !thread->has_user_code ? PERF_SAMPLE_REGS_ABI_NONE :
		      is_32_bit(thread)	     ? PERF_SAMPLE_REGS_ABI_32 :
					       PERF_SAMPLE_REGS_ABI_64);
	for (; wanted && thread->has_user_code; wanted &= wanted - 1)
		put_word(out, user_register(thread, __builtin_ctzll(wanted)));
}

static void put_user_stack(struct out *out, size_t wanted, const struct listed_thread *thread)
{
	const size_t most = MIN(wanted, UINT16_MAX - out->size - 2 * sizeof(u64));
	char *copy = out_reserve(out, sizeof(u64) + most) + sizeof(u64);
	size_t size = 0;

	if (thread->has_user_code)
		size = read_memory(thread, user_register(thread, REGISTER_SP), copy, most);
	size -= size % sizeof(u64);
	put_word(out, size);
	out->size += size;
	if (size)
		put_word(out, size);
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
	struct out *out = &sleepers->sample;

	out->size = 0;
	out_object(out, start);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		put_chain(out, attr, thread);
	if (attr->sample_type & PERF_SAMPLE_REGS_USER)
		put_registers(out, attr->sample_regs_user, thread);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		put_user_stack(out, attr->sample_stack_user, thread);
	((struct perf_event_header *)out->data)->size = out->size;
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
	return result;
}
