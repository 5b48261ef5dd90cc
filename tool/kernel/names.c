#include "kernel/names.h"

#include <bpf/btf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "kernel/btf.h"
#include "kernel/tracefs.h"
#include "symbols/kernel/kallsyms.h"

static site_list text_symbols, traceable, typed, raw_tracepoints, tracepoints;

/* Padding, stubs and the cold halves of functions: nothing calls them. */
static bool is_function(const char *name)
{
	static const char *const prefixes[] = { "__pfx_", "__cfi_", "__ftrace_invalid_address__",
						"bpf_prog_", "$" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return false;
	return *name && !strstr(name, ".cold");
}

static bool add_text_symbol(const struct kallsyms_entry *entry, void *list)
{
	if (strchr("tTwW", entry->type) && is_function(entry->name))
		sites_add(list, entry->name, entry->address);
	return true;
}

const site_list *kernel_text_symbols(void)
{
	if (!text_symbols.count)
		kallsyms_each(add_text_symbol, &text_symbols);
	return &text_symbols;
}

/* Lines of `[ADDRESS] NAME [MODULE]`. */
static void parse_functions(struct out *text, bool has_addresses, site_list *functions)
{
	char *rest = (char *)out_text(text);

	for (char *line; (line = strsep(&rest, "\n"));) {
		const u64 address = has_addresses ? strtoull(strsep(&line, " "), NULL, 16) : 0;
		const char *name = strsep(&line, " ");

		if (name && is_function(name))
			sites_add(functions, name, address);
	}
}

const site_list *kernel_traceable_functions(void)
{
	AUTO(out_free) struct out text = { 0 };
	struct error ignored;

	if (traceable.count)
		return &traceable;
	if (!tracefs_read("available_filter_functions_addrs", &text, &ignored))
		parse_functions(&text, true, &traceable);
	else if (!tracefs_read("available_filter_functions", &text, &ignored))
		parse_functions(&text, false, &traceable);
	return traceable.count ? &traceable : kernel_text_symbols();
}

static void add_types(site_list *list, u16 kind, const char *prefix)
{
	struct error ignored;
	const struct btf *btf = kernel_btf(&ignored);

	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name;

		if (btf_kind(type) != kind)
			continue;
		name = btf__name_by_offset(btf, type->name_off);
		if (starts_with(name, prefix))
			sites_add(list, name + strlen(prefix), id);
	}
}

const site_list *kernel_typed_functions(void)
{
	if (!typed.count)
		add_types(&typed, BTF_KIND_FUNC, "");
	return &typed;
}

static bool has_name(const site_list *list, const char *name)
{
	vec_for_each(site, list)
		if (!strcmp(site->name, name))
			return true;
	return false;
}

/* The events in syscalls/ have no raw tracepoints of their own. */
static void add_raw_tracepoint(const char *system, const char *name, void *list)
{
	if (strcmp(system, "syscalls") != 0 && !has_name(list, name))
		sites_add(list, name, 0);
}

const site_list *kernel_raw_tracepoints(void)
{
	struct error ignored;

	if (!raw_tracepoints.count) {
		add_types(&raw_tracepoints, BTF_KIND_TYPEDEF, "btf_trace_");
		tracefs_each_event(add_raw_tracepoint, &raw_tracepoints, &ignored);
		sites_sort(&raw_tracepoints);
	}
	return &raw_tracepoints;
}

static void add_tracepoint(const char *system, const char *name, void *list)
{
	AUTO_FREE char *path = xasprintf("%s/%s", system, name);

	sites_add(list, path, 0);
}

const site_list *kernel_tracepoints(struct error *err)
{
	if (!tracepoints.count && tracefs_each_event(add_tracepoint, &tracepoints, err))
		return NULL;
	return &tracepoints;
}

void kernel_tracepoints_select(site_list *sites, const char *pattern)
{
	AUTO_FREE char *system = xstrndup(pattern, strcspn(pattern, "/"));
	AUTO(sites_free) site_list all = {};

	tracefs_each_event_in(system, add_tracepoint, &all);
	sites_select(sites, &all, pattern);
}

void kernel_names_forget(void)
{
	sites_free(&text_symbols);
	sites_free(&traceable);
	sites_free(&typed);
	sites_free(&raw_tracepoints);
	sites_free(&tracepoints);
}
