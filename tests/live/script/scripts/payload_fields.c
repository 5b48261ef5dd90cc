/* Every kind of field, and every conversion of printf. */
#include <bpftrace-lite.h>

#include "message.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum color {
	RED = 1,
	BLUE = 2,
	UNSET = -1
};

/* The kernel has a struct request too. */
EVENT(request, {
	s32 negative : 5;
	u32 positive : 7;
	u64 wide : 50;
	enum color named, unnamed, unset;
	union {
		u32 word;
		u8 bytes[4];
	} both;
	struct {
		s16 x, y;
	} points[2];
	__int128 least;
	unsigned __int128 most;
	bool flag;
	void *pointer;
	char full[4], literal[8];
	u64 omitted;
});
EVENT(shown, {
	hex_t mask;
	duration_t took;
	bytes_t size;
	errno_t failed, worked;
	ipv4_t from;
	ipv6_t to;
	port_t port;
});
EVENT(padded, {
	u8 first;
	u64 second;
	u8 third : 1;
});
EVENT(tick, {});

static const ipv6_t address = { { 0x20, 0x01, 0x0d, 0xb8, [15] = 1 } };

ON_MESSAGE(events)
{
	emit(request, .negative = -16, .positive = 127, .wide = (1ULL << 50) - ctx->index,
	     .named = BLUE, .unnamed = 7, .unset = UNSET, .both.word = 0x04030201,
	     .points = { { 1, -1 }, { 2, -2 } }, .least = (unsigned __int128)1 << 127, .most = -1,
	     .flag = true, .pointer = (void *)0xabc, .full = { 'f', 'u', 'l', 'l' },
	     .literal = "read");
	emit(shown, .mask = 0xf0, .took = 1420000, .size = 4096, .failed = -2, .worked = 3,
	     .from = bpf_htonl(0x7f000001), .to = address, .port = bpf_htons(443));
	emit_span(padded, 1500, .first = 1, .second = ctx->index, .third = 1);
	emit(tick);
}

/* Sends what lies between the fields, after the stack has been filled with ones. */
ON_MESSAGE(padding)
{
	{
		volatile u64 dirt[32];

		for (int i = 0; i < 32; i++)
			dirt[i] = -1;
		(void)dirt[ctx->index % 32];
	}
	emit_with(padded, event, .first = ctx->index, .second = 2, .third = 1) {
		const volatile u64 *words = (void *)event;

		printf("words %llx %llx %llx\n", words[0], words[1], words[2]);
		break;
	}
}

ON_MESSAGE(conversions)
{
	const u8 mac[6] = { 1, 2, 3, 0xa, 0xb, 0xc };
	const struct {
		int bits : 3;
	} small = { -2 };

	printf("bare 100%%\n");
	printf("[%5d|%-5d|%05d|%+d|%.3d|%#x|%X|%#o|%hhd|%llu|%lld|%c]\n", 42, 42, -42, 42, 7, 255,
	       255, 8, 200, -1ULL, 1LL << 63, 'z');
	printf("[%s|%6s|%-6s|%.2s|%*s|%.*d|%d]\n", "50%", "ab", "ab", "abc", 3, "x", 4, 5,
	       small.bits);
	printf("%pe %pe %pI4 %pI6c %pI6\n", -2, -512L, bpf_htonl(0x0a000001), address, address);
	printf("%pM %*ph %phN %pZ %pT %p %.2f\n", mac, 2, mac, mac, 4096, 1420000, (void *)16, 2.5);
	printf("%d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d\n", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
	       11, 12, 13, 14, 15, 16);
}
