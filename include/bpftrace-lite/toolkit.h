/*
 * The header, and what the built-in tools share beyond it: state between probes, system calls,
 * files and sockets. These names are common words, so a script has to ask for them.
 */
#pragma once

#include <bpftrace-lite.h>

/* Whether the header's calls would act here. Test it before filling a map of your own. */
#define is_traced() btl_wanted()

/* A value for each thread, zero at first and freed with the thread. */
#define PER_THREAD(name, ...)                            \
	struct {                                         \
		__uint(type, BPF_MAP_TYPE_TASK_STORAGE); \
		__uint(map_flags, BPF_F_NO_PREALLOC);    \
		__type(key, int);                        \
		typeof(__VA_ARGS__) *value;              \
	} name SEC(".maps")

static __always_inline void *btl_per_thread(void *map)
{
	void *value;

	if (!btl_wanted())
		return NULL;
	value = bpf_task_storage_get(map, bpf_get_current_task_btf(), NULL,
				     BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!value)
		btl_count_failure(BTL_ENOMEM);
	return value;
}

/* Points at the current thread's. NULL outside the target, or after a loss that is counted. */
#define per_thread(name) ((typeof(name.value))btl_per_thread(&name))

/* A hash map that takes memory as it fills. --map-size NAME=ENTRIES resizes it. */
#define TABLE(name, key_type, value_type, entries)    \
	struct {                                      \
		__uint(type, BPF_MAP_TYPE_HASH);      \
		__uint(map_flags, BPF_F_NO_PREALLOC); \
		__uint(max_entries, entries);         \
		__type(key, key_type);                \
		__type(value, value_type);            \
	} name SEC(".maps")

static __always_inline void btl_table_put(void *map, const void *key, const void *value)
{
	const int error = bpf_map_update_elem(map, key, value, BPF_ANY);

	/* A full map has been counted already. */
	if (error && error != -BTL_E2BIG)
		btl_count_failure(-error);
}

/* Adds or replaces an entry. A failure is counted as a loss. */
#define table_put(name, key, value) btl_table_put(&name, key, value)

/* Copies an entry to *to and deletes it. False if there is none. */
#define table_take(name, key, to)                                                       \
	({                                                                              \
		const typeof(*name.value) *btl_found = bpf_map_lookup_elem(&name, key); \
                                                                                        \
		if (btl_found)                                                          \
			*(to) = *btl_found;                                             \
		btl_found && !(int)bpf_map_delete_elem(&name, key);                     \
	})

/* Words of struct pt_regs that keep a system call's number and arguments until it has returned. */
#ifdef __TARGET_ARCH_arm64
#define BTL_SYSCALL_NUMBER_WORD 35
#define BTL_SYSCALL_ARGUMENT_WORD(n) ((n) ?: 34)
#else
#define BTL_SYSCALL_NUMBER_WORD 15
#define BTL_SYSCALL_ARGUMENT_WORD(n) ((n) == 3 ? 7 : BTL_ARGUMENT_WORD(n)) /* r10, not cx */
#endif

static __always_inline __u64 btl_user_register(__u32 word)
{
	const __u64 *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), registers + word);
	return value;
}

/* Of the system call that the current thread is in, at its return too. `n` is 0 to 5. */
#define syscall_number() ((int)btl_user_register(BTL_SYSCALL_NUMBER_WORD))
#define syscall_argument(n) btl_user_register(BTL_SYSCALL_ARGUMENT_WORD(n))

/*
 * For a syscall_t, from the number that raw_syscalls gives. A 32-bit call has another table, so it
 * becomes 32000 and its number, which no name matches.
 */
static __always_inline long native_syscall(long number)
{
	const struct task_struct *task = bpf_get_current_task_btf();
#ifdef __TARGET_ARCH_arm64
	const bool is_32_bit = task->thread_info.flags & 1 << 22; /* TIF_32BIT */
#else
	const bool is_32_bit = task->thread_info.status & 2; /* TS_COMPAT */
#endif

	return is_32_bit ? 32000 + number : number;
}

/*
 * Two programs, which time the system calls that match a pattern. As a call returns they run the
 * statement, which may use `ns` and `result`.
 */
#define TIME_SYSCALLS(name, pattern, stopwatch, ...)                            \
	SEC("entry/syscall:" pattern) int ON_ENTRY(enter_##name)                \
	{                                                                       \
		stopwatch_start(stopwatch);                                     \
		return 0;                                                       \
	}                                                                       \
	SEC("return/syscall:" pattern) int ON_RETURN(leave_##name, long result) \
	{                                                                       \
		__u64 ns;                                                       \
                                                                                \
		if (stopwatch_stop(stopwatch, &ns))                             \
			__VA_ARGS__;                                            \
		return 0;                                                       \
	}                                                                       \
	_Static_assert(1, "takes the semicolon")

/* The current process's file with this descriptor, or NULL. */
static __always_inline struct file *file_of_fd(__u32 fd)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return file;
}

/* Kernel strings: the last part of a file's path, and the type of its file system. */
#define file_name(file) BPF_CORE_READ(file, f_path.dentry, d_name.name)
#define file_system(file) BPF_CORE_READ(file, f_inode, i_sb, s_type, name)

#define AF_INET 2
#define AF_INET6 10

static __always_inline bool is_tcp_socket(struct sock *socket)
{
	const __u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);

	return (family == AF_INET || family == AF_INET6) &&
	       BPF_CORE_READ(socket, sk_protocol) == IPPROTO_TCP;
}

/* The TCP socket that accept() has returned, or NULL. */
static __always_inline struct sock *accepted_tcp_socket(long result)
{
	struct file *file = result < 0 ? NULL : file_of_fd(result);
	struct socket *outer = BPF_CORE_READ(file, private_data);
	struct sock *socket = BPF_CORE_READ(outer, sk);

	return is_tcp_socket(socket) ? socket : NULL;
}

/* Fields of an event, for read_socket_ends() to fill. */
#define SOCKET_ENDS         \
	ipv6_t local;       \
	port_t local_port;  \
	ipv6_t remote;      \
	port_t remote_port; \
	__u16 family

/* `socket` may also be a struct request_sock. A closed socket has only the copy of its port. */
#define read_socket_ends(event, socket)                                                       \
	do {                                                                                  \
		struct sock_common *btl_ends = (void *)(socket);                              \
		struct inet_sock *btl_inet = (void *)btl_ends;                                \
		const __u16 btl_port = BPF_CORE_READ(btl_ends, skc_num);                      \
                                                                                              \
		(event)->family = BPF_CORE_READ(btl_ends, skc_family);                        \
		(event)->local_port =                                                         \
			btl_port ? bpf_htons(btl_port) : BPF_CORE_READ(btl_inet, inet_sport); \
		(event)->remote_port = BPF_CORE_READ(btl_ends, skc_dport);                    \
		if ((event)->family == AF_INET) {                                             \
			bpf_core_read(&(event)->local, 4, &btl_ends->skc_rcv_saddr);          \
			bpf_core_read(&(event)->remote, 4, &btl_ends->skc_daddr);             \
		} else {                                                                      \
			bpf_core_read(&(event)->local, 16, &btl_ends->skc_v6_rcv_saddr);      \
			bpf_core_read(&(event)->remote, 16, &btl_ends->skc_v6_daddr);         \
		}                                                                             \
	} while (0)
