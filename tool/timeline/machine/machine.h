/* The traced machine as of the last record applied: its tasks, their mappings and its symbols. */
#pragma once

#include "records/stream/record.h"
#include "symbols/elf/build_id.h"
#include "symbols/frame.h"
#include "symbols/kernel/bpf_sources.h"
#include "symbols/unwind/walk.h"
#include "timeline/machine/history.h"
#include "timeline/machine/options.h"

struct machine;
struct user_names;

struct machine *machine_create(const struct catalog *catalog,
			       const struct machine_options *options);
void machine_free(struct machine *machine);

/* Takes every record but samples, in order, and ignores those that change nothing. */
void machine_apply(struct machine *machine, const struct record *record);

/* The stream has ended. Reads the names that came late, and tells of runtimes that gave none. */
void machine_finish(struct machine *machine);
struct user_names *machine_user_names(struct machine *machine);

/* Empties the cache of frames, so that a name_listener hears of each address again. */
void machine_forget_frames(struct machine *machine);

/*
 * Appends records that bring a new machine with the same catalog to this one's present state. It
 * then names every task and address as this one does, also after further records. Address spaces
 * of the past, which machine_frame() can look into, are left out.
 *
 * Keep the records in the order given, ahead of all others. Those of the kernel's types have time
 * 0 and the trailer of `event`, and perf reads them. The rest are private records.
 */
void machine_synthesize(const struct machine *machine, const struct event *event,
			struct out *records);

/*
 * Names are not escaped. They, frames and stacks are valid until the next call of the same
 * function or of machine_apply().
 */
const char *machine_comm(struct machine *machine, u32 pid, u32 tid); /* or NULL */
const char *machine_cmdline(struct machine *machine, u32 pid);	     /* joined by spaces, or NULL */

/* False for a thread that is unknown, or has had its EXIT record. */
bool machine_is_alive(const struct machine *machine, u32 tid);

/* Whether address spaces of that time have been dropped for lack of room. */
bool machine_has_forgotten(const struct machine *machine, u64 time);

/* The frame of a sample's ip. */
const struct frame *machine_leaf(struct machine *machine, const struct record *sample);

/* A sample's call chain, unwound if it carries a user stack; without one, just the leaf. */
struct stack machine_stack(struct machine *machine, const struct record *sample);

/* The same look-ups, for a name_listener alone. Quick if it has heard of this chain. */
void machine_name_stack(struct machine *machine, const struct record *sample);

/*
 * Any kernel or user address, in the address space that `pid` had at `time`. A time in the past
 * needs an aggregate with addresses; 0 means now or, for a process that has gone, at its end.
 * With ANY_TIME, the address is named only if it has always meant the same.
 */
const struct frame *machine_frame(struct machine *machine, u32 pid, u64 time, u64 address);

/* That of an address in a record, as of the record's time. */
const struct frame *machine_frame_in(struct machine *machine, const struct record *record,
				     u64 address);

/* Such a frame, after one for each call that is inlined there if those are to be shown. */
struct stack machine_calls_at(struct machine *machine, const struct frame *frame);

/* The most frames that a stack may show. */
u32 machine_max_stack(const struct machine *machine);

/* The same for a return address. Only a kernel frame needs the name of the one before it. */
const struct frame *machine_caller(struct machine *machine, u32 pid, u64 time, u64 address,
				   const char *callee);

/* Where machine_frame() finds a user address, or NULL. Valid until machine_apply(). */
const struct range *machine_mapping(const struct machine *machine, u32 pid, u64 time, u64 address);

/*
 * Gives a user frame a serial, if its address in its mapping has the same names at any time. JIT
 * code does not, and a runtime may name a part of its own binary.
 */
bool machine_settle_frame(struct machine *machine, u32 pid, struct frame *frame);

/* The code that a process has now, for unwinding. Valid until machine_apply(). */
struct user_space machine_user_space(struct machine *machine, u32 pid, u64 time);

/* Of a frame that was just resolved. The second gives "file.c:12", or NULL. */
struct source_line machine_source_line(const struct machine *machine, const struct frame *frame);
const char *machine_srcline(struct machine *machine, const struct frame *frame);

/* Of the kernel or of a module, by the `dso` of its frames. */
struct build_id machine_kernel_build_id(struct machine *machine, const char *dso);
