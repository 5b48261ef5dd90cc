/*
 * Sends the tool the current thread's user stack, to unwind. The kernel can do that too, but takes
 * a fixed size of the ring each time, and stops at the first page that the thread never touched.
 * This copies what is in use, and little or nothing if the tool has learnt that frame pointers lead
 * from here to the start of the thread.
 */
#pragma once

#include "output_helper.h"
#include "stack_copy_abi.h"

#define BTL_COPY_SLOTS 4
#define BTL_COPY_LEAST 64
#define BTL_COPY_TO_OTHER_STACK 2048
#define BTL_RECORD_SIZE 16 /* a frame record: the caller's frame pointer and the return address */
#define BTL_WINDOW_MAX 1024

#if defined(__TARGET_ARCH_arm64)
#define BTL_USER_FP 29
#define BTL_USER_SP 31
#define BTL_USER_IP 32
#define BTL_USER_WORDS 34
#define BTL_CODE_ADDRESS(word) ((word) << 16 >> 16) /* without its signature */
#define BTL_CHAINS_ONLY_RISE 1 /* the kernel ends one that leads down the stack */
#else
#define BTL_USER_FP 4
#define BTL_USER_SP 19
#define BTL_USER_IP 16
#define BTL_USER_WORDS 21
#define BTL_CODE_ADDRESS(word) (word)
#define BTL_CHAINS_ONLY_RISE 0
#endif

/*
 * The loops below use bpf_loop() and keep their state here. The verifier, which checks this code
 * again for each call in a script, then sees each loop only once.
 */
struct btl_copy_room {
	__u64 busy;
	volatile __u64 at, end, has_top, record, window, is_trusted, probed_call;
	struct btl_piece piece;
	__u64 bytes[BTL_PIECE_PAGES * BTL_STACK_PAGE / 8];
};

struct btl_copying {
	void *ctx;
	const struct btl_copy_advice *advice;
	struct btl_copy_room *room;
};

/* All programs of a run share these three. The tool sizes the first. */
struct {
	__uint(type, 4 /* BPF_MAP_TYPE_PERF_EVENT_ARRAY */);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} btl_copies SEC(".maps");
BTL_DECLARED(BTL_COPIES_MAP);

struct {
	__uint(type, 2 /* BPF_MAP_TYPE_ARRAY */);
	__uint(map_flags, 1 << 10 /* BPF_F_MMAPABLE */);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct btl_copy_advice));
} btl_copy_advice SEC(".maps");
BTL_DECLARED(BTL_COPY_ADVICE_MAP);

struct {
	__uint(type, 6 /* BPF_MAP_TYPE_PERCPU_ARRAY */);
	__uint(max_entries, BTL_COPY_SLOTS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct btl_copy_room));
} btl_copy_rooms SEC(".maps");
BTL_DECLARED(BTL_COPY_ROOMS_MAP);

/* Nonzero if this run wants whole stacks. The tool sets it. */
const volatile __u32 btl_copies_stacks = 0;
BTL_DECLARED(BTL_COPIES_STACKS_CONSTANT);

static __always_inline struct btl_copy_advice *btl_advice(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&btl_copy_advice, &zero);
}

static __always_inline __u64 btl_read_field(const struct btl_copy_advice *advice, __u64 owner,
					    enum btl_kernel_field field)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)owner + advice->offsets[field]);
	return word;
}

static __always_inline long btl_send_copy(void *ctx, __u32 first, const void *data, __u64 size)
{
	return btl_perf_event_output(ctx, &btl_copies, first + bpf_get_smp_processor_id(), data,
				     size);
}

/* A uprobe's program can be preempted, and any can be interrupted. */
static __always_inline struct btl_copy_room *btl_take_room(void)
{
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < BTL_COPY_SLOTS; i++) {
		__u32 key = i;
		struct btl_copy_room *room = bpf_map_lookup_elem(&btl_copy_rooms, &key);

		if (room && !__sync_lock_test_and_set(&room->busy, 1))
			return room;
	}
	return 0;
}

/* bpf_task_pt_regs(), which ignores the mark. */
static __always_inline void *btl_user_registers(void)
{
	void *(*const registers_of)(void *, __u64) = (void *)175;

	return registers_of(bpf_get_current_task_btf(), BTL_COPY_MARK);
}

/* 0 if the address is trusted, BTL_TRUST_END if it ends a chain, and anything else if neither. */
static __always_inline __u64 btl_doubt(const struct btl_copy_advice *advice,
				       const struct btl_copy_room *room, __u64 address)
{
	const __u64 tag = btl_trust_tag(room->piece.address_space, address);

	return advice->trusted[BTL_TRUST_SLOT(tag)] ^ tag;
}

