/* The pieces of JSON that the json and trace views share. */
#pragma once

#include "base/text/escape.h"
#include "timeline/view.h"

/* Writes a comma and a key. `name` must be a string literal. */
#define json_key(out, name) out_string(out, ",\"" name "\":")

#define json_number(out, name, value) (json_key(out, name), out_unsigned(out, value))
#define json_string(out, name, text) (json_key(out, name), out_json_string(out, text))
#define json_bool(out, name, value) \
	(json_key(out, name), out_string(out, (value) ? "true" : "false"))
#define json_address(out, name, value) (json_key(out, name), json_hex(out, value))

/* The number of a CPU or a task, or null. */
#define json_id(out, name, id) \
	(json_key(out, name), (id) == UINT32_MAX ? out_string(out, "null") : out_unsigned(out, id))

static inline void json_hex(struct out *out, u64 value)
{
	out_string(out, "\"0x");
	out_hex(out, value);
	out_char(out, '"');
}

/* Adds the frame's source line if `source` is not NULL. */
void json_frame(struct out *out, const struct frame *frame, struct machine *source);

/* A list of frames, leaf first. */
void json_stack(struct out *out, struct stack stack);
void json_stack_with_lines(struct out *out, struct stack stack, struct machine *source);

/* The fields of an event as an object; a printf's text; or null if their type is unknown. */
void json_payload(struct out *out, const struct moment *moment);

/* These continue an object that already has a key. */
void json_ksymbol_keys(struct out *out, const struct ksymbol_body *symbol);
void json_cause_keys(struct out *out, enum thread_state state, const struct wait_cause *cause);
void json_loss_keys(struct out *out, const struct loss *loss);

/* The keys of the closing summary. */
void json_ledger_keys(struct out *out, const struct ledger *ledger);
