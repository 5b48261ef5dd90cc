/* Something of each kind that a recording holds, for each call that workloads/numbered makes. */
#include <bpftrace-lite.h>

enum parity {
	EVEN,
	ODD,
	NEITHER = -1
};

PARAM(bool, only_numbers, false);
PARAM(u32, work, 0);

EVENT(numbered, { u64 number; });
EVENT(timed, { u32 number; });
EVENT(shapes, {
	s8 tiny;
	s16 small;
	s32 medium;
	s64 large;
	bool yes;
	enum parity parity, none;
	struct {
		u16 x, y;
	} point;
	s16 row[3];
	u32 low : 3;
	s32 signed_bits : 9;
	char word[8];
	ipv4_t host;
	port_t port;
	hex_t mask;
	char last[12];
});
HIST(offsets);
COUNT(callers, callstack_t);

static volatile u64 mixed;

SEC("tracepoint/syscalls/sys_enter_lseek")
int on_seek(struct trace_event_raw_sys_enter *ctx)
{
	const u64 number = ctx->args[1];

	if ((int)ctx->args[0] != 4242)
		return 0;
	emit(numbered, .number = number);
	/* clang-format off */
	for (u32 i = 0; i < work; i++) mixed = mixed / (number | 1) + i; /* the hot line */
	/* clang-format on */
	if (only_numbers)
		return 0;

	hist(offsets, number);
	count(callers, full_stack());
	emit_span(timed, 100000, .number = number);
	if (number != 1)
		return 0;
	emit(shapes, .tiny = -1, .small = -2, .medium = -3, .large = -4, .yes = true, .parity = ODD,
	     .none = NEITHER, .point = { 5, 6 }, .row = { 7, -8, 9 }, .low = 5, .signed_bits = -200,
	     .word = "12345678", .host = bpf_htonl(0x0a000102), .port = bpf_htons(8080),
	     .mask = 0xabc, .last = "end");
	printf("\"%s\" \\ 100%% [%5d] [%-4u] %#x %c %lld %s\n", comm(), -7, 8, 255, 'z', -9LL,
	       "50%");
	printf("[%*d] [%6s] %d %pI4\n", 4, 1, "six", (u8)200, bpf_htonl(0x7f000001));
	printf("no arguments\\\n");
	return 0;
}