/* How much of the stack to read at once from there. The next page may not be mapped. */
static __always_inline __u64 btl_window_size(__u64 start)
{
	const __u64 left = BTL_STACK_PAGE - start % BTL_STACK_PAGE;

	return left > BTL_WINDOW_MAX  ? BTL_WINDOW_MAX :
	       left < BTL_RECORD_SIZE ? BTL_RECORD_SIZE :
					left;
}

/* A read costs about the same at any size, so each takes in several frames. */
static __attribute__((unused)) long btl_check_frame(__u64 index, const struct btl_copying *copying)
{
	struct btl_copy_room *room = copying->room;
	const __u64 record = room->record;
	__u64 offset = record - room->window, doubt;
	const __u64 *words;

	/* Code without frame pointers keeps anything in that register, and a fault is slow. */
	if (record < BTL_STACK_PAGE || record % 8)
		return 1;
	if (!index || offset > btl_window_size(room->window) - BTL_RECORD_SIZE) {
		__u64 size = btl_window_size(record);

		asm volatile("" : "+r"(size));
		if (size > BTL_WINDOW_MAX || bpf_probe_read_user(room->bytes, size, (void *)record))
			return 1;
		room->window = record;
		offset = 0;
	}
	asm volatile("" : "+r"(offset));
	words = &room->bytes[offset % BTL_WINDOW_MAX / 8];
	room->record = words[0];
	doubt = btl_doubt(copying->advice, room, BTL_CODE_ADDRESS(words[1]) - 1);
	if (!doubt && (!BTL_CHAINS_ONLY_RISE || words[0] > record))
		return 0;
	room->is_trusted = doubt == BTL_TRUST_END;
	return 1;
}

/* Whether the chain that starts at the frame pointer is trusted to its end. */
static __always_inline int btl_chain_is_trusted(struct btl_copying *copying)
{
	copying->room->record = copying->room->piece.registers[BTL_USER_FP];
	copying->room->is_trusted = 0;
	bpf_loop(copying->advice->chain_max, btl_check_frame, copying, 0);
	return copying->room->is_trusted;
}

static __always_inline void btl_end_copy_at(struct btl_copy_room *room, __u64 top)
{
	if (top > room->at && top <= room->end) {
		room->end = top;
		room->has_top = 1;
	}
}

static __always_inline long btl_send_piece(const struct btl_copying *copying)
{
	struct btl_piece *piece = &copying->room->piece;
	__u64 size = *(volatile __u32 *)&piece->size;

	asm volatile("" : "+r"(size));
	if (size > sizeof(copying->room->bytes))
		return -1;
	return btl_send_copy(copying->ctx, BTL_ROW_PIECES, piece, sizeof(*piece) + size);
}

/* A page that cannot be read is zeroes, or the end of the stack if its top is not known. */
static __attribute__((unused)) long btl_copy_page(__u64 index, const struct btl_copying *copying)
{
	struct btl_copy_room *room = copying->room;
	const __u64 at = room->at, left = room->end - at;
	__u64 to = room->piece.size, size = BTL_STACK_PAGE - at % BTL_STACK_PAGE;

	size = left < size ? left : size;
	asm volatile("" : "+r"(size), "+r"(to));
	if (to > sizeof(room->bytes) - BTL_STACK_PAGE || size > BTL_STACK_PAGE)
		return 1;
	if (bpf_probe_read_user((void *)room->bytes + to, size, (void *)at) && !room->has_top &&
	    to + room->piece.offset) {
		room->end = at;
	} else {
		room->piece.size += size;
		room->at += size;
	}
	if (room->at < room->end && room->piece.size <= sizeof(room->bytes) - BTL_STACK_PAGE)
		return 0;
	/* The kernel counts each failure, so one stack must not fail twice. */
	if (btl_send_piece(copying)) {
		room->probed_call = 0;
		return 1;
	}
	room->piece.offset += room->piece.size;
	room->piece.size = 0;
	if (room->at < room->end)
		return 0;
	return 1;
}

