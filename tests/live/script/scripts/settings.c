/* An option of every kind, sent back as an event. */
#include <bpftrace-lite.h>

enum speed {
	SPEED_SLOW,
	SPEED_FAST = 5
};

PARAM(u64, big, 7);
PARAM(s8, small, -1);
PARAM(bool, enabled, false);
PARAM(enum speed, speed, SPEED_SLOW);
PARAM(char[8], word, "none");
const volatile u16 ports[3] = { 80, 443 };
u32 not_an_option = 1;

EVENT(values, {
	u64 big;
	s8 small;
	bool enabled;
	int speed;
	char word[8];
	u16 ports[3];
});

BEGIN(tell)
{
	emit_with(values, event, .big = big, .small = small, .enabled = enabled, .speed = speed) {
		for (int i = 0; i < 8; i++)
			event->word[i] = word[i];
		for (int i = 0; i < 3; i++)
			event->ports[i] = ports[i];
	}
}
