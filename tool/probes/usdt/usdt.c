/* USDT probes. */
#include "base/alloc.h"
#include "base/containers/intern.h"
#include "base/guard.h"
#include "probes/usdt/specs.h"
#include "probes/usdt/variables.h"
#include "probes/user/breakpoints.h"

#define UNREADABLE_NOTICES_MAX 5
#define FEW_SITES 4

/* An argument of one site that reads as 0. */
struct unreadable {
	char *probe, *operand;
	u32 number;
	const char *obstacle;
};

struct usdt_sites {
	breakpoint_list breakpoints;
	struct usdt_specs specs;
	VEC(struct unreadable) unreadable;
	u32 read; /* the arguments that the program reads, as bits */
	bool is_too_long;
};

static struct bpf_map *specs_map(const struct probe *probe)
{
	return bpf_object__find_map_by_name(probe->script->object, USDT_SPECS_MAP);
}

static void add_site(struct probe *probe, const struct user_functions *functions,
		     const struct usdt_note *note)
{
	AUTO_FREE char *name = xasprintf("%s:%s", note->provider, note->name);
	struct usdt_argument arguments[USDT_ARGUMENTS_MAX];
	struct breakpoint breakpoint = { .offset = note->offset, .semaphore = note->semaphore };
	struct usdt_sites *sites = probe->usdt;
	struct usdt_spec spec = {};

	if (specs_map(probe))
		spec.count = usdt_site_arguments(functions, note, arguments);
	for (u32 i = 0; i < spec.count; i++) {
		struct unreadable item = { .number = i, .obstacle = arguments[i].obstacle };

		spec.arguments[i] = arguments[i].location;
		if (!item.obstacle)
			continue;
		item.probe = xstrdup(name);
		item.operand = xstrndup(arguments[i].operand, arguments[i].operand_length);
		vec_push(&sites->unreadable, item);
	}
	breakpoint.cookie = usdt_specs_place(&sites->specs, &spec, note->offset);
	sites_add(&probe->sites, name, note->offset);
	vec_push(&sites->breakpoints, breakpoint);
}

/* A linker that folds equal functions leaves the notes of both at one place. */
static bool repeats_last_site(const struct probe *probe, const struct usdt_note *note)
{
	return probe->sites.count && vec_last(&probe->sites)->where == note->offset &&
	       usdt_note_matches(note, vec_last(&probe->sites)->name);
}

static int unknown_probe(const usdt_note_list *notes, const char *path, const char *pattern,
			 struct error *err)
{
	AUTO(sites_free) site_list known = {};

	vec_for_each(note, notes) {
		AUTO_FREE char *name = xasprintf("%s:%s", note->provider, note->name);

		sites_add(&known, name, 0);
	}
	sites_sort(&known);
	if (known.count)
		fail(err, "%s has no USDT probe %s", path, pattern);
	else
		fail(err, "%s has no USDT probes", path);
	return sites_suggest(&known, pattern, err);
}

static int find_sites(struct probe *probe, const struct user_functions *functions,
		      const char *pattern, struct error *err)
{
	usdt_note_list notes = {};
	bool is_mapped_twice = false;
	size_t count = 0;
	int result = 0;

	usdt_notes_read(&functions->file, &notes);
	vec_for_each(note, &notes)
		count += usdt_note_matches(note, pattern);
	probe->usdt->specs.adds_ip = count > FEW_SITES && specs_map(probe);
	vec_for_each(note, &notes) {
		if (!usdt_note_matches(note, pattern) || repeats_last_site(probe, note))
			continue;
		add_site(probe, functions, note);
		is_mapped_twice |=
			usdt_semaphore_is_mapped_twice(&functions->file, note->semaphore);
	}
	if (is_mapped_twice)
		notice("%s: probes that wait for a semaphore may stay silent in processes that "
		       "start later; link it with -z separate-loadable-segments",
		       functions->path);
	if (!probe->sites.count)
		result = unknown_probe(&notes, functions->path, pattern, err);
	vec_free(&notes);
	return result;
}

