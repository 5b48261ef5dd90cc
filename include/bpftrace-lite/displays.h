/*
 * Types that say how a field or a key is shown. The tool knows them by the names of the typedefs.
 * Scripts reach them through macros, which cannot clash with a typedef of the kernel's.
 */
#pragma once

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

#define hex_t btl_hex_t
#define duration_t btl_duration_t /* nanoseconds */
#define bytes_t btl_bytes_t
#define errno_t btl_errno_t	/* a call's result: a negative one is shown by name */
#define symbol_t btl_symbol_t	/* an address in the kernel or in the current process */
#define ipv4_t btl_address_v4_t /* these three are in network order */
#define ipv6_t btl_address_v6_t
#define port_t btl_port_t
#define subject_t btl_subject_t /* in a span: the thread that it is about */
