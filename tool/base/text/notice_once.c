#include "base/text/notice_once.h"

#include <pthread.h>

#include "base/containers/intern.h"
#include "base/error.h"
#include "base/text/lines.h"

void notice_once(const char *format, ...)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct intern said;
	struct out text = {};
	va_list args;
	bool is_new;

	va_start(args, format);
	lines_vprintf(&text, format, args);
	va_end(args);
	pthread_mutex_lock(&lock);
	is_new = !intern_bytes(&said, text.data, text.size)->value++;
	pthread_mutex_unlock(&lock);
	if (is_new)
		notice(AS_LINES, out_text(&text));
	out_free(&text);
}
