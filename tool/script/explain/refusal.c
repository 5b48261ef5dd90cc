#include "script/explain/refusal.h"

#include <bpf/btf.h>
#include <ctype.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/containers/vec.h"
#include "base/guard.h"
#include "base/text/lines.h"
#include "base/text/suggest.h"
#include "base/text/text.h"
#include "kernel/btf.h"
#include "kernel/privileges.h"
#include "script/explain/libbpf_log.h"
#include "script/explain/line_table.h"
#include "script/explain/verdicts.h"
#include "script/patch/code.h"

#define LOAD_FAILED "': BPF program load failed"
#define TAIL_BYTES (256 << 10)
#define MAX_MESSAGE_LINES 3
#define MAX_LINE 200
#define MAX_USE_DISTANCE 1000

/* The end of the verifier's log. It lists the path that led to the refusal, then the reason. */
struct verifier_log {
	char *program, *text;
	string_list lines;
	bool is_cut;
	const struct bpf_program *refused; /* or NULL */
	size_t reason;			   /* the first line after the last instruction */
};

struct missing_field {
	char type[128], name[128];
};

/* "12: (85) call ..." */
static bool is_instruction(const char *line)
{
	return isdigit((u8)*line) && starts_with(line + strspn(line, "0123456789"), ": (");
}

/* Of a line that starts with one, as the compiler counts. */
static u32 instruction_number(const struct verifier_log *log, const char *line)
{
	return code_original_index(log->refused, strtoul(line, NULL, 10));
}

