#include "views/names.h"

#include "records/stream/record.h"

const char *comm_or_tid(const char *comm, u32 tid, char spare[static COMM_SIZE])
{
	char *at = spare + COMM_SIZE;

	if (comm)
		return comm;
	if (tid == NO_TASK)
		return ":-1";
	*--at = '\0';
	do
		*--at = (char)('0' + tid % 10);
	while (tid /= 10);
	*--at = ':';
	return at;
}

void frame_name(struct out *out, const struct frame *frame)
{
	const char *slash, *file;

	if (frame->symbol) {
		out_string(out, frame->symbol);
		return;
	}
	slash = frame->dso ? strrchr(frame->dso, '/') : NULL;
	file = slash ? slash + 1 : frame->dso ? frame->dso : "unknown";
	if (*file != '[')
		out_char(out, '[');
	out_string(out, file);
	if (*file != '[')
		out_char(out, ']');
}