static void patch_reader(struct code *code, void *context)
{
	struct usdt_sites *sites = context;

	sites->is_too_long = !usdt_specs_patch(&sites->specs, code, &sites->read);
}

static int prepare_usdt(struct probe *probe, struct error *err)
{
	AUTO(user_functions_free) struct user_functions functions = {};
	AUTO_FREE char *path = NULL;
	const char *pattern = breakpoints_open_binary(probe, &path, err);
	struct bpf_map *map = specs_map(probe);
	struct usdt_row_layout layout = {};
	u32 first_row = 0;

	if (!pattern || user_functions_read(probe->binary, path, probe->host, &functions, err))
		return -1;
	if (map && !usdt_row_layout_read(bpf_object__btf(probe->script->object), map, &layout)) {
		fail(err, "it was compiled with a usdt.bpf.h whose map we do not know");
		return error_hint(err, "compile it with `bpftrace-lite build`");
	}
	vec_for_each(other, &probe->script->probes->all)
		if (other->usdt)
			first_row = MAX(first_row, other->usdt->specs.end_row);
	probe->usdt = NEW(struct usdt_sites);
	probe->usdt->specs.layout = layout;
	probe->usdt->specs.first_row = first_row;
	probe->usdt->read = UINT32_MAX;
	if (find_sites(probe, &functions, pattern, err))
		return -1;
	if (map && probe->usdt->specs.end_row > bpf_map__max_entries(map))
		bpf_map__set_max_entries(map, probe->usdt->specs.end_row);
	code_patch_on_load(probe->script->object, probe->program, patch_reader, probe->usdt);
	breakpoints_prepare(probe, probe->program);
	return probe_check_site_count(probe, err);
}

static void tell_of_unreadable(const struct probe *probe)
{
	const struct usdt_sites *sites = probe->usdt;
	AUTO(intern_free) struct intern told = {};
	u32 count = 0;

	vec_for_each(item, &sites->unreadable) {
		AUTO_FREE char *which = xasprintf("arg%u of %s", item->number, item->probe);

		if (!(sites->read >> item->number & 1) ||
		    intern_bytes(&told, which, strlen(which))->value++ ||
		    count++ >= UNREADABLE_NOTICES_MAX)
			continue;
		notice("%s: program %s: %s reads as 0 where it is %s: %s", probe->script->name,
		       probe_name(probe), which, item->operand, item->obstacle);
	}
	if (count > UNREADABLE_NOTICES_MAX)
		notice("%s: program %s: so do %u more arguments; `bpftrace-lite list -v` marks "
		       "them",
		       probe->script->name, probe_name(probe), count - UNREADABLE_NOTICES_MAX);
}

static int attach_usdt(struct probe *probe, struct error *err)
{
	const struct usdt_sites *sites = probe->usdt;
	const struct bpf_map *map = specs_map(probe);
	size_t refused;

	if (sites->is_too_long)
		return fail(err, "it is too long to add the code that reads its arguments");
	if (map && usdt_specs_store(&sites->specs, map))
		return fail_errno(err, "cannot fill %s", USDT_SPECS_MAP);
	tell_of_unreadable(probe);
	refused =
		breakpoints_plant(probe, probe->binary, probe->program, &sites->breakpoints, false);
	if (refused == sites->breakpoints.count)
		return fail_errno(err, "cannot attach to the USDT probe %s", probe->target);
	probe_note_refusals(probe, refused);
	return (int)(sites->breakpoints.count - refused);
}

static void release_usdt(struct probe *probe)
{
	struct usdt_sites *sites = probe->usdt;

	if (!sites)
		return;
	code_patch_cancel(probe->program);
	vec_for_each(item, &sites->unreadable) {
		free(item->probe);
		free(item->operand);
	}
	vec_free(&sites->unreadable);
	vec_free(&sites->breakpoints);
	usdt_specs_free(&sites->specs);
	free(sites);
}

const struct probe_family usdt_family = {
	.type = BPF_PROG_TYPE_KPROBE,
	.example = "libstdc++:libstdcxx:throw",
	.prepare = prepare_usdt,
	.attach = attach_usdt,
	.release = release_usdt,
};
