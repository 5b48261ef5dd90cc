#include "views/slow/lines.h"

#include "base/guard.h"
#include "base/text/text.h"
#include "views/names.h"
#include "views/terminal.h"

#define AMOUNT_WIDTH 15
#define HANGING_INDENT (AMOUNT_WIDTH + 5)
#define LEVELS_INDENTED 12
#define MORE " < ..."

const char *state_word(enum thread_state state)
{
	static const char *const words[THREAD_STATES] = { "running", "runnable", "blocked",
							  "unknown" };

	return words[state];
}

void lines_start_plain(struct lines *lines, u32 indent)
{
	lines->start = lines->out->size;
	lines->indent = indent;
	lines->has_wrapped = false;
}

void lines_start(struct lines *lines, const char *amount, u32 level)
{
	lines_start_plain(lines, HANGING_INDENT + MIN(level, LEVELS_INDENTED));
	out_string(lines->out, amount);
	out_align_right(lines->out, lines->start, AMOUNT_WIDTH);
	out_repeat(lines->out, ' ', 1 + MIN(level, LEVELS_INDENTED));
}

/* In bytes, which no character has fewer of than columns. */
static size_t room(const struct lines *lines)
{
	return lines->width - MIN(lines->out->size - lines->start, lines->width);
}

static void wrap(struct lines *lines)
{
	out_char(lines->out, '\n');
	lines->start = lines->out->size;
	out_repeat(lines->out, ' ', lines->indent);
	lines->has_wrapped = true;
}

void lines_fold(struct lines *lines, const struct out *text)
{
	const char *at = text->data;
	size_t left = text->size;

	while (left > room(lines)) {
		const char *space = memrchr(at, ' ', room(lines) + 1);
		const size_t size =
			space ? (size_t)(space - at) : whole_characters(at, room(lines));

		out_bytes(lines->out, at, size);
		wrap(lines);
		at += size + !!space;
		left -= size + !!space;
	}
	out_bytes(lines->out, at, left);
}

static void put_task(struct out *out, const struct account_row *row)
{
	const struct named_task *task = &row->example->cause.task;

	out_string(out, row->has_many_tasks ? "threads named " : "");
	escape_name(out, task->comm[0] ? task->comm : "[unnamed]");
	if (!row->has_many_tasks && task->tid)
		out_printf(out, " %u", task->tid);
}

static void describe_waker(struct lines *lines, const struct account_row *row)
{
	const bool has_fields = row->span && row->span->text.size;
	AUTO(out_free) struct out words = {};

	out_string(&words, "for ");
	put_task(&words, row);
	if (!row->example->cause.in_target)
		out_string(&words, ", outside the target");
	out_string(&words, has_fields ? ", in" : "");
	lines_fold(lines, &words);
	if (!has_fields)
		return;
	if (row->span->text.size < room(lines))
		out_char(lines->out, ' ');
	else
		wrap(lines);
	out_cut(lines->out, row->span->text.data, row->span->text.size, room(lines));
}

static void describe_activity(struct lines *lines, const struct account_row *row)
{
	static const char *const causes[] = {
		[WAIT_TIMER] = " on a timer",	    [WAIT_DISK] = " on the disk",
		[WAIT_NETWORK] = " on the network", [WAIT_THREAD] = "",
		[WAIT_BEHIND] = " behind ",	    [WAIT_THROTTLED] = ", throttled by its cgroup",
	};
	const struct activity *activity = row->example;
	const enum wait_kind kind = activity->cause.kind;
	AUTO(out_free) struct out words = {};

	if (kind == WAIT_HANDOFF) {
		out_string(&words, "between threads");
	} else {
		out_string(&words, state_word(activity->state));
		if (kind)
			out_string(&words, causes[kind]);
		else if (activity->state == THREAD_BLOCKED)
			out_string(&words, ", cause unknown");
	}
	if (kind == WAIT_BEHIND)
		put_task(&words, row);
	if (activity->state == THREAD_RUNNING && !row->place.own.depth)
		out_string(&words, "  [unsampled]");
	lines_fold(lines, &words);
}

void lines_describe(struct lines *lines, const struct account_row *row)
{
	(row->is_waker ? describe_waker : describe_activity)(lines, row);
}

static void put_name(struct out *out, const struct frame *frame)
{
	AUTO(out_free) struct out name = {};

	frame_name(&name, frame);
	escape_text(out, name.data, name.size);
}

/* By the name that it was called by: glibc's __GI___libc_read and read@@GLIBC_2.2.5 are read. */
static void put_callee(struct out *out, struct frame frame)
{
	static const char *const prefixes[] = { "__GI_", "__libc_", "___", "__" };
	/* In C a dot starts a suffix such as .isra.0. In Go it is part of the name. */
	const char *ends = frame.dso && strstr(frame.dso, ".so") ? "@." : "@";

	if (frame.kind != FRAME_USER) {
		put_name(out, &frame);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(frame.symbol, prefixes[i]))
			frame.symbol += strlen(prefixes[i]);
	escape_text(out, frame.symbol, strcspn(frame.symbol, ends));
}

void lines_end(struct lines *lines, struct place place)
{
	const struct frame *frames = place.own.frames;

	for (u32 i = 0; i < place.own.depth; i++) {
		const size_t reserved = i + 1 < place.own.depth ? strlen(MORE) : 0;
		AUTO(out_free) struct out word = {};

		/* Recursion, an interpreter or a stripped file would fill both lines. */
		if (i && frames[i].symbol == frames[i - 1].symbol)
			continue;
		out_string(&word, i ? "< " : "");
		if (i && !frames[i].symbol)
			out_char(&word, '?');
		else
			put_name(&word, &frames[i]);
		if (!i && place.callee && place.callee->symbol) {
			out_string(&word, " (");
			put_callee(&word, *place.callee);
			out_char(&word, ')');
		}
		if (2 + word.size + reserved <= room(lines)) {
			out_string(lines->out, i ? " " : "  ");
		} else if (i && lines->has_wrapped) {
			out_string(lines->out, MORE);
			break;
		} else {
			wrap(lines);
		}
		out_cut(lines->out, word.data, word.size, room(lines) - MIN(reserved, room(lines)));
	}
	out_char(lines->out, '\n');
}
