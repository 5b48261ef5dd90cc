/* What a program's registers hold before each instruction, on all the paths that lead there. */
#pragma once

#include "script/patch/code.h"

enum held_kind {
	HELD_NOTHING, /* not written on some path, so the verifier forbids reading it */
	HELD_OTHER,
	HELD_FUNCTION, /* a pointer to the one that starts at `number` */
	HELD_CONSTANT,
	HELD_FRAME,   /* the frame pointer, plus `number` */
	HELD_CONTEXT, /* the same for ctx */
	HELD_MARKED,  /* the same for a ctx that has gone through btl_mark() */
};

struct held {
	enum held_kind kind;
	s32 number;
};

struct flow_step {
	bool is_reached;
	u32 function;	/* the index at which it starts */
	u32 frame_size; /* at that index only */
	struct held registers[MAX_BPF_REG];
};

struct flow {
	struct flow_step *steps; /* one for each instruction */
	size_t count;
};

void flow_analyze(const struct code *code, struct flow *flow);
void flow_free(struct flow *flow);

/* How many bytes of stack the function around an instruction uses, as a multiple of 8. */
static inline u32 flow_frame_size(const struct flow *flow, u32 at)
{
	return flow->steps[flow->steps[at].function].frame_size;
}