/* Register states, source lines and statistics. */
static bool is_noise(const char *line)
{
	static const char *const starts[] = {
		"; ",
		"processed ",
		"verification time",
		"stack depth",
		"from ",
		"cur state",
		"old state",
		"mark_precise",
		"last_idx",
		"regs=",
		"parent ",
		"frame",
		"caller:",
		"callee:",
		"func#",
		"returning from",
		"to caller",
		"<invalid CO-RE",
		" ",
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (starts_with(line, starts[i]))
			return true;
	return !*line || isdigit((u8)*line);
}

static bool read_log(struct verifier_log *log, const char *libbpf_log, const char *text)
{
	const char *name_end = strstr(libbpf_log, LOAD_FAILED), *name = name_end;
	const size_t size = strlen(text);

	if (!name_end || !size)
		return false;
	while (name > libbpf_log && name[-1] != '\'')
		name--;
	log->program = xstrndup(name, name_end - name);
	log->text = xstrdup(size > TAIL_BYTES ? strchrnul(text + size - TAIL_BYTES, '\n') : text);
	/* Before Linux 6.4, a log that does not fit loses its end. */
	log->is_cut = size > TAIL_BYTES && !strstr(log->text, "\nprocessed ");
	for (char *rest = log->text; rest;) {
		vec_push(&log->lines, strsep(&rest, "\n"));
		/* libbpf rewrites the line of an instruction that it could not relocate. */
		if (is_instruction(*vec_last(&log->lines)) ||
		    strstr(*vec_last(&log->lines), ": <invalid "))
			log->reason = log->lines.count;
	}
	return true;
}

static void free_log(struct verifier_log *log)
{
	free(log->program);
	free(log->text);
	vec_free(&log->lines);
}

static void add_reason(const struct verifier_log *log, struct out *out)
{
	size_t first = log->lines.count;

	if (log->is_cut) {
		out_string(out, LOG_OVERFLOW);
		return;
	}
	for (int left = MAX_MESSAGE_LINES; left && first > log->reason;)
		left -= !is_noise(log->lines.items[--first]);
	for (size_t i = first; i < log->lines.count; i++)
		if (!is_noise(log->lines.items[i]))
			out_printf(out, "%s%.*s", out->size ? "; " : "", MAX_LINE,
				   log->lines.items[i]);
}

/* "; TEXT", and on newer kernels "; TEXT @ FILE:LINE". */
static bool find_quoted(const struct line_table *table, const char *quote, struct script_line *line)
{
	AUTO_FREE char *text = xstrdup(quote + strlen("; "));
	char *place = strrchr(text, '@');
	const char *number = place ? strrchr(place, ':') : NULL;

	if (line_table_find(table, text, 0, line))
		return true;
	if (!number || place == text)
		return false;
	place[-1] = '\0';
	return line_table_find(table, text, strtoul(number + 1, NULL, 10), line);
}

/*
 * Walks the verifier's path backwards to the last line of the script's own code. Instruction
 * numbers work only in the main program; in a subprogram we match the source lines that the log
 * quotes.
 */
static bool find_culprit(const struct verifier_log *log, struct line_table *table,
			 struct script_line *line)
{
	for (size_t i = log->reason; i--;) {
		const char *text = log->lines.items[i];

		if (is_instruction(text) || i + 1 == log->reason) {
			if (line_table_at(table, log->program, instruction_number(log, text), line))
				return true;
		} else if (starts_with(text, "; ") && find_quoted(table, text, line)) {
			return true;
		}
	}
	return line_table_at(table, log->program, 0, line);
}

/* From "... struct task_struct___old.state (0:0 @ offset 0)". */
static bool read_missing_field(const char *reason, struct missing_field *missing)
{
	const char *subject = strstr(reason, "] struct ");

	if (!subject ||
	    sscanf(subject, "] struct %127[^. ].%127[^.[ ]", missing->type, missing->name) != 2)
		return false;
	*(strstr(missing->type, "___") ?: strchr(missing->type, '\0')) = '\0';
	return true;
}

/* Clang loads a field's offset ahead of its use, in an instruction that has no line of its own. */
static void find_use(const struct verifier_log *log, struct line_table *table, const char *field,
		     struct script_line *line)
{
	u32 instruction =
		log->reason ? instruction_number(log, log->lines.items[log->reason - 1]) : 0;
	struct script_line later;

	for (u32 end = instruction + MAX_USE_DISTANCE;
	     instruction < end && line_table_at(table, log->program, instruction, &later);
	     instruction++) {
		if (strstr(later.text, field)) {
			*line = later;
			return;
		}
	}
}

static void suggest_field(const struct missing_field *missing, struct error *err)
{
	struct suggestions near = { .typed = missing->name };
	struct error ignored;
	const struct btf *btf = kernel_btf(&ignored);
	const int id = btf ? btf__find_by_name_kind(btf, missing->type, BTF_KIND_STRUCT) : -1;
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (u32 i = 0; type && i < btf_vlen(type); i++)
		if (suggest_match(&near, btf__name_by_offset(btf, btf_members(type)[i].name_off)))
			return; /* the field exists, so a nested one is missing */
	suggest_hint(&near, err);
}

static int explain_verifier(const struct verifier_log *log, struct line_table *table,
			    const char *name, int code, struct error *err)
{
	AUTO(out_free) struct out reason = {}, text = {};
	const struct verdict *verdict;
	struct missing_field missing;
	struct script_line line;
	bool lacks_field;

	add_reason(log, &reason);
	/* Verification passed and a later step failed, such as allocating the descriptor. */
	if (!reason.size)
		return fail(err, "cannot load the program %s of %s: %s", log->program, name,
			    strerror(code));
	lacks_field = read_missing_field(out_text(&reason), &missing);
	verdict = verdict_for(out_text(&reason));
	lines_printf(&text, "the kernel refuses the program %s of %s:\n", log->program, name);
	if (!table || !find_culprit(log, table, &line))
		line = (struct script_line){ .text = "" };
	else if (lacks_field)
		find_use(log, table, missing.name, &line);
	if (line.number)
		lines_printf(&text, "%s:%u: ", line.file, line.number);
	out_string(&text, verdict ? verdict->meaning : out_text(&reason));
	if (*line.text)
		out_printf(&text, "\n    %.*s", (int)MIN(strcspn(line.text, "\r"), MAX_LINE),
			   line.text);
	fail(err, AS_LINES, out_text(&text));

	if (!may_trace())
		explain_denial(err);
	else if (verdict)
		error_hint(err, AS_LINES, verdict->cure);
	if (lacks_field)
		suggest_field(&missing, err);
	if (verdict)
		error_hint(err, "the verifier says: %s", out_text(&reason));
	return error_hint(err, "-v shows the verifier's whole log");
}

/* libbpf's first failure message is the cause. The later ones come from its callers. */
static int explain_other(const char *name, const char *libbpf_log, int code, struct error *err)
{
	const char *cause = libbpf_log;

	if (code == EPERM || code == EACCES) {
		errno = code;
		fail_errno(err, "cannot load %s", name);
		return explain_denial(err);
	}
	if (strstr(libbpf_log, "kernel BTF") && !kernel_btf(err))
		return error_prefix(err, "cannot load %s", name);
	while (strchr(cause, '\n') && !memmem(cause, strcspn(cause, "\n"), "ailed", 5) &&
	       !memmem(cause, strcspn(cause, "\n"), "not ", 4))
		cause = strchr(cause, '\n') + 1;
	fail(err, "cannot load %s: %.*s", name,
	     (int)MIN(strcspn(*cause ? cause : strerror(code), "\n"), 2 * MAX_LINE),
	     *cause ? cause : strerror(code));
	err->code = code;
	if (starts_with(cause, "map '"))
		error_hint(err,
			   "check the map's type and sizes; --map-size NAME=ENTRIES resizes it");
	else if (starts_with(cause, "extern "))
		error_hint(err, "this kernel lacks it: declare it __weak, and test it before use");
	return error_hint(err, "-v shows all that libbpf says");
}

int refusal_explain(const struct bpf_object *object, const char *name, const struct out *image,
		    const char *verifier_text, struct error *err)
{
	const int code = errno;
	AUTO(free_log) struct verifier_log log = {};
	AUTO_FREE char *libbpf_log = NULL;
	struct line_table *table;

	if (!read_log(&log, libbpf_log_text(), verifier_text)) {
		libbpf_log = xstrdup(libbpf_log_text());
		return explain_other(name, libbpf_log, code, err);
	}
	log.refused = bpf_object__find_program_by_name(object, log.program);
	table = image ? line_table_open(object, image) : NULL;
	explain_verifier(&log, table, name, code, err);
	line_table_close(table);
	return -1;
}
