/*
 * Types that say how a field or key is shown. The tool recognises the typedefs' names. Scripts use
 * them through macros, which cannot clash with a kernel typedef of the same name.
 */
#pragma once

#include "names_abi.h"

typedef __u64 btl_hex_t;
typedef __u64 btl_duration_t;
typedef __u64 btl_bytes_t;
typedef __s64 btl_errno_t;
typedef __u64 btl_symbol_t;
typedef __u32 btl_address_v4_t;
typedef struct {
	__u8 bytes[16];
} btl_address_v6_t;
typedef __u16 btl_port_t;
typedef __u32 btl_subject_t;
typedef __u64 btl_handoff_t;
typedef __s32 btl_syscall_t;
typedef __s32 btl_signal_t;
typedef __u32 btl_probe_t;

#define hex_t BTL_HEX_TYPE
#define duration_t BTL_DURATION_TYPE /* nanoseconds */
#define bytes_t BTL_BYTES_TYPE
#define errno_t BTL_ERRNO_TYPE	 /* a call's result: a negative one is shown by name */
#define symbol_t BTL_SYMBOL_TYPE /* an address in the kernel or in the current process */
#define ipv4_t BTL_IPV4_TYPE	 /* these three are in network order */
#define ipv6_t BTL_IPV6_TYPE
#define port_t BTL_PORT_TYPE
#define subject_t BTL_SUBJECT_TYPE /* in a span: the thread that it is about */
#define handoff_t BTL_HANDOFF_TYPE /* the id of a request that passes from thread to thread */
#define syscall_t BTL_SYSCALL_TYPE /* these three are shown by name */
#define signal_t BTL_SIGNAL_TYPE
#define probe_t BTL_PROBE_TYPE
