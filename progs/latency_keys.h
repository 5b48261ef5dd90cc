/* The histogram of latency.h, and its key: the function of a pattern, and what --per adds. */
#pragma once

#ifdef EACH_FUNCTION
#define IF_EACH(...) __VA_ARGS__
#define current_function() probe()
#else
#define IF_EACH(...)
#define current_function() 0
#endif

struct task_struct___latency {
	struct task_struct___latency *group_leader;
	char comm[16];
} __attribute__((preserve_access_index));

/* Threads may have names of their own. */
static __always_inline comm_t process_comm(void)
{
	const struct task_struct___latency *task = (void *)bpf_get_current_task();
	comm_t name = {};

	BPF_CORE_READ_STR_INTO(&name, task, group_leader, comm);
	return name;
}

#if defined(PER_PROCESS)
struct latency_key {
	IF_EACH(probe_t function;)
	__u32 pid;
	comm_t comm;
};

HIST(latency_ns, struct latency_key);
#define add_latency(ns, function) hist(latency_ns, ns, IF_EACH(function, ) pid(), process_comm())
#elif defined(PER_COMM) && defined(EACH_FUNCTION)
struct latency_key {
	probe_t function;
	comm_t comm;
};

HIST(latency_ns, struct latency_key);
#define add_latency(ns, function) hist(latency_ns, ns, function, comm())
#elif defined(PER_COMM)
HIST(latency_ns, comm_t);
#define add_latency(ns, function) hist(latency_ns, ns, comm())
#elif defined(EACH_FUNCTION)
HIST(latency_ns, probe_t);
#define add_latency(ns, function) hist(latency_ns, ns, function)
#else
HIST(latency_ns);
#define add_latency(ns, function) hist(latency_ns, ns)
#endif
