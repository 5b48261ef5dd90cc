#include "script/script.h"

#include <bpf/libbpf.h>

#include "../../progs/scheduler_abi.h"
#include "base/alloc.h"
#include "base/files/file_limit.h"
#include "base/guard.h"
#include "base/text/lines.h"
#include "kernel/btf.h"
#include "script/aggregates/declared.h"
#include "script/aggregates/map_sizes.h"
#include "script/aggregates/plain.h"
#include "script/aggregates/scratch.h"
#include "script/btf/relocations.h"
#include "script/compile/origins.h"
#include "script/compile/script_file.h"
#include "script/explain/dialects.h"
#include "script/explain/libbpf_log.h"
#include "script/explain/refusal.h"
#include "script/object/field_options.h"
#include "script/object/outputs.h"
#include "script/object/settings.h"
#include "script/object/soundness.h"
#include "script/patch/code.h"
#include "script/old_kernels.h"
#include "script/plain/entries.h"
#include "script/plain/named_types.h"
#include "script/plain/printk.h"

#define FILES_TO_TRY_FEATURES 16

/* The verifier's log. Its pages are touched only if a program is refused. */
#define LOG_BYTES (32 << 20)
#define VERBOSE_LOG_BYTES (512 << 20)

/* libbpf names the maps of global variables after the start of this. */
static char *object_name(const char *path)
{
	const char *name = basename(path);
	const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz"
					   "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

	return length ? xstrndup(name, length) : xstrdup("script");
}

static int refuse_object(const struct script *script, struct error *err)
{
	const char *log;

	/* Newer libbpf reserves a descriptor for each map as it opens the object. */
	if (errno == EMFILE || errno == ENFILE)
		return fail_errno(err, "cannot open %s", script->name);
	log = libbpf_log_text();
	if (strstr(log, "legacy map"))
		return dialect_refuse_old_maps(script->name, "section(\"maps\")", err);
	fail(err, "libbpf cannot open %s: %.600s", script->name, *log ? log : "it is damaged");
	if (strstr(log, "BTF is required"))
		error_hint(err, "compile it with -g, or with `bpftrace-lite build`");
	return -1;
}

static int compile_one_liner(const struct origins *origins, const struct compile_options *options,
			     struct out *image, struct error *err)
{
	int result;

	do {
		image->size = 0;
		result = compile_text(origins->name, origins->source.data, options, image, err) ?:
				 origins->revise(origins->writer, image, err);
	} while (result > 0);
	return result;
}

static int compile(struct script *script, const struct script_source *source,
		   const struct script_options *options, struct error *err)
{
	AUTO_FREE char *named_types = named_types_definition(&options->outputs);
	struct compile_options all = options->compile;
	int result;

	all.origins = script->origins = source->origins;
	script->from_source = source->origins;
	all.defines = (string_list){};
	vec_for_each(define, &options->compile.defines)
		vec_push(&all.defines, *define);
	if (named_types)
		vec_push(&all.defines, named_types);
	if (options->whole_stacks)
		vec_push(&all.defines, "BTL_WHOLE_STACKS");
	if (source->origins)
		result = compile_one_liner(source->origins, &all, &script->image, err);
	else if (source->text)
		result = compile_text(source->path, source->text, &all, &script->image, err);
	else
		result = compile_script(source->path, &all, &script->image, &script->from_source,
					err);
	vec_free(&all.defines);
	return result;
}

/* A run leaves nothing behind, and starts from nothing that another has left. */
static void unpin_maps(const struct bpf_object *object)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object)
		bpf_map__set_pin_path(map, NULL);
}

static struct bpf_object *open_image(const void *image, size_t size, const char *name,
				     const char *types_path)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = name,
		    .btf_custom_path = types_path);

	libbpf_log_clear();
	return bpf_object__open_mem(image, size, &options);
}

struct bpf_object *object_open(const void *image, size_t size, const char *name)
{
	return open_image(image, size, name, relocations_of(image, size).types_path);
}

static int open_script(struct script *script, const struct script_source *source,
		       const struct script_options *options, struct error *err)
{
	AUTO_FREE char *name = object_name(source->path);
	struct relocations relocations;

	script->name = xstrdup(script_file_name(source->path));
	script->is_built_in = source->built_in;
	if (source->built_in)
		out_bytes(&script->image, source->built_in, source->built_in_size);
	else if (compile(script, source, options, err))
		return -1;
	if (!source->built_in && !source->text && !script->from_source &&
	    object_check_soundness(&script->image, script->name, err))
		return -1;

	relocations = relocations_of(script->image.data, script->image.size);
	script->relocates_only_header = relocations.are_headers;
	/* Relocate against --btf only if the running kernel has no BTF of its own. */
	if (access(KERNEL_BTF_PATH, R_OK))
		relocations.types_path = options->compile.btf_path;
	script->object =
		open_image(script->image.data, script->image.size, name, relocations.types_path);
	if (!script->object)
		return refuse_object(script, err);
	unpin_maps(script->object);
	globals_index(script->object, &script->globals);
	script->uses_header =
		global_find(&script->globals, BTL_STRING(BTL_USES_HEADER_CONSTANT), NULL);
	script->can_copy_stacks =
		global_find(&script->globals, BTL_STRING(BTL_COPIES_STACKS_CONSTANT), NULL);
	if (outputs_find(script, &options->outputs, err) || declared_aggregates_find(script, err))
		return -1;
	return plain_aggregates_find(script, &options->results, err);
}

