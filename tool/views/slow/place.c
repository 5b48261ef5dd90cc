#include "views/slow/place.h"

#include <string.h>

#include "base/text/text.h"

static const char *const runtime_files[] = {
	"libc.so", "libc-",	"libpthread", "librt.", "libm.so", "libstdc++",
	"libc++",  "libgcc_s.", "ld-",	      "[vdso]", NULL,
};

/* Those of Go, Rust and C that are linked into the program. */
static const char *const runtime_functions[] = {
	"runtime.", "runtime/",	 "internal/", "syscall.",    "sync.",  "std::sys",
	"std::rt",  "<std::sys", "std::sync", "std::thread", "_start", NULL,
};

static const char *const libc_start[] = { "__libc_start_main", NULL };

static const char *const scheduler_functions[] = {
	"__schedule", "schedule", "preempt_schedule", "__cond_resched", "__switch_to", NULL,
};

/* They only pass a wake-up on, as does any function with "wake" in its name. */
static const char *const relaying_functions[] = { "ep_poll_callback", "sock_def_", NULL };

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	for (; name && *prefixes; prefixes++)
		if (starts_with(name, *prefixes))
			return true;
	return false;
}

static bool is_own(const struct frame *frame)
{
	return frame->kind == FRAME_USER &&
	       !(frame->dso && starts_with_any(basename(frame->dso), runtime_files)) &&
	       !starts_with_any(frame->symbol, runtime_functions);
}

/* In a stripped program, the nearest function that it exports says more than its file does. */
static u32 first_named(struct stack stack, u32 first, u32 end)
{
	for (u32 i = first; i < end; i++)
		if (stack.frames[i].symbol && stack.frames[i].dso && is_own(&stack.frames[i]))
			return i;
	return first;
}

struct place place_of(struct stack stack)
{
	u32 first = 0, end = stack.depth;

	while (first < end && !is_own(&stack.frames[first]))
		first++;
	/* Only a frame that is in a file is code: [truncated] is not. */
	if (first < end && stack.frames[first].dso) {
		const struct frame *callee = first ? &stack.frames[first - 1] : NULL;

		/* In a stripped program, _start has no name. */
		if (end - first > 2 && starts_with_any(stack.frames[end - 2].symbol, libc_start))
			end--;
		while (!is_own(&stack.frames[end - 1]))
			end--;
		first = first_named(stack, first, end);
		return (struct place){ { stack.frames + first, end - first }, callee };
	}
	while (stack.depth > 1 && starts_with_any(stack.frames->symbol, scheduler_functions))
		stack = (struct stack){ stack.frames + 1, stack.depth - 1 };
	return (struct place){ .own = stack };
}

static bool only_relays(const char *name)
{
	return name && (strstr(name, "wake") || starts_with_any(name, relaying_functions));
}

struct place place_of_waking(struct stack stack)
{
	const struct place place = place_of(stack);

	if (place.own.depth && place.own.frames->kind == FRAME_USER)
		return place;
	while (stack.depth > 1 && only_relays(stack.frames->symbol))
		stack = (struct stack){ stack.frames + 1, stack.depth - 1 };
	return (struct place){ .own = stack };
}
