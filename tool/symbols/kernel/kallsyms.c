#include "symbols/kernel/kallsyms.h"

#include <fcntl.h>
#include <string.h>

#include "base/files/file.h"
#include "base/guard.h"

/* The kernel gives a page at a time, and a line has at most a name of 512 bytes and a module's. */
#define BUFFER_SIZE (16 << 10)

/* Moves *text past the digits. With strtoull(), reading kallsyms takes a tenth longer. */
static u64 take_hex(char **text)
{
	u64 value = 0;
	char *at = *text;

	for (; *at > ' '; at++)
		value = value << 4 | ((*at & 0xf) + 9 * (*at >> 6));
	*text = at;
	return value;
}

/* ffffffffc0400000 t ext4_bread<TAB>[ext4] */
static bool parse_symbol(char *line, char *end, struct kallsyms_entry *entry)
{
	char *tab;

	*end = '\0';
	entry->address = take_hex(&line);
	if (line[0] != ' ' || !line[1] || line[2] != ' ')
		return false;
	entry->type = line[1];
	entry->name = line + 3;
	tab = end[-1] == ']' ? strchr(line, '\t') : NULL;
	entry->module = tab ? tab + 1 : NULL;
	if (tab)
		*tab = '\0';
	return true;
}

int kallsyms_each_in(int fd, kallsyms_visitor *visit, void *context)
{
	struct kallsyms_entry entry;
	char buffer[BUFFER_SIZE];
	size_t size = 0;

	for (;;) {
		const ssize_t got =
			TEMP_FAILURE_RETRY(read(fd, buffer + size, sizeof(buffer) - size));
		char *line = buffer;

		if (got <= 0)
			return (int)got;
		size += got;
		for (char *end; (end = memchr(line, '\n', buffer + size - line)); line = end + 1)
			if (parse_symbol(line, end, &entry) && !visit(&entry, context))
				return 0;
		size -= line - buffer;
		memmove(buffer, line, size);
	}
}

int kallsyms_each(kallsyms_visitor *visit, void *context)
{
	AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -1 : kallsyms_each_in(fd, visit, context);
}

void kernel_each_module(void (*visit)(const struct kernel_module *module, void *context),
			void *context)
{
	AUTO_FREE char *text = read_setting("/proc/modules");

	/* ext4 983040 1 - Live 0xffffffffc0400000 (E) */
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		struct kernel_module module = { .name = strsep(&line, " ") };
		const char *address = line ? strstr(line, " 0x") : NULL;

		if (!address)
			continue;
		module.size = strtoull(line, NULL, 10);
		module.address = strtoull(address, NULL, 16);
		visit(&module, context);
	}
}
