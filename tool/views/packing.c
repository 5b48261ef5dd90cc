#include "views/packing.h"

#include <zlib.h>

#include "base/alloc.h"

/* Higher levels take several times as long, on the traced machine, to save a tenth. */
#define LEVEL 2
#define GZIP_WINDOW_FLAG 16
#define DEFAULT_MEMORY_LEVEL 8
#define STEP (1 << 20)

/* With this, zlib cannot fail. */
static void *allocate(void *context, unsigned int count, unsigned int size)
{
	(void)context;
	return xreallocarray(NULL, count, size);
}

void out_deflated(struct out *out, const struct out *plain, enum wrapping wrapping)
{
	z_stream stream = { .next_in = (u8 *)plain->data, .zalloc = allocate };
	int status;

	deflateInit2(&stream, LEVEL, Z_DEFLATED,
		     MAX_WBITS + (wrapping == WRAP_GZIP ? GZIP_WINDOW_FLAG : 0),
		     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	do {
		const size_t left = plain->size - stream.total_in;

		stream.avail_in = MIN(left, STEP);
		stream.next_out = (u8 *)out_reserve(out, STEP);
		stream.avail_out = STEP;
		status = deflate(&stream, left <= STEP ? Z_FINISH : Z_NO_FLUSH);
		out->size += STEP - stream.avail_out;
	} while (status == Z_OK);
	deflateEnd(&stream);
}
