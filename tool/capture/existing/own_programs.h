/*
 * The KSYMBOL and BPF_EVENT records of the scripts' programs, caught in a ring of their own while
 * we load them. Unlike bpf_prog_info, live records have true addresses whatever kptr_restrict says.
 */
#pragma once

#include "capture/rings/ring.h"
#include "script/script.h"
#include "timeline/order/order.h"

struct own_programs {
	struct out records; /* of every load on this thread, feature probes too */
	u32_list ids;	    /* sorted */
	bool are_built_in;  /* their KSYMBOL records are shown only with all the others */
};

/* Prepares the script's probes and loads it, and keeps the records of that load. */
int own_programs_load(struct own_programs *own, struct script *script,
		      const struct script_options *options, const struct script_host *host,
		      struct error *err);

/* Adds the records of the scripts' programs, and with `details` their info and BTF. */
void own_programs_add(const struct own_programs *own, const script_list *scripts, bool details,
		      const struct event *event, struct order *order);

void own_programs_free(struct own_programs *own);
