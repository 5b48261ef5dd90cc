#include "records/values/stencil.h"

#include "base/containers/cursor.h"
#include "base/text/digits.h"

#define STEP_TEXT_SIZE 16
#define STEP_WIDTH_MAX 24
#define STEP_ROOM (STEP_TEXT_SIZE + STEP_WIDTH_MAX + DIGITS_ROOM)

enum step_value {
	STEP_NOTHING,
	STEP_UNSIGNED,
	STEP_SIGNED,
	STEP_UNSIGNED_IN_WIDTH,
	STEP_HEX,
	STEP_HOLE,
};

/* Some text, then a value. */
struct stencil_step {
	char text[STEP_TEXT_SIZE];
	u8 text_size;
	u8 value; /* an enum step_value */
	u8 width;
	char fill;
	u8 spare_bits;		 /* 32 for an integer of 4 bytes, else 0 */
	u32 offset, high_offset; /* of its first four bytes, and of its last */
	const void *hole;
};

/* The last step, if it has no value yet and room for this much text; else a new one. */
static struct stencil_step *open_step(struct stencil *stencil, size_t text_size)
{
	if (!stencil->steps.count || vec_last(&stencil->steps)->value != STEP_NOTHING ||
	    vec_last(&stencil->steps)->text_size + text_size > STEP_TEXT_SIZE)
		vec_push(&stencil->steps, (struct stencil_step){});
	return vec_last(&stencil->steps);
}

void stencil_add_text(struct stencil *stencil, const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		struct stencil_step *step = open_step(stencil, 1);

		step->text[step->text_size++] = text[i];
	}
}

static enum step_value value_for(const struct conversion *conversion)
{
	if (conversion->kind != CONVERT_INTEGER || !conversion_is_plain(conversion) ||
	    conversion->width == FROM_ARGUMENT || conversion->width > STEP_WIDTH_MAX)
		return STEP_NOTHING;
	if (conversion->letter == 'x')
		return STEP_HEX;
	if (conversion->letter == 'u')
		return conversion->width > 0 ? STEP_UNSIGNED_IN_WIDTH : STEP_UNSIGNED;
	return conversion_is_signed(conversion) && conversion->width <= 0 ? STEP_SIGNED :
									    STEP_NOTHING;
}

bool stencil_add_integer(struct stencil *stencil, struct stencil_integer integer,
			 const struct conversion *conversion)
{
	const enum step_value value = value_for(conversion);
	const u32 size = MIN(integer.size, conversion->size);
	struct stencil_step *step;

	/* A step widens a field by the conversion's signedness, which must be the field's. */
	if (value == STEP_NOTHING || (integer.size != sizeof(u32) && integer.size != sizeof(u64)) ||
	    size < sizeof(u32) ||
	    (size < conversion->size && integer.is_signed != (value == STEP_SIGNED)))
		return false;
	step = open_step(stencil, 0);
	step->value = value;
	step->width = MAX(conversion->width, 0);
	step->fill = conversion->zero ? '0' : ' ';
	step->spare_bits = 64 - 8 * size;
	step->offset = integer.offset;
	step->high_offset = integer.offset + size - sizeof(u32);
	return true;
}

void stencil_add_hole(struct stencil *stencil, const void *hole)
{
	struct stencil_step *step = open_step(stencil, 0);

	step->value = STEP_HOLE;
	step->hole = hole;
}

void stencil_free(struct stencil *stencil)
{
	vec_free(&stencil->steps);
}

/* The integer, in the highest bits. This takes less time than a branch on its size. */
static inline u64 load_high(const struct stencil_step *step, const u8 *payload)
{
	return (u64)load_u32(payload + step->high_offset) << 32 | load_u32(payload + step->offset);
}

static inline u64 load_unsigned(const struct stencil_step *step, const u8 *payload)
{
	return load_high(step, payload) >> step->spare_bits;
}

static inline s64 load_signed(const struct stencil_step *step, const u8 *payload)
{
	return (s64)load_high(step, payload) >> step->spare_bits;
}

void stencil_print(struct out *out, const struct stencil *stencil, const u8 *payload,
		   const void *context)
{
	const struct stencil_step *step = stencil->steps.items;
	size_t left = stencil->steps.count;
	char *at = out_reserve(out, left * STEP_ROOM);

	for (; left; left--, step++) {
		const enum step_value value = step->value;

		memcpy(at, step->text, STEP_TEXT_SIZE);
		at += step->text_size;
		if (likely(value == STEP_UNSIGNED)) {
			at = put_unsigned(at, load_unsigned(step, payload));
		} else if (value == STEP_SIGNED) {
			at = put_signed(at, load_signed(step, payload));
		} else if (value == STEP_HEX) {
			at = put_hex_in(at, load_unsigned(step, payload), step->width, step->fill);
		} else if (value == STEP_UNSIGNED_IN_WIDTH) {
			at = put_unsigned_in(at, load_unsigned(step, payload), step->width,
					     step->fill);
		} else if (value == STEP_HOLE) {
			out_advance(out, at);
			stencil->fill(out, step->hole, context);
			at = out_reserve(out, left * STEP_ROOM);
		}
	}
	out_advance(out, at);
}
