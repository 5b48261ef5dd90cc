/* One aggregate for each sort of key, each on a channel of the workload `feed`. */
#include <bpftrace-lite.h>

#include "fed.h"

struct padded {
	u8 small;
	u64 large;
	u16 bits : 3;
};

struct named {
	comm_t comm;
	int number;
};

COUNT(numbers, s32);
COUNT(wide, unsigned __int128);
COUNT(words, char[8]);
COUNT(commands, comm_t);
COUNT(pairs, struct named);
COUNT(holes, struct padded);
COUNT(paths, callstack_t);
STOPWATCH(by_number);
STOPWATCH(by_struct, struct padded);
COUNT(stopped);

/* The same members every time, and other padding. */
static __always_inline void fill(struct padded *key, u64 noise)
{
	for (u32 i = 0; i < sizeof(*key) / sizeof(u64); i++)
		((volatile u64 *)key)[i] = noise;
	asm volatile("" : : "r"(key) : "memory");
	key->small = 1;
	key->large = 2;
	key->bits = 3;
	asm volatile("" : : "r"(key) : "memory");
}

SEC("raw_tp/sys_enter")
int take(u64 *ctx)
{
	const struct fed fed = fed_by(ctx);
	char word[8] = "ab";
	struct padded padded;
	u64 ns;

	fill(&padded, fed.value);
	if (fed.channel == 0) {
		count(numbers, fed.key);
		count(wide, (unsigned __int128)1 << 70 | (u8)fed.key);
	} else if (fed.channel == 1) {
		word[5] = (char)fed.value;
		count(words, word);
		count(words, "much too long");
		count(words, comm());
		count(words, (const char *)8);
		count(commands, comm());
		count(commands, bpf_get_current_task_btf()->comm);
		count(pairs, comm(), fed.key);
		count(holes, padded);
		count(holes, (struct padded){ 1, 2, 3 });
	} else if (fed.channel == 2) {
		count(paths, user_stack());
	} else if (fed.channel == 3) {
		stopwatch_start(by_number, fed.key);
	} else if (fed.channel == 4) {
		stopwatch_start(by_struct, padded);
	} else if (fed.channel == 5) {
		if (stopwatch_stop(by_number, &ns, fed.key) ||
		    stopwatch_stop(by_struct, &ns, padded))
			count(stopped);
	}
	return 0;
}
