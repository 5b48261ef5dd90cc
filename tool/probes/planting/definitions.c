#include "probes/planting/definitions.h"

#include <bpf/bpf.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <bpftrace-lite/cookie_abi.h>
#include <bpftrace-lite/names_abi.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/thread.h"
#include "kernel/closing.h"
#include "kernel/events/dynamic_events.h"
#include "kernel/events/perf_event.h"
#include "kernel/tracefs.h"

/* Each one adds some 50 us to every fork of the target. */
#define MAX_DEFINITIONS 256
#define MAX_MAPS_OF_PROGRAM 64

#ifdef __aarch64__
#define BREAKPOINT_SIZE 4
#else
#define BREAKPOINT_SIZE 1
#endif

/* A definition in the making. */
struct draft {
	const struct breakpoint_set *set;
	breakpoint_list breakpoints; /* those refused so far are taken out */
	struct definition made;
	int error;
};

static bool is_32_bit(int binary)
{
	u8 ident[EI_NIDENT];

	return pread(binary, ident, sizeof(ident), 0) == sizeof(ident) &&
	       ident[EI_CLASS] == ELFCLASS32;
}

/*
 * The kernel cannot step some instructions. In a new mapping it leaves those out without a word,
 * and in an existing one it fails the whole definition. So map the file, and see which it plants.
 */
static void keep_plantable(struct draft *draft)
{
	const int binary = draft->set->binary;
	const u8 *mapped = MAP_FAILED;
	struct stat status;
	size_t kept = 0;

	if (!draft->made.is_32_bit && !fstat(binary, &status))
		mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, binary, 0);
	if (mapped == MAP_FAILED)
		return;
	vec_for_each(breakpoint, &draft->breakpoints) {
		u8 original[BREAKPOINT_SIZE];

		if (pread(binary, original, sizeof(original), (off_t)breakpoint->offset) ==
			    sizeof(original) &&
		    memcmp(original, mapped + breakpoint->offset, sizeof(original)) != 0)
			draft->breakpoints.items[kept++] = *breakpoint;
		else
			draft->error = EOPNOTSUPP;
	}
	draft->breakpoints.count = kept;
	munmap((void *)mapped, status.st_size);
}

/*
 * Runs on a thread of its own: once that has exited, its event belongs to no address space. Until
 * then enable_on_exec keeps breakpoints out of the mappings that we already have.
 */
static void *open_anchor(void *context)
{
	struct draft *draft = context;
	const struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					      .size = sizeof(attr),
					      .config = draft->made.id,
					      .disabled = 1,
					      .enable_on_exec = 1 };

	draft->made.anchor = perf_open(&attr, 0, -1, 0);
	if (draft->made.anchor < 0)
		draft->error = errno;
	else
		keep_plantable(draft);
	return NULL;
}

static void write_definition(struct draft *draft)
{
	const int file = dynamic_events_file(DYNAMIC_UPROBES);
	size_t kept = 0;

	draft->made = (struct definition){ .name = dynamic_event_name(),
					   .anchor = -1,
					   .link = -1,
					   .is_32_bit = is_32_bit(draft->set->binary) };
	vec_for_each(breakpoint, &draft->breakpoints) {
		if (dprintf(file, "%c:" DYNAMIC_GROUP "/%s /proc/self/fd/%d:%#llx(%#llx)\n",
			    draft->set->uretprobe ? 'r' : 'p', draft->made.name, draft->set->binary,
			    breakpoint->offset, breakpoint->semaphore) < 0)
			draft->error = errno;
		else
			draft->breakpoints.items[kept++] = *breakpoint;
	}
	draft->breakpoints.count = kept;
}

static void anchor_definition(struct draft *draft)
{
	struct error err;
	int failure;

	if (tracefs_event_id(DYNAMIC_GROUP, draft->made.name, &draft->made.id, &err))
		failure = err.code;
	else
		failure = thread_run(open_anchor, draft);
	if (failure)
		draft->error = failure;
	if (draft->made.anchor < 0)
		draft->breakpoints.count = 0;
}

static void remove_definition(struct definition *definition)
{
	guard_close(&definition->link);
	guard_close(&definition->anchor);
	dynamic_event_remove(DYNAMIC_UPROBES, definition->name);
	free(definition->name);
}

