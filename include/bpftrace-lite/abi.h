/*
 * The layouts that a compiled script and the tool share. Old objects must keep running, so add
 * members only at the end or in reserved space. Raise the version when an older tool could not run
 * a newer object. Define __u32 and the like before including this.
 */
#pragma once

#include "names_abi.h"

#define BTL_ABI_VERSION 3

#define BTL_MAX_CPUS 8192
#define BTL_MAX_PIDS (4 * 1024 * 1024) /* the kernel's PID_MAX_LIMIT */

/* Bits of btl_control.filter. */
#define BTL_STOPPED 0x1 /* before the start and after the end: the header's calls do nothing */
#define BTL_BY_PID 0x2
#define BTL_BY_CGROUP 0x4
#define BTL_BY_CPU 0x8

/* The one value of the map btl_control, which all scripts of a run share and the tool maps. */
struct btl_control {
	__u32 filter;
	__u32 self_pid;	    /* the tool's, which is not traced; ids are the initial namespace's */
	__u32 own_call_tid; /* the tool's thread, while a begin, end or periodic program runs */
	__u32 exec_pid;	    /* the process that joins the target at its exec */
	__u64 cgroup_id;
	__u32 cgroup_level;
	__u32 pid_namespace_level; /* of the tool's namespace; 0 for the initial one */
	__u32 pid_namespace;	   /* its inode number */
	__u32 exit_requested;	   /* a script has ended the run, and has set BTL_STOPPED */
	__u32 generation;	   /* the interval that aggregates are updating */
	__u32 include_self;
	__u64 dump_calls;
	__u64 dump_time; /* of the first dump() since the tool cleared this */
	__u32 reserved[16];
	__u64 cpus[BTL_MAX_CPUS / 64];
	__u64 pids[BTL_MAX_PIDS / 64];
};

/* The per-CPU array btl_failures counts failed output calls by errno; the last slot is the rest. */
#define BTL_FAILURE_SLOTS 128
#define BTL_FULL_MAP_SLOT 0 /* counts updates that found one of the script's own maps full */

/*
 * Above this, a record's 16-bit size could overflow once a call chain and a user stack are added.
 */
#define BTL_MAX_PAYLOAD 32760

/* A larger payload is built in the map btl_scratch, which the tool sizes. */
#define BTL_STACK_PAYLOAD 192

/* The first bytes of a string that could not be read. A string that was read never starts so. */
#define BTL_UNREADABLE "\0\xff?\xfe"
