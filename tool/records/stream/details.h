/* The bodies of the records in which the side-band handlers tell what they learnt. */
#pragma once

#include "records/stream/layouts.h"

#define CMDLINE_MAX (128 << 10)

/* A writer repeats the PRIVATE_FILE record of an inode once this many others have had theirs. */
#define FILE_RECORDS_REMEMBERED 65536

/*
 * PRIVATE_FILE: the build id of the file that MMAP2 records name by this device and inode, from
 * now on. It comes before the first of them, and again whenever the inode holds another file.
 * An MMAP2 record with time 0 is taken to have been mapped at this record's time.
 */
struct file_body {
	u32 major, minor;
	u64 inode;
	u8 build_id_size; /* 0 if the file has none, or could not be read */
	u8 reserved[3];
	u8 build_id[BUILD_ID_MAX];
	char path[]; /* as in the MMAP2 record */
};

/*
 * PRIVATE_SUBVOLUME: an MMAP2 record of the record's pid is to come, whose file is on btrfs. Its
 * device and inode number may be those of another file too, so take this minor number for its own.
 */
struct subvolume_body {
	u64 time; /* within microseconds of that record's */
	u64 start, inode;
	u32 minor;
	u32 reserved;
};

/*
 * PRIVATE_CMDLINE: the arguments of the record's pid, each ended by a NUL, CMDLINE_MAX bytes at
 * most. It comes just after the COMM record of the exec; a child keeps its parent's until its own.
 */
