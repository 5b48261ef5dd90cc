#include "script/explain/libbpf_log.h"

#include <bpf/libbpf.h>

#include "base/containers/out.h"
#include "base/error.h"
#include "base/guard.h"
#include "base/text/lines.h"
#include "base/text/text.h"

#define PREFIX "libbpf: "

static bool printing;
static __thread struct out warnings;

static int keep(enum libbpf_print_level level, const char *format, va_list values)
{
	const int saved = errno;
	AUTO(out_free) struct out message = {};
	const char *text;

	if (level == LIBBPF_DEBUG)
		return 0;
	out_vprintf(&message, format, values);
	while (message.size && message.data[message.size - 1] == '\n')
		message.size--;
	text = out_text(&message);
	if (printing)
		notice(AS_LINES, text);
	if (warnings.size)
		out_char(&warnings, '\n');
	out_string(&warnings, text + (starts_with(text, PREFIX) ? strlen(PREFIX) : 0));
	errno = saved;
	return 0;
}

void libbpf_log_start(bool verbose)
{
	if (verbose)
		printing = true;
	libbpf_set_print(keep);
}

bool libbpf_log_is_verbose(void)
{
	return printing;
}

void libbpf_log_clear(void)
{
	out_free(&warnings);
}

const char *libbpf_log_text(void)
{
	return warnings.size ? out_text(&warnings) : "";
}
