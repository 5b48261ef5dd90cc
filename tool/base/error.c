#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text/lines.h"

static void (*notice_printer)(const char *text);

__attribute__((format(printf, 3, 0))) static void append(char *text, size_t size,
							 const char *format, va_list args)
{
	const int saved = errno;
	const size_t used = strlen(text);
	struct out more = {};

	lines_vprintf(&more, format, args);
	snprintf(text + used, size - used, "%s", out_text(&more));
	out_free(&more);
	errno = saved;
}

__attribute__((format(printf, 2, 0))) static void set(struct error *err, const char *format,
						      va_list args)
{
	/* The arguments may quote the error that this one replaces. */
	char message[sizeof(err->message)];

	message[0] = '\0';
	append(message, sizeof(message), format, args);
	memcpy(err->message, message, strlen(message) + 1);
	err->hint[0] = '\0';
	err->code = 0;
	err->usage = false;
}

static void extend(char *text, size_t size, const char *separator, const char *more)
{
	const size_t used = strlen(text);

	if (snprintf(text + used, size - used, "%s%s", separator, more) < 0)
		text[used] = '\0';
}

int fail(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set(err, format, args);
	va_end(args);
	return -1;
}

int fail_errno(struct error *err, const char *format, ...)
{
	const int code = errno;
	va_list args;

	va_start(args, format);
	set(err, format, args);
	va_end(args);
	extend(err->message, sizeof(err->message), ": ", strerror(code));
	err->code = code;
	return -1;
}

int fail_usage(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set(err, format, args);
	va_end(args);
	err->usage = true;
	return -1;
}

int error_hint(struct error *err, const char *format, ...)
{
	va_list args;

	if (err->hint[0])
		extend(err->hint, sizeof(err->hint), "\n", "");
	va_start(args, format);
	append(err->hint, sizeof(err->hint), format, args);
	va_end(args);
	return -1;
}

int error_prefix(struct error *err, const char *format, ...)
{
	char message[sizeof(err->message)] = "";
	va_list args;

	va_start(args, format);
	append(message, sizeof(message), format, args);
	va_end(args);
	extend(message, sizeof(message), ": ", err->message);
	memcpy(err->message, message, sizeof(message));
	return -1;
}

void notice(const char *format, ...)
{
	const int saved = errno;
	struct out text = {};
	va_list args;

	if (!notice_printer)
		return;
	va_start(args, format);
	lines_vprintf(&text, format, args);
	va_end(args);
	notice_printer(out_text(&text));
	out_free(&text);
	errno = saved;
}

void notice_set_printer(void (*print)(const char *text))
{
	notice_printer = print;
}
