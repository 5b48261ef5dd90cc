/*
 * How probe() learns which probe has fired. It loads two 64-bit constants whose high halves are
 * these marks, and the tool fills them in as each program is loaded (probes/sites/numbers.c).
 */
#pragma once

#define BTL_PROBE_MARK 0x371c517e	/* the low half becomes a way, flags and perhaps a number */
#define BTL_PROBE_TABLE_MARK 0x371c517f /* it becomes a hash map, from a __u64 to a number */

#define BTL_PROBE_WAY_SHIFT 28
#define BTL_PROBE_AT_RETURN 0x8000000 /* of a user function */
#define BTL_PROBE_NUMBER_MASK 0x7ffffff

enum btl_probe_way {
	BTL_PROBE_FIXED,
	BTL_PROBE_BY_COOKIE,
	/* The rest look in the table. */
	BTL_PROBE_BY_SYSCALL, /* unless there is a cookie */
	BTL_PROBE_BY_FUNCTION,
	BTL_PROBE_BY_UPROBE, /* these two by its offset in the file */
	BTL_PROBE_BY_UPROBE_LINK,
};

/* A return instruction may serve many functions, so the gate leaves the number under this key. */
#define BTL_PROBE_RETURNING(thread) (1ULL << 63 | (__u32)(thread))
