/* Saying what a run cannot see of its target, and why a result is empty. */
#pragma once

#include "capture/rings/event_set.h"
#include "script/script.h"
#include "timeline/order/order.h"

/* At the start: a notice if events for each thread are all that the run may use. */
void blind_spots_announce(const struct event_set *set);

/* Whether the run probes system calls by name, which those of a 32-bit process bypass. */
bool blind_spots_hook_system_calls(const struct event_set *set, const script_list *scripts);

/* Whether the run has hooks on system calls, and a live process of the target is a 32-bit one. */
bool blind_spots_find_32_bit(const struct event_set *set, struct target *target,
			     const script_list *scripts);

/* Adds the loss, and returns true, if such a process was found or has started since. */
bool blind_spots_report_32_bit(const struct event_set *set, const script_list *scripts, bool found,
			       u64 time, struct order *order);

/* A notice if the run has ended with its target, which has left processes behind. */
void blind_spots_name_survivors(const struct event_set *set, struct target *target);

/* Notices for the probes and events that never fired. `is_empty` is of the whole run's result. */
void blind_spots_explain_silence(const struct event_set *set, const script_list *scripts,
				 bool is_empty);
