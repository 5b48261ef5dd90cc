/* A probe on the calls of workloads/messenger.c. */
#pragma once

struct message {
	__u64 common, number, fd;
	const char *text;
	__u64 index;
};

#define ON_MESSAGE(name)                                              \
	static __always_inline void name##_body(struct message *ctx); \
	SEC("tracepoint/syscalls/sys_enter_lseek")                    \
	int name(struct message *ctx)                                 \
	{                                                             \
		if ((int)ctx->fd == -1)                               \
			name##_body(ctx);                             \
		return 0;                                             \
	}                                                             \
	static __always_inline void name##_body(struct message *ctx)