/* Notes a return address that a uretprobe, ours or anyone's, has taken off the stack. */
static __attribute__((unused)) long btl_note_return(__u64 index, const struct btl_copying *copying)
{
	struct btl_copy_room *room = copying->room;
	const __u64 call = room->probed_call;
	__u64 *pair = &room->bytes[index % BTL_RETURNS_MAX * 2];

	if (!call)
		return 1;
	pair[0] = btl_read_field(copying->advice, call, BTL_CALL_STACK);
	pair[1] = btl_read_field(copying->advice, call, BTL_CALL_RETURN);
	room->probed_call = btl_read_field(copying->advice, call, BTL_CALL_NEXT);
	room->piece.size += 2 * sizeof(*pair);
	return 0;
}

/* While a probed instruction runs out of line, the thread is really at the probe. */
static __always_inline void btl_leave_probe_slot(const struct btl_copying *copying, __u64 probed)
{
	__u64 *ip = &copying->room->piece.registers[BTL_USER_IP];
	const __u64 past = *ip - btl_read_field(copying->advice, probed, BTL_PROBED_SLOT);

	if (past < 16 && btl_read_field(copying->advice, probed, BTL_PROBED_ACTIVE))
		*ip = btl_read_field(copying->advice, probed, BTL_PROBED_ADDRESS) + past;
}

/* Sets the part of the stack to copy. Returns 0 if frame pointers give all of it. */
static __always_inline int btl_choose_copy(struct btl_copying *copying, __u64 task, __u64 mm)
{
	struct btl_copy_room *room = copying->room;
	const __u64 *registers = room->piece.registers;
	__u64 main_top;

	if (btl_chain_is_trusted(copying)) {
		if (!btl_doubt(copying->advice, room, registers[BTL_USER_IP]))
			return 0;
		/* The leaf has no frame, so copy as far as the first one. */
		room->piece.flags = BTL_PIECE_SHORT;
		btl_end_copy_at(room, registers[BTL_USER_FP] + BTL_COPY_LEAST);
		if (!room->has_top)
			btl_end_copy_at(room, room->at + BTL_COPY_TO_OTHER_STACK);
		return 1;
	}
	main_top = btl_read_field(copying->advice, mm, BTL_MM_STACK_TOP);
	if (!main_top) {
		room->piece.flags = BTL_PIECE_NO_STACK;
		room->end = room->at;
	}
	btl_end_copy_at(room, main_top + sizeof(__u64));
	/* C libraries put a thread's own data just above its stack. */
	btl_end_copy_at(room, btl_read_field(copying->advice, task, BTL_TASK_THREAD_POINTER));
	return 1;
}

/* Returns 0 if the kernel's own chain is the whole stack, and nothing was sent. */
static __noinline __attribute__((unused)) int btl_copy_stack(void *ctx, __u32 user)
{
	const void *registers = btl_user_registers(); /* first, for its mark */
	const __u64 task = bpf_get_current_task();
	const struct btl_copy_advice *advice = btl_advice();
	__u64 mm, leader, probed = 0;
	struct btl_copying copying;
	struct btl_copy_room *room;

	if (!advice || user >= BTL_COPY_USERS)
		return 0;
	mm = btl_read_field(advice, task, BTL_TASK_MM);
	if (!mm)
		return 0;
	room = btl_take_room();
	if (!room)
		return 1;
	copying = (struct btl_copying){ ctx, advice, room };
	room->piece.user = user;
	room->piece.flags = room->piece.offset = room->piece.size = 0;
	room->has_top = 0;
	room->probed_call = 0;
	leader = btl_read_field(advice, task, BTL_TASK_LEADER);
	room->piece.address_space = btl_read_field(advice, leader, BTL_TASK_START_TIME) +
				    btl_read_field(advice, task, BTL_TASK_EXEC_ID);
	bpf_probe_read_kernel(room->piece.registers, BTL_USER_WORDS * sizeof(__u64), registers);
	room->at = room->piece.registers[BTL_USER_SP];
	room->end = room->at + advice->limits[user];
	if (!btl_choose_copy(&copying, task, mm)) {
		*(volatile __u64 *)&room->busy = 0;
		return 0;
	}
	if (advice->offsets[BTL_TASK_PROBED])
		probed = btl_read_field(advice, task, BTL_TASK_PROBED);
	if (probed) {
		btl_leave_probe_slot(&copying, probed);
		room->probed_call = btl_read_field(advice, probed, BTL_PROBED_CALLS);
	}
	bpf_loop(BTL_COPY_PAGES_MAX, btl_copy_page, &copying, 0);
	if (room->probed_call) {
		room->piece.flags = BTL_PIECE_RETURNS;
		bpf_loop(BTL_RETURNS_MAX, btl_note_return, &copying, 0);
		btl_send_piece(&copying);
	}
	*(volatile __u64 *)&room->busy = 0;
	return 1;
}
