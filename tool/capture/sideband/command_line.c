#include "capture/sideband/command_line.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "records/stream/build.h"
#include "records/stream/details.h"

enum command_line_result command_line_add(struct record_origin origin, const char *comm,
					  struct out *records)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/cmdline", origin.tid);
	AUTO(out_free) struct out words = {};
	AUTO_FREE char *status = NULL;
	const char *name, *name_end;

	if (read_file(AT_FDCWD, path, CMDLINE_MAX, &words) && errno != EFBIG)
		return COMMAND_LINE_GONE;
	/* Read after the arguments: if the name still matches, no exec came in between. */
	status = read_setting("/proc/%u/stat", origin.tid);
	name = status ? strchr(status, '(') : NULL;
	name_end = name ? strrchr(name++, ')') : NULL;
	if (!name_end || (comm && (strlen(comm) != (size_t)(name_end - name) ||
				   strncmp(name, comm, strlen(comm)) != 0)))
		return COMMAND_LINE_GONE;
	if (!words.size)
		return strncmp(name_end, ") Z", 3) == 0 ? COMMAND_LINE_GONE : COMMAND_LINE_NOT_YET;
	words.size = MIN(words.size, CMDLINE_MAX - 1);
	if (words.data[words.size - 1])
		out_char(&words, '\0');
	build_private(records, PRIVATE_CMDLINE, origin, words.data, words.size);
	return COMMAND_LINE_ADDED;
}
