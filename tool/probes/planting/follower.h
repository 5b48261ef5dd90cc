/*
 * The thread that keeps breakpoints in step with the target's tasks. It hears of them through
 * progs/follower.bpf.c, and keeps account of the time that they ran unprobed.
 */
#pragma once

#include "../../../progs/follower.h"
#include "base/containers/vec.h"
#include "base/error.h"

struct follower;
struct order;

typedef VEC(struct task_news) news_list;

struct follower_options {
	int control_map; /* says who the target is */
	u32 only_pid;	 /* if not 0, the rest of the target is left alone */
	bool cgroup_moves, exits;
};

/* Nothing is heard until follower_listen(). */
struct follower *follower_create(const struct follower_options *options, struct error *err);

/* Shared with the BPF side. */
struct follower_state *follower_state(struct follower *follower);

int follower_listen(struct follower *follower, struct error *err);

/* Replaces `news` with what has come since. Returns false if some of it was dropped. */
bool follower_take(struct follower *follower, news_list *news);

/* Replaces `news` with every live task that needs attention. Sets errno. */
int follower_list(struct follower *follower, news_list *news);

/* From now on the thread calls react() whenever there is news. Gaps so far are forgotten. */
int follower_start(struct follower *follower, void (*react)(void *context), void *context,
		   struct error *err);

/* A task may have run unprobed from `since` until now. */
void follower_count_gap(struct follower *follower, u64 since);

/* A task could not be probed at all, for the reason in errno. */
void follower_count_failure(struct follower *follower, u32 tid);

/* Lets the thread react once more, and ends it. */
void follower_halt(struct follower *follower);

/* For a react() that a fork storm could keep busy for ever. */
bool follower_is_halting(const struct follower *follower);

/* Adds the gaps so far to the stream, as a loss. */
void follower_report(struct follower *follower, const char *remedy, struct order *order, u64 time);

void follower_free(struct follower *follower);
