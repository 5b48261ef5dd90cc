#include "capture/plan/stamps.h"

#include "bpftrace-lite/stamp_abi.h"

/* A plain call, or one of an older object, has no room for a stamp. */
static bool can_stamp(const struct script *script, const struct script_output *output)
{
	bool has_sender = false;

	vec_for_each(sender, &script->senders) {
		if (sender->row != output->row)
			continue;
		if (!sender->stamp)
			return false;
		has_sender = true;
	}
	return has_sender;
}

static void assign(const struct script *script, struct script_output *output, u32 stamp)
{
	output->stamp = stamp;
	vec_for_each(sender, &script->senders)
		if (sender->row == output->row)
			memcpy(sender->stamp, &stamp, sizeof(stamp));
}

void stamps_assign(const script_list *scripts)
{
	u32 used = 0;

	vec_for_each(script, scripts)
		vec_for_each(output, &(*script)->outputs)
			if (used < BTL_MAX_STAMP && can_stamp(*script, output))
				assign(*script, output, ++used);
}
