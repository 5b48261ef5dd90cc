/* The tool's side of probe(): see include/bpftrace-lite/probe_number_abi.h. */
#pragma once

#include "bpftrace-lite/probe_number_abi.h"
#include "probes/probe.h"

struct site_numbers {
	enum btl_probe_way way;
	bool differ; /* from site to site */
	int table;   /* or -1 */
	int error;   /* why there is no table, if the way needs one */
};

/* Before loading. As the program loads, if it calls probe(), sets probe->numbers. */
void site_numbers_request(struct probe *probe);

/* After loading. */
int site_numbers_fill(const struct probe *probe, struct error *err);

/* Adds a key to the table, if there is one. Sets errno. */
int site_numbers_add(const struct probe *probe, u64 key, const struct probe_site *site);

/* Makes a copy of the program's loaded code give this site's number. */
void site_numbers_fix(struct bpf_insn *code, size_t count, const struct probe_site *site);

void site_numbers_free(struct probe *probe);