/* Returns how many of the draft's breakpoints it took. */
static size_t define(definition_list *definitions, struct draft *draft, u64 cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	struct definition *made = &draft->made;

	while (draft->breakpoints.count) {
		size_t written;

		write_definition(draft);
		written = draft->breakpoints.count;
		if (written)
			anchor_definition(draft);
		if (written && draft->breakpoints.count == written) {
			made->link = bpf_link_create(draft->set->program, made->anchor,
						     BPF_PERF_EVENT, &options);
			if (made->link >= 0) {
				made->breakpoints = written;
				vec_push(definitions, *made);
				return written;
			}
			draft->error = errno;
			draft->breakpoints.count = 0;
		}
		/* A definition that is in use cannot lose a breakpoint, so start again without. */
		remove_definition(made);
	}
	return 0;
}

/* The map of bpftrace-lite/cookies.h if the program uses it, else -1. */
static int open_cookie_map(int program)
{
	u32 ids[MAX_MAPS_OF_PROGRAM];
	struct bpf_prog_info info = { .nr_map_ids = ARRAY_SIZE(ids), .map_ids = (uintptr_t)ids };

	if (bpf_obj_get_info_by_fd(program, &info, &(u32){ sizeof(info) }))
		return -1;
	for (u32 i = 0; i < MIN(info.nr_map_ids, ARRAY_SIZE(ids)); i++) {
		AUTO_CLOSE int map = bpf_map_get_fd_by_id(ids[i]);
		struct bpf_map_info about = {};

		if (map >= 0 && !bpf_obj_get_info_by_fd(map, &about, &(u32){ sizeof(about) }) &&
		    strcmp(about.name, BTL_STRING(BTL_COOKIES_MAP)) == 0)
			return take_fd(&map);
	}
	return -1;
}

static int store_cookies(int map, u64 link_cookie, const breakpoint_list *breakpoints)
{
	vec_for_each(breakpoint, breakpoints)
		if (bpf_map_update_elem(map, &(u64){ link_cookie + breakpoint->offset },
					&breakpoint->cookie, BPF_ANY))
			return -1;
	return 0;
}

static int by_offset(const void *a, const void *b)
{
	const struct breakpoint *left = a, *right = b;

	return COMPARE(left->offset, right->offset);
}

/* Moves to `taken` what one definition can have: each offset once, and perhaps one cookie only. */
static bool take_compatible(breakpoint_list *left, bool any_cookie, breakpoint_list *taken)
{
	const u64 cookie = left->items[0].cookie;
	bool cookies_differ = false;
	size_t kept = 0;

	taken->count = 0;
	vec_for_each(breakpoint, left) {
		if ((taken->count && vec_last(taken)->offset == breakpoint->offset) ||
		    (!any_cookie && breakpoint->cookie != cookie)) {
			left->items[kept++] = *breakpoint;
			continue;
		}
		cookies_differ |= breakpoint->cookie != cookie;
		vec_push(taken, *breakpoint);
	}
	left->count = kept;
	return cookies_differ;
}

size_t definitions_add(definition_list *definitions, const struct breakpoint_set *set)
{
	AUTO_CLOSE int cookie_map = open_cookie_map(set->program);
	struct draft draft = { .set = set };
	size_t refused = set->breakpoints.count;
	breakpoint_list left = {};

	vec_for_each(breakpoint, &set->breakpoints)
		vec_push(&left, *breakpoint);
	vec_sort(&left, by_offset);
	while (left.count && definitions->count < MAX_DEFINITIONS) {
		u64 cookie = left.items[0].cookie;

		if (take_compatible(&left, cookie_map >= 0, &draft.breakpoints)) {
			cookie = BTL_COOKIE_MARK | definitions->count << BTL_COOKIE_SERIAL_SHIFT;
			if (store_cookies(cookie_map, cookie, &draft.breakpoints)) {
				draft.error = errno;
				continue;
			}
		}
		refused -= define(definitions, &draft, cookie);
	}
	if (left.count)
		notice("a run with a target is limited to %d groups of uprobes; -a has no limit",
		       MAX_DEFINITIONS);
	errno = left.count ? E2BIG : draft.error;
	vec_free(&left);
	vec_free(&draft.breakpoints);
	return refused;
}

static void remove_one(size_t index, void *definitions)
{
	remove_definition(&((definition_list *)definitions)->items[index]);
}

void definitions_remove(definition_list *definitions)
{
	close_in_parallel(definitions->count, remove_one, definitions);
	vec_free(definitions);
}
