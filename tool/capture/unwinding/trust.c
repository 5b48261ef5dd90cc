#include "capture/unwinding/trust.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"

#define ENDS_MAX (1 << 15)

static u64 key_of(u32 pid, u64 address)
{
	return address ^ (u64)pid << 42;
}

const struct chain_end *trust_find_end(const struct trust *trust, u32 pid, u64 address)
{
	const u64 key = key_of(pid, address);
	const struct chain_end *end =
		table_get(&trust->ends, key) ?: table_get(&trust->former_ends, key);

	return end && end->pid == pid && end->address == address ? end : NULL;
}

static bool is_in_libc(const struct user_space *space, u64 address)
{
	u64 offset;
	const struct dso *file = user_space_file(space, address - 1, &offset);
	const char *name = file ? basename(file->name) : "";

	return starts_with(name, "libc.so") || starts_with(name, "libc-2.") ||
	       starts_with(name, "libpthread") || starts_with(name, "ld-musl");
}

/* The index of the frame at which a chain may end. */
static u32 find_end(const struct user_space *space, const struct user_stack *stack)
{
	const u32 last = stack->depth - 1;
	u32 end = last;

	for (u32 i = last; i-- > 1 && last - i <= TAIL_FRAMES_MAX;) {
		if (stack->marks[i] & MARK_EXACT || !is_in_libc(space, stack->addresses[i]))
			break;
		if (!(stack->marks[i] & MARK_CHAINED))
			end = i;
	}
	return end;
}

/* Spares code without frame pointers the look-ups of find_end(), for each of its samples. */
static bool may_have_end(const struct user_stack *stack)
{
	const u32 last = stack->depth - 1;

	for (u32 i = last - MIN(last, TAIL_FRAMES_MAX + 1); i < last; i++)
		if (stack->marks[i] & MARK_CHAINED)
			return true;
	return false;
}

/* Ends are forgotten in two stages, since chains that rely on them may still be on their way. */
static bool make_room(struct trust *trust)
{
	if (trust->ends.count < ENDS_MAX)
		return true;
	if (trust->ends_are_in_use)
		return false;
	trust_withdraw(trust);
	table_free(&trust->former_ends, free);
	SWAP(trust->ends, trust->former_ends);
	return true;
}

static bool keep_end(struct trust *trust, u32 pid, u64 address_space,
		     const struct user_stack *stack, u32 index)
{
	struct chain_end end = {
		pid, stack->depth - 1 - index, stack->addresses[index], address_space, {}
	};
	const struct chain_end *known = trust_find_end(trust, pid, end.address);
	const u64 key = key_of(pid, end.address);

	memcpy(end.tail, &stack->addresses[index + 1], end.tail_depth * sizeof(*end.tail));
	/* A chain does not say which of its process's programs it is from, so the first wins. */
	if (known && memcmp(known, &end, sizeof(end)) != 0)
		return false;
	if (table_get(&trust->ends, key))
		return known;
	if (!make_room(trust))
		return false;
	table_put(&trust->ends, key, xmemdup(&end, sizeof(end)));
	return true;
}

static void publish(struct trust *trust, u64 address_space, const struct user_stack *stack,
		    u32 index, u64 flags)
{
	const u64 tag = btl_trust_tag(address_space, stack->addresses[index] -
							     !(stack->marks[index] & MARK_EXACT));
	u64 *slot = &trust->advice->trusted[BTL_TRUST_SLOT(tag)];

	/* A needless store would take the line out of the other CPUs' caches. */
	if (*slot != (tag | flags))
		__atomic_store_n(slot, tag | flags, __ATOMIC_RELAXED);
	trust->has_tags = true;
}

void trust_learn(struct trust *trust, const struct user_space *space, u64 address_space,
		 const struct user_stack *stack)
{
	u32 end;

	if (!trust->advice || !address_space || !stack->is_whole || !may_have_end(stack))
		return;
	end = find_end(space, stack);
	if (!end || stack->marks[end] & MARK_EXACT || !(stack->marks[end - 1] & MARK_CHAINED) ||
	    !keep_end(trust, space->pid, address_space, stack, end))
		return;
	publish(trust, address_space, stack, end, BTL_TRUST_END);
	for (u32 i = end; i-- && stack->marks[i] & MARK_CHAINED;)
		publish(trust, address_space, stack, i, 0);
}

void trust_withdraw(struct trust *trust)
{
	if (trust->has_tags)
		memset(trust->advice->trusted, 0, sizeof(trust->advice->trusted));
	trust->has_tags = false;
}

void trust_free(struct trust *trust)
{
	table_free(&trust->ends, free);
	table_free(&trust->former_ends, free);
}
