/*
 * A sequence of Perfetto's packets, which sends each stack, frame and name once and then refers to
 * it. When it holds too many it starts afresh, so its memory is bounded.
 */
#pragma once

#include "views/profile/spots.h"
#include "views/traces/packets.h"

struct sequence;

/* `event` names what its samples are of, or is NULL. It and `packets` must outlive the sequence. */
struct sequence *sequence_create(struct packets *packets, u32 number, const char *event);

/*
 * These send what is new of a stack of `pid`, and return an id that holds until the next call. The
 * second is of a text, with a line for each frame from the leaf. A sequence takes only one kind.
 */
u32 sequence_stack(struct sequence *sequence, struct machine *machine, u32 pid, struct stack stack);
u32 sequence_stack_text(struct sequence *sequence, struct machine *machine, u32 pid,
			struct stack stack);

/* When the stream has ended: sends the names that JIT compilers told late. */
void sequence_name_late(struct sequence *sequence);

void sequence_free(struct sequence *sequence);
