#include "probes/planting/follower.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <bpftrace-lite/names_abi.h>

#include "base/alloc.h"
#include "base/embed.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "base/thread.h"
#include "probes/guard/skipped.h"
#include "records/stream/loss.h"
#include "records/stream/private.h"
#include "script/script.h"
#include "timeline/order/order.h"

#define FOLLOWER_NICENESS (-15) /* it races the task that has just been born */
#define MAX_LIST_SIZE (256 << 20)

EMBED_PROG(follower);

struct follower {
	struct bpf_object *object;
	VEC(struct bpf_link *) links;
	struct bpf_link *iterator;
	struct ring_buffer *ring;
	struct follower_state *state;
	news_list *taken; /* during follower_take() */
	u64 dropped;

	pthread_t thread;
	int stop; /* an eventfd while the thread runs, else -1 */
	atomic_bool halting;
	void (*react)(void *context);
	void *context;

	_Atomic u64 unprobed_ns;
	_Atomic bool uncounted;
};

static int add_news(void *context, void *data, size_t size)
{
	struct follower *follower = context;

	(void)size;
	vec_push(follower->taken, *(const struct task_news *)data);
	return 0;
}

static struct bpf_program *program_named(const struct follower *follower, const char *name)
{
	return bpf_object__find_program_by_name(follower->object, name);
}

static int load(struct follower *follower, const struct follower_options *options,
		struct error *err)
{
	struct bpf_object *object =
		object_open(follower_prog, EMBEDDED_SIZE(follower_prog), "btl_follower");
	void *state;

	follower->object = object;
	if (!object ||
	    bpf_map__reuse_fd(bpf_object__find_map_by_name(object, BTL_STRING(BTL_CONTROL_MAP)),
			      options->control_map))
		return fail_errno(err, "cannot open the programs that confine uprobes");
	bpf_program__set_autoload(program_named(follower, BTL_STRING(FOLLOWER_MOVE_PROGRAM)),
				  options->cgroup_moves);
	bpf_program__set_autoload(program_named(follower, BTL_STRING(FOLLOWER_EXIT_PROGRAM)),
				  options->exits);
	if (object_load(object, "the programs that confine uprobes", err))
		return -1;
	state = mmap(NULL, sizeof(*follower->state), PROT_READ | PROT_WRITE, MAP_SHARED,
		     bpf_object__find_map_fd_by_name(object, BTL_STRING(FOLLOWER_STATE_MAP)), 0);
	if (state == MAP_FAILED)
		return fail_errno(err, "cannot map a BPF array");
	follower->state = state;
	follower->state->only_pid = options->only_pid;
	follower->ring = ring_buffer__new(
		bpf_object__find_map_fd_by_name(object, BTL_STRING(FOLLOWER_NEWS_MAP)), add_news,
		follower, NULL);
	return follower->ring ? 0 : fail_errno(err, "cannot map a BPF ring");
}

struct follower *follower_create(const struct follower_options *options, struct error *err)
{
	struct follower *follower = NEW(struct follower);

	follower->stop = -1;
	if (!load(follower, options, err))
		return follower;
	follower_free(follower);
	return NULL;
}

struct follower_state *follower_state(struct follower *follower)
{
	return follower->state;
}

int follower_listen(struct follower *follower, struct error *err)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, follower->object) {
		struct bpf_link *link;

		if (!bpf_program__autoload(program))
			continue;
		link = bpf_program__attach(program);
		if (!link)
			return fail_errno(err, "cannot attach the programs that confine uprobes");
		vec_push(&follower->links, link);
		if (program == program_named(follower, BTL_STRING(FOLLOWER_LIST_PROGRAM)))
			follower->iterator = link;
	}
	return 0;
}

bool follower_take(struct follower *follower, news_list *news)
{
	const u64 dropped = __atomic_load_n(&follower->state->dropped, __ATOMIC_RELAXED);

	news->count = 0;
	follower->taken = news;
	ring_buffer__consume(follower->ring);
	if (dropped == follower->dropped)
		return true;
	follower->dropped = dropped;
	follower->uncounted = true;
	return false;
}

int follower_list(struct follower *follower, news_list *news)
{
	AUTO_CLOSE int fd =
		follower->iterator ? bpf_iter_create(bpf_link__fd(follower->iterator)) : -1;
	AUTO(out_free) struct out bytes = {};

	news->count = 0;
	if (fd < 0 || read_fd(fd, MAX_LIST_SIZE, &bytes))
		return -1;
	for (size_t i = 0; i < bytes.size / sizeof(*news->items); i++)
		vec_push(news, ((const struct task_news *)bytes.data)[i]);
	return 0;
}

static void *follow(void *context)
{
	struct follower *follower = context;
	struct pollfd waits[] = { { follower->stop, POLLIN, 0 },
				  { ring_buffer__epoll_fd(follower->ring), POLLIN, 0 } };

	setpriority(PRIO_PROCESS, 0, FOLLOWER_NICENESS);
	while (!waits[0].revents) {
		poll(waits, ARRAY_SIZE(waits), -1);
		follower->react(follower->context);
	}
	return NULL;
}

int follower_start(struct follower *follower, void (*react)(void *context), void *context,
		   struct error *err)
{
	react(context);
	follower->unprobed_ns = 0;
	follower->react = react;
	follower->context = context;
	follower->stop = eventfd(0, EFD_CLOEXEC);
	if (follower->stop >= 0)
		errno = thread_start(&follower->thread, follow, follower);
	if (follower->stop >= 0 && !errno)
		return 0;
	guard_close(&follower->stop);
	return fail_errno(err, "cannot start the thread that confines uprobes");
}

void follower_count_gap(struct follower *follower, u64 since)
{
	const u64 now = monotonic_ns();

	follower->unprobed_ns += now > since ? now - since : 1;
}

void follower_count_failure(struct follower *follower, u32 tid)
{
	if (!follower->uncounted && tid)
		notice("cannot put uprobes in task %u: %s", tid, strerror(errno));
	else if (!follower->uncounted)
		notice("cannot put uprobes in a task outside our pid namespace");
	follower->uncounted = true;
}

bool follower_is_halting(const struct follower *follower)
{
	return follower->halting;
}

void follower_halt(struct follower *follower)
{
	if (follower->stop < 0)
		return;
	follower->halting = true;
	eventfd_write(follower->stop, 1);
	pthread_join(follower->thread, NULL);
	guard_close(&follower->stop);
}

void follower_report(struct follower *follower, const char *remedy, struct order *order, u64 time)
{
	struct loss loss = loss_of(LOSS_UNPROBED, LOST_NANOSECONDS, 0, "uprobes");

	skipped_report_task_hooks(follower->object, "confine uprobes", time, order);
	snprintf(loss.remedy, sizeof(loss.remedy), "%s", remedy);
	loss.count = follower->unprobed_ns;
	order_add_loss(order, origin_at(time), &loss);
	loss = loss_of(LOSS_UNPROBED, LOST_HITS, follower->uncounted ? LOSS_UNKNOWN : 0, "uprobes");
	order_add_loss(order, origin_at(time), &loss);
}

void follower_free(struct follower *follower)
{
	if (!follower)
		return;
	follower_halt(follower);
	vec_for_each(link, &follower->links)
		bpf_link__destroy(*link);
	vec_free(&follower->links);
	ring_buffer__free(follower->ring);
	if (follower->state)
		munmap(follower->state, sizeof(*follower->state));
	bpf_object__close(follower->object);
	free(follower);
}
