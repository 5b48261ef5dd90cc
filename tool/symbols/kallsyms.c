#include "symbols/kallsyms.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/guard.h"

static bool parse_symbol(char *line, struct kallsyms_entry *entry)
{
	char *rest;

	entry->address = strtoull(line, &rest, 16);
	if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return false;
	entry->type = rest[1];
	rest += 3;
	rest[strcspn(rest, "\n")] = '\0';
	entry->name = strsep(&rest, "\t");
	entry->module = rest;
	return true;
}

int kallsyms_each(bool (*visit)(const struct kallsyms_entry *entry, void *context), void *context)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	struct kallsyms_entry entry;
	char buffer[4096], line[1024];

	if (!file)
		return -1;
	/* Left alone, stdio would ask for a quarter of what the kernel gives at a time. */
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	while (fgets_unlocked(line, sizeof(line), file))
		if (parse_symbol(line, &entry) && !visit(&entry, context))
			break;
	fclose(file);
	return 0;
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
