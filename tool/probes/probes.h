/* The life of a script's probes: prepared, attached and closed. Other folders start here. */
#pragma once

#include "probes/choice.h"
#include "probes/kinds/own_call.h"
#include "probes/requests.h"

struct order;

/* Before loading: reads the section names, chooses programs, and sets script->probes. */
int probes_prepare(struct script *script, const struct probe_options *options,
		   const struct script_host *host, struct error *err);

/* After loading, and before the schemas go into the catalog: readies probe(). */
int probes_name_sites(struct script *script, struct error *err);

/* Where the chosen programs attach. */
bool probes_reach_kernel_functions(const struct script *script);
bool probes_reach_user_space(const struct script *script);

/* Whether a CPU runs no perf_event program while it is in one of these. Uprobes allow that. */
bool probes_exclude_other_programs(const struct script *script);

const sampler_list *probes_samplers(const struct script *script);
const counter_list *probes_counters(const struct script *script);

/* Attaches every loaded program but the samplers, and returns how many probes that made. */
int probes_attach(struct script *script, const struct script_host *host, struct error *err);

/* The program whose statistics include this one's runs: itself, or a gate that tail-calls it. */
const struct bpf_program *probes_entry_point(const struct script *script,
					     const struct bpf_program *program);

/*
 * While still attached: adds the hits that the kernel has skipped since the start, as losses. With
 * `checks_calls` it also looks for calls that were left without a return, which is slow.
 */
void probes_report_misses(struct script *script, struct order *order, u64 time, bool checks_calls);

/* After a run. Fails if a probe has ended it early, since it was slowing the target. */
int probes_check_end(const struct script *script, struct error *err);

/* Detaches the probes of all these scripts in parallel, since each may wait for the kernel. */
void probes_close(struct script *const *scripts, size_t count);
