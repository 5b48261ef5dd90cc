#include "script/compile/script_file.h"

#include <elf.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "script/compile/headers.h"
#include "script/tools/tools.h"

#define MAX_SCRIPT_MIB 64
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool has_magic(const struct out *text, const char *bytes)
{
	return text->size >= strlen(bytes) && !memcmp(text->data, bytes, strlen(bytes));
}

static int check_object(const struct script_file *source, struct error *err)
{
	if (source->text.size < sizeof(Elf64_Ehdr))
		return fail(err, "%s is an ELF file that is cut short", source->name);
	if (load_u16(source->text.data + offsetof(Elf64_Ehdr, e_machine)) == EM_BPF)
		return 0;
	fail(err, "%s is an ELF file, but not a BPF object", source->name);
	return error_hint(err, "to trace a command, put it after `--`; to compile a script ahead, "
			       "use `bpftrace-lite build`");
}

static int check_text(const struct script_file *source, struct error *err)
{
	const struct out *text = &source->text;

	if (!text->size)
		return fail(err, "%s is empty", source->name);
	if (has_magic(text, "\xff\xfe") || has_magic(text, "\xfe\xff") ||
	    (text->size > 4 && !text->data[1] && !text->data[3] && text->data[0] &&
	     text->data[2])) {
		fail(err, "%s is saved as UTF-16, which clang cannot read", source->name);
		return error_hint(err, "save it as UTF-8, or convert it: iconv -f UTF-16 -t UTF-8");
	}
	if (has_magic(text, "PERFILE2")) {
		fail(err, "%s is a recording, not a script", source->name);
		return error_hint(err, "print it with `bpftrace-lite script -i FILE`");
	}
	if (memchr(text->data, '\0', text->size))
		return fail(err, "%s is neither C source nor a BPF object", source->name);
	return 0;
}

/* A #! line becomes a comment of the same length, so that all positions stay. */
static void hide_shebang(struct script_file *source)
{
	const size_t at = has_magic(&source->text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

	source->has_shebang =
		source->text.size >= at + 2 && !memcmp(source->text.data + at, "#!", 2);
	if (source->has_shebang)
		memset(source->text.data + at, '/', 2);
}

/* Clang would take a name that starts with - or @ for an option. */
static void locate(struct script_file *source, const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);

	source->path = xasprintf("%s%s", strchr("-@", path[0]) ? "./" : "", path);
	source->folder = xstrdup(dirname(copy));
}

const char *script_file_name(const char *path)
{
	return strcmp(path, "-") ? path : "<stdin>";
}

static void mention_namesake(const char *name, const char *extension)
{
	AUTO_FREE char *path = xasprintf("./%s%s", name, extension);
	struct stat status;

	if (!stat(path, &status) && S_ISREG(status.st_mode))
		notice("%s is the built-in tool; for the file in this folder, write %s", name,
		       path);
}

static int read_tool(struct script_file *source, const char *name, struct error *err)
{
	const struct tool *tool = tool_find(name, err);

	if (!tool)
		return -1;
	mention_namesake(name, "");
	mention_namesake(name, ".c");
	*source = (struct script_file){ .name = name, .folder = xstrdup(HEADER_ROOT) };
	out_string(&source->text, tool->source);
	return 0;
}

static int read_script(struct script_file *source, const char *path, struct error *err)
{
	const bool is_stdin = !strcmp(path, "-");
	AUTO_CLOSE int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
				       open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;

	source->name = script_file_name(path);
	if (fd < 0 || fstat(fd, &status)) {
		fail_errno(err, "cannot open %s", source->name);
		return err->code == ENOENT ? tool_suggest_for_file(path, err) : -1;
	}
	if (S_ISDIR(status.st_mode)) {
		fail(err, "%s is a folder, not a script", source->name);
		return error_hint(err, "name a .c or .o file; -I adds a folder of headers");
	}
	if (read_fd(fd, MAX_SCRIPT_MIB << 20, &source->text))
		return errno == EFBIG ?
			       fail(err, "%s is larger than the %d MiB that a script may be",
				    source->name, MAX_SCRIPT_MIB) :
			       fail_errno(err, "cannot read %s", source->name);
	source->owner = status.st_uid;
	if (!is_stdin && S_ISREG(status.st_mode) && strncmp(path, "/dev/fd/", 8) != 0 &&
	    strcmp(path, "/dev/stdin") != 0)
		locate(source, path);
	else
		source->folder = xstrdup(".");
	hide_shebang(source);
	source->is_object = has_magic(&source->text, ELFMAG);
	return source->is_object ? check_object(source, err) : check_text(source, err);
}

int script_file_read(struct script_file *source, const char *path, struct error *err)
{
	return is_tool_name(path) ? read_tool(source, path, err) : read_script(source, path, err);
}

void script_file_free(struct script_file *source)
{
	free(source->path);
	free(source->folder);
	out_free(&source->text);
}
