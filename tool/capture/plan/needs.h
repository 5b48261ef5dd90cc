/* What a stream must hold beside its samples, so that its reader can make sense of them. */
#pragma once

#include "capture/options.h"
#include "capture/target/target.h"
#include "records/stream/catalog.h"
#include "script/script.h"

/* "New" things appear during the run, and "old" ones were there before it. */
struct needs {
	bool script_addresses; /* the IP of each script event */

	bool task_names;
	bool all_tasks; /* records may come from tasks outside the target */
	bool command_lines;

	bool new_mappings, old_mappings;
	bool data_mappings;		   /* beside those of code */
	bool new_build_ids, old_build_ids; /* of the mapped files, which are then held */
	bool kernel_symbols; /* the kernel's mappings, and its names for a recording */

	bool new_programs, old_programs; /* the KSYMBOL records of other people's BPF programs */
	bool old_trampolines;
	bool program_details; /* their info and BTF */
	bool programs_shown;  /* so the user must hear if some cannot be seen */
};

/* Whether the samples of scripts must have the address of the probe. */
bool needs_script_addresses(const struct capture_options *options);

/* `catalog` has the run's events and schemas, but no side-band event yet. */
struct needs needs_of(const struct capture_options *options, const struct target *target,
		      const script_list *scripts, const struct catalog *catalog);
