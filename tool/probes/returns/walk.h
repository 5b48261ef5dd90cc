/* Following a function's control flow, to every instruction by which a call of it can return. */
#pragma once

#include "probes/returns/linking/linkage.h"

enum mark_kind {
	MARK_RETURN,
	MARK_EPILOGUE,	/* in place of one: see place_cheap_exit() */
	MARK_LOOP,	/* a jump back to the function's entry, from the function itself */
	MARK_CYCLE,	/* the same from a function that it tail-calls */
	MARK_LOOP_EXIT, /* where such a jump leads when it is not taken */
	MARK_TAIL_CALL, /* the start of another function that it runs in the same frame */
};

struct mark {
	struct place place;
	enum mark_kind kind;
	s16 popped; /* after a return, how far the stack pointer is above where it was at entry */
	bool by_frame_pointer; /* that is said of the frame pointer */
};

typedef VEC(struct mark) mark_list;

bool marks_have(const mark_list *marks, enum mark_kind kind);

/* Whether the function jumps back to its entry. For speed, it follows no jump through the GOT. */
bool walk_finds_loop(struct linkage *linkage, u64 start);

/* Fills `marks` for the function at `start` of the probed file. It goes on past an error. */
int walk_function(struct linkage *linkage, u64 start, mark_list *marks, struct error *err);

/*
 * Refuses an address that does not start an instruction of the function at `start`: err->code is
 * ENODATA if it may yet do so. Also one that place_entry() would move onto another path.
 */
int walk_check_boundary(struct linkage *linkage, u64 start, u64 address, struct error *err);
