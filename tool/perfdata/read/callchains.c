#include "perfdata/read/callchains.h"

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "perfdata/layout.h"

/* Past this, the samples that wait go on without their user part. */
#define WAITING_SIZE_MAX (64U << 20)

#define BRANCH_WORDS 3 /* from, to and flags */

/* A sample's bytes, and where in them its chain is. */
struct chained {
	const struct perf_event_header *header;
	const u64 *chain;
	u32 depth;
};

struct waiting_sample {
	struct waiting_sample *earlier; /* of the same thread */
	u64 number;
	struct chained sample;
	u64 bytes[];
};

typedef VEC(struct waiting_sample *) waiting_list;

/* Makes it ready, with the first `kept` words of its chain, and then chains->chain. */
static void add_ready(struct callchains *chains, struct chained sample, u32 kept)
{
	const u8 *start = (const u8 *)sample.header, *end = start + sample.header->size;
	const u8 *rest = (const u8 *)(sample.chain + sample.depth);
	const size_t room =
		(RECORD_SIZE_MAX - MIN(sample.header->size, RECORD_SIZE_MAX)) / sizeof(u64);
	const u64 added = MIN(chains->chain.count, room + sample.depth - kept),
		  depth = kept + added;
	struct out *ready = &chains->ready;
	const size_t at = ready->size;

	out_bytes(ready, start, (const u8 *)(sample.chain - 1) - start);
	out_object(ready, depth);
	out_bytes(ready, sample.chain, kept * sizeof(u64));
	out_bytes(ready, chains->chain.items, added * sizeof(u64));
	out_bytes(ready, rest, end - rest);
	((struct perf_event_header *)(ready->data + at))->size = ready->size - at;
	out_repeat(ready, 0, -ready->size % sizeof(u64));
}

/* A marker before each address says that it is exact: that of a call, and no return address. */
static void add_exact(struct callchains *chains, u64 address)
{
	vec_push(&chains->chain, PERF_CONTEXT_USER);
	vec_push(&chains->chain, address);
}

static void take_branches(struct callchains *chains, const struct record *sample)
{
	const u8 *after = sample->body ? (const u8 *)sample->body + sample->body_size :
					 (const u8 *)(sample->callchain + sample->callchain_depth);
	struct cursor cursor = { after, (const u8 *)sample->header + sample->header->size, false };
	const u64 count = cursor_u64(&cursor);
	const u8 *branches;
	u32 kept = 0;

	if (sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		cursor_u64(&cursor);
	branches = cursor_take_array(&cursor, count, BRANCH_WORDS * sizeof(u64));
	while (kept < sample->callchain_depth && sample->callchain[kept] != PERF_CONTEXT_USER)
		kept++;
	chains->chain.count = 0;
	if (kept == sample->callchain_depth || !branches || !count) {
		kept = MIN(kept + 2, sample->callchain_depth);
	} else {
		/* As in perf, the innermost frame is where the last call went. */
		add_exact(chains, load_u64(branches + sizeof(u64)));
		for (u64 i = 0; i < count; i++)
			add_exact(chains, load_u64(branches + i * BRANCH_WORDS * sizeof(u64)));
	}
	add_ready(chains,
		  (struct chained){ sample->header, sample->callchain, sample->callchain_depth },
		  kept);
}

static int by_arrival(const void *left, const void *right)
{
	return COMPARE((*(struct waiting_sample *const *)left)->number,
		       (*(struct waiting_sample *const *)right)->number);
}

static void list_thread(waiting_list *list, struct waiting_sample *latest)
{
	for (; latest; latest = latest->earlier)
		vec_push(list, latest);
}

/* Those that wait for this cookie get chains->chain as their user part. */
static void release(struct callchains *chains, waiting_list *list, u64 cookie)
{
	vec_sort(list, by_arrival);
	vec_for_each(waiting, list) {
		const struct chained sample = (*waiting)->sample;
		const size_t count = chains->chain.count;

		if (sample.chain[sample.depth - 1] != cookie)
			chains->chain.count = 0;
		add_ready(chains, sample, sample.depth - 2);
		chains->chain.count = count;
		chains->waiting_size -= sizeof(**waiting) + sample.header->size;
		free(*waiting);
	}
	vec_free(list);
}

static void take_user_part(struct callchains *chains, const struct record *record)
{
	struct cursor body = cursor_over(record->body, record->body_size);
	const u64 cookie = cursor_u64(&body), depth = cursor_u64(&body);
	const u64 *addresses = cursor_take_array(&body, depth, sizeof(u64));
	waiting_list list = {};

	chains->chain.count = 0;
	vec_push(&chains->chain, PERF_CONTEXT_USER);
	for (u64 i = 0; addresses && i < depth; i++)
		vec_push(&chains->chain, addresses[i]);
	list_thread(&list, table_remove(&chains->waiting, record->tid));
	release(chains, &list, cookie);
}

static void wait_for_user_part(struct callchains *chains, const struct record *sample)
{
	const size_t size = sizeof(struct waiting_sample) + sample->header->size;
	struct waiting_sample *waiting = xmalloc(size);

	memcpy(waiting->bytes, sample->header, sample->header->size);
	waiting->sample = (struct chained){
		.header = (const void *)waiting->bytes,
		.chain = waiting->bytes + (sample->callchain - (const u64 *)sample->header),
		.depth = sample->callchain_depth,
	};
	waiting->number = chains->arrived++;
	waiting->earlier = table_put(&chains->waiting, sample->tid, waiting);
	chains->waiting_size += size;
	if (chains->waiting_size > WAITING_SIZE_MAX)
		callchains_release(chains);
}

void callchains_take(struct callchains *chains, const struct record *record)
{
	if (record->header->type == RECORD_CALLCHAIN_DEFERRED)
		take_user_part(chains, record);
	else if (chain_is_deferred(record))
		wait_for_user_part(chains, record);
	else
		take_branches(chains, record);
}

bool callchains_release(struct callchains *chains)
{
	const bool any = chains->waiting.count;
	waiting_list list = {};

	table_for_each(slot, &chains->waiting)
		list_thread(&list, slot->value);
	table_free(&chains->waiting, NULL);
	chains->chain.count = 0;
	release(chains, &list, 0);
	return any;
}

const struct perf_event_header *callchains_next(struct callchains *chains)
{
	const struct perf_event_header *header;

	if (chains->handed_on == chains->ready.size) {
		chains->handed_on = chains->ready.size = 0;
		return NULL;
	}
	header = (const void *)(chains->ready.data + chains->handed_on);
	chains->handed_on += ROUND_UP(header->size, sizeof(u64));
	return header;
}

void callchains_free(struct callchains *chains)
{
	callchains_release(chains);
	out_free(&chains->ready);
	vec_free(&chains->chain);
}