int scripts_open(script_list *scripts, const struct script_source *sources, size_t count,
		 const struct script_options *options, struct error *err)
{
	libbpf_log_start(options->verbose);
	code_hooks_install();
	for (size_t i = 0; i < count; i++) {
		vec_push(scripts, NEW(struct script));
		if (open_script(*vec_last(scripts), &sources[i], options, err))
			return origins_blame(sources[i].origins, err);
	}
	if (named_types_check(scripts, &options->outputs, err) ||
	    field_options_apply(scripts, &options->outputs, err) ||
	    map_sizes_check(scripts, &options->map_sizes, err) ||
	    plain_aggregates_check(scripts, &options->results, err))
		return -1;
	return settings_apply(scripts, &options->settings, err);
}

static int share_map(const struct script *script, const char *name, int fd, struct error *err)
{
	struct bpf_map *map = bpf_object__find_map_by_name(script->object, name);

	if (map && fd >= 0 && bpf_map__reuse_fd(map, fd))
		return fail_errno(err, "cannot share the map %s with %s", name, script->name);
	return 0;
}

static int share_copier(struct script *script, const struct bpf_object *copier, struct error *err)
{
	static const char *const maps[] = { BTL_STRING(BTL_COPIES_MAP),
					    BTL_STRING(BTL_COPY_ADVICE_MAP),
					    BTL_STRING(BTL_COPY_ROOMS_MAP) };
	const u32 copies = !!copier;

	if (!script->can_copy_stacks)
		return 0;
	global_set(&script->globals, BTL_STRING(BTL_COPIES_STACKS_CONSTANT), &copies,
		   sizeof(copies));
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		/* The verifier then never reaches the code that uses it. */
		if (!copier)
			bpf_map__set_autocreate(
				bpf_object__find_map_by_name(script->object, maps[i]), false);
		else if (share_map(script, maps[i],
				   bpf_object__find_map_fd_by_name(copier, maps[i]), err))
			return -1;
	}
	return 0;
}

static int load(struct bpf_object *object, const char *name, const struct out *image,
		bool has_our_code, struct error *err)
{
	const size_t size = libbpf_log_is_verbose() ? VERBOSE_LOG_BYTES : LOG_BYTES;
	AUTO_FREE char *log = xzalloc_sparse(size);
	struct bpf_program *program;

	/* libbpf would take a feature that it had no descriptor to try for a missing one. */
	if (file_limit_is_near(FILES_TO_TRY_FEATURES))
		return fail_errno(err, "cannot load %s", name);
	/* By default libbpf doubles the log and retries, verifying a runaway loop each time. */
	bpf_object__for_each_program(program, object)
		bpf_program__set_log_buf(program, log, size);
	libbpf_log_start(false);
	libbpf_log_clear();
	if (old_kernel_check(object, name, err))
		return -1;
	if (!bpf_object__load(object))
		return 0;
	if (libbpf_log_is_verbose() && *log)
		notice("the verifier's log:\n" AS_LINES, log);
	refusal_explain(object, name, image, log, err);
	return libbpf_log_is_verbose() ? -1 : old_kernel_explain(name, has_our_code, err);
}

int object_load(struct bpf_object *object, const char *name, struct error *err)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		const char *section = bpf_program__section_name(program);

		if (bpf_program__autoload(program) && starts_with(section, "iter/") &&
		    code_aim_iterator(program, basename(section)))
			return fail_errno(err, "cannot load %s", name);
	}
	return load(object, name, NULL, true, err);
}

int script_load(struct script *script, const struct script_options *options,
		const struct script_host *host, struct error *err)
{
	map_sizes_apply(script, &options->map_sizes, host->cpu_slots);
	if (script->relocates_only_header)
		code_trust_relocations(script->object);
	if (share_map(script, BTL_STRING(BTL_CONTROL_MAP), host->control_map, err) ||
	    share_map(script, BTL_STRING(BTL_FAILURES_MAP), host->failures_map, err) ||
	    share_map(script, BTL_STRING(SCHEDULER_OUTPUT_MAP), host->scheduler_map, err) ||
	    share_copier(script, host->copier, err) || outputs_prepare(script, host, err) ||
	    load(script->object, script->name, &script->image, script->uses_header, err))
		return origins_blame(script->origins, err);
	if (entries_store(script, err))
		return -1;
	printk_note_trace_pipe(script);
	scratch_drop(script, &options->results);
	if (!script->counts_everyone || !script->aggregates.count)
		return 0;
	vec_for_each(aggregate, &script->aggregates)
		aggregate->head.flags |= AGGREGATE_WHOLE_MACHINE;
	notice("%s has probes that may fire in one task on behalf of another, so its maps count "
	       "the whole machine",
	       script->name);
	return 0;
}

void scripts_close(script_list *scripts)
{
	vec_for_each(item, scripts) {
		struct script *script = *item;

		vec_for_each(aggregate, &script->aggregates)
			aggregate_free(aggregate);
		vec_free(&script->aggregates);
		vec_free(&script->globals);
		entries_free(script);
		outputs_free(script);
		bpf_object__close(script->object);
		out_free(&script->image);
		free(script->name);
		free(script);
	}
	vec_free(scripts);
}
