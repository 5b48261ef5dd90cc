/* What progs/gate.bpf.c and the tool share. */
#pragma once

/*
 * Functions that tail-call each other share a frame and a return instruction. Each of those that
 * one probe matches has a level of its own, which is higher for the caller.
 */
#define GATE_LEVELS 16
#define GATE_LEVEL_SHIFT 56 /* in the key of a call, which at level 0 is that of its stopwatch */

/* Those functions share a frame in `latency` too, which adds this to the keys of its stopwatch. */
#define FUNCTION_SALT(probe_number) ((probe_number)*0xd1342543de82ef95ULL)

enum gate_role {
	GATE_ENTRY = 1,
	GATE_RETURN,   /* on a return instruction */
	GATE_RETURNED, /* just after one, by the kernel's return probe (--unsafe) */
	GATE_EPILOGUE, /* shortly before one */
	GATE_LOOP,     /* these three are as the MARK_ of the same name */
	GATE_CYCLE,
	GATE_LOOP_EXIT,
};

union gate_cookie {
	__u64 word;
	struct {
		__u16 arguments; /* the script's */
		__s16 popped;	 /* how far the stack pointer is above where it was at entry */
		__u16 levels;	 /* a bit for each */
		__u8 role;
		__u8 is_whole_call : 1;	   /* the return instruction is all of a probed function */
		__u8 by_frame_pointer : 1; /* `popped` is said of the frame pointer */
	};
};

struct gate_settings {
	__u8 runs_at_entry; /* the script is an entry probe, and not a return probe */
	__u8 is_go;
	__u8 merges_cycles; /* a call that comes back to the function by tail calls counts once */
	__u8 probe_way;	    /* if not 0, the script calls probe() and has a table for it */
	__u8 levels;	    /* those in use: the verifier goes through each */
	__u8 limits_strays; /* too many of them end the run */
};

struct gate_call {
	__u64 sp;	      /* at entry; for a goroutine, relative to the top of its stack */
	__u64 goroutine;      /* or 0 */
	__u32 return_address; /* its low half */
	__u32 process, thread;
	__u32 visible_process, visible_thread; /* in the tool's pid namespace */
	__u32 reentries;		       /* further calls in the same frame, by tail calls */
	__u32 probe_number;		       /* if there is such a table */
	__u8 level;
	__u8 is_counted;   /* the target made it, during the run */
	__u8 jumping_back; /* GATE_LOOP or GATE_CYCLE, on the way to the entry; else 0 */
	__u8 is_partial;   /* it began before the probes were there */
};

/* The hits of breakpoints on returns, as indexes of btl_returns. */
enum return_kind {
	RETURNS_OWN,
	RETURNS_STRAY, /* of other calls, in code that a probed function tail-calls */
	RETURN_KINDS,
};

/* The limit: on one CPU in a second, so many of those, and so many for each call that is probed. */
#define MOST_STRAYS 20000
#define MOST_STRAYS_PER_CALL 10

struct gate_counts {
	__u64 left;	  /* calls that did not return */
	__u64 unfollowed; /* for want of room */
	__u64 has_ended_run;
};
