#include "capture/filter/blind_spots.h"

#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "capture/target/family.h"
#include "kernel/privileges.h"
#include "probes/guard/hooks.h"
#include "probes/guard/silence.h"

#define SURVIVORS_NAMED 8
#define EVENTS_NAMED 3

static bool has_rate(const struct source *source)
{
	return source->attr.freq || source->attr.sample_period > 1;
}

void blind_spots_announce(const struct event_set *set)
{
	bool any_rate = false;

	if (!target_is_tasks(set->target) || set->target->sample_filter >= 0)
		return;
	vec_for_each(source, &set->sources)
		any_rate |= (*source)->role >= ROLE_SAMPLES && has_rate(*source);
	if (event_set_has_thread_events(set))
		notice("%s, each thread has its own events: they %send at a set-uid program",
		       may_trace() ? "on this kernel" : "without root",
		       any_rate ? "miss a thread that is briefer than one sample, and " : "");
}

bool blind_spots_hook_system_calls(const struct event_set *set, const script_list *scripts)
{
	vec_for_each(source, &set->sources)
		if ((*source)->role == ROLE_SAMPLES && starts_with((*source)->name, "syscalls:"))
			return true;
	vec_for_each(script, scripts)
		vec_for_each(probe, &(*script)->probes->all)
			if (probe->chosen && hooks_are_native_calls(probe))
				return true;
	return false;
}

static bool is_32_bit(u32 pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/exe", pid);
	AUTO_CLOSE int fd = open_regular(AT_FDCWD, path);
	u8 ident[EI_NIDENT];

	return fd >= 0 && read(fd, ident, sizeof(ident)) == sizeof(ident) &&
	       ident[EI_CLASS] == ELFCLASS32;
}

bool blind_spots_find_32_bit(const struct event_set *set, struct target *target,
			     const script_list *scripts)
{
	u32_list pids = {};
	bool found = false;

	if (target->kind != TARGET_COMMAND && blind_spots_hook_system_calls(set, scripts))
		family_list(target, &pids);
	vec_for_each(pid, &pids)
		found = found || is_32_bit(*pid);
	vec_free(&pids);
	return found;
}

bool blind_spots_report_32_bit(const struct event_set *set, const script_list *scripts, bool found,
			       u64 time, struct order *order)
{
	const volatile struct target_state *state = set->target->state;
	struct loss loss = loss_of(LOSS_32_BIT, LOST_HITS, LOSS_UNKNOWN, "system calls");

	snprintf(loss.remedy, sizeof(loss.remedy), "probe its libc, or raw_syscalls");
	found = found ||
		(state && state->ran_32_bit && blind_spots_hook_system_calls(set, scripts));
	if (found)
		order_add_loss(order, origin_at(time), &loss);
	return found;
}

/* An event hangs up once its thread and all that inherited from it have gone. */
static bool has_heirs(const struct event_set *set)
{
	vec_for_each(source, &set->sources)
		for (u32 cpu = 0;
		     source_is_per_thread(set, *source) && cpu < set->target->cpu_slots; cpu++)
			vec_for_each(instance, &(*source)->instances[cpu])
				if (poll(&(struct pollfd){ .fd = instance->fd }, 1, 0) == 0)
					return true;
	return false;
}

void blind_spots_name_survivors(const struct event_set *set, struct target *target)
{
	const bool is_command = target->kind == TARGET_COMMAND;
	AUTO(out_free) struct out option = {};
	u32_list eldest = {};

	if (!target_is_tasks(target) || target->no_inherit || (!is_command && target->child.pid) ||
	    !target_ended(target))
		return;
	if (target->members && proc_is_ours())
		family_list_eldest(target, &eldest);
	for (size_t i = 0; i < MIN(eldest.count, SURVIVORS_NAMED); i++)
		out_printf(&option, "%s%u", i ? "," : "", eldest.items[i]);
	if (eldest.count > SURVIVORS_NAMED)
		out_string(&option, ",...");
	if (eldest.count || (!target->members && has_heirs(set)))
		notice("the target has ended, but its children still run: trace them with -p %s%s",
		       eldest.count ? out_text(&option) : "PID",
		       is_command ? ", or from their start with -- sh -c 'COMMAND; sleep 60'" : "");
	vec_free(&eldest);
}

/* Under --off-cpu the threads' times are a result, with or without samples. */
static bool times_threads(const struct event_set *set)
{
	vec_for_each(source, &set->sources)
		if ((*source)->attr.context_switch)
			return true;
	return false;
}

static void explain_events(const struct event_set *set, const char *where)
{
	AUTO(out_free) struct out names = {};
	u32 count = 0;

	vec_for_each(each, &set->sources) {
		const struct source *source = *each;

		if (source->role != ROLE_SAMPLES || source->only_in_probes ||
		    source->attr.context_switch || (has_rate(source) && times_threads(set)))
			continue;
		if (has_rate(source))
			notice("%s was too rare%s for a sample: raise its rate, or trace for "
			       "longer",
			       source->name, where);
		else if (++count <= EVENTS_NAMED)
			out_printf(&names, "%s%s", count > 1 ? ", " : "", source->name);
	}
	if (count > EVENTS_NAMED)
		out_printf(&names, " and %u more", count - EVENTS_NAMED);
	if (count)
		notice("%s never fired%s", out_text(&names), where);
}

void blind_spots_explain_silence(const struct event_set *set, const script_list *scripts,
				 bool is_empty)
{
	vec_for_each(script, scripts)
		silence_explain(*script, is_empty);
	if (is_empty)
		explain_events(set, set->target->kind == TARGET_SYSTEM ? "" : " in the target");
}
