#include "capture/stacks/copier.h"

#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "base/embed.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "capture/stacks/kernel_fields.h"
#include "kernel/btf.h"
#include "kernel/features.h"
#include "script/script.h"

/* A sample's chain has this many entries left for kernel frames, when its user part is trusted. */
#define KERNEL_FRAMES_ROOM 47
#define CHAIN_MAX 120 /* what a counted stack holds, whatever the kernel allows */

EMBED_PROG(stacks);

bool copier_is_possible(void)
{
	return kernel_has(FEATURE_CPU_WIDE_EVENTS) && kernel_has(FEATURE_BASELINE) &&
	       kernel_has(FEATURE_KERNEL_MEMORY) && !access(KERNEL_BTF_PATH, R_OK);
}

static struct bpf_program *choose(const struct copier *copier, const char *name, bool is_wanted)
{
	struct bpf_program *program = bpf_object__find_program_by_name(copier->object, name);

	bpf_program__set_autoload(program, is_wanted);
	return is_wanted ? program : NULL;
}

static struct bpf_map *map_named(const struct copier *copier, const char *name)
{
	return bpf_object__find_map_by_name(copier->object, name);
}

static int keep_to_target(const struct copier *copier, int control_map)
{
	const u32 is_on = 1;

	if (bpf_map__reuse_fd(map_named(copier, BTL_STRING(BTL_CONTROL_MAP)), control_map))
		return -1;
	return bpf_map__set_initial_value(map_named(copier, ".rodata.target"), &is_on,
					  sizeof(is_on));
}

int copier_open(struct copier *copier, const struct copier_options *options, struct error *err)
{
	const u64 max_stack = read_number("/proc/sys/kernel/perf_event_max_stack", 0);
	void *advice;

	copier->object = object_open(stacks_prog, EMBEDDED_SIZE(stacks_prog), BTL_PREFIX "stacks");
	if (!copier->object ||
	    (options->control_map >= 0 && keep_to_target(copier, options->control_map)))
		return fail_errno(err, "cannot open the programs that copy stacks");
	copier->at_sample = choose(copier, "btl_at_sample", options->for_samples);
	copier->at_switch = choose(copier, "btl_at_switch", options->for_switches);
	copier->outputs = map_named(copier, BTL_STRING(BTL_COPIES_MAP));
	bpf_map__set_max_entries(copier->outputs, BTL_COPY_ROWS * options->cpu_slots);
	if (object_load(copier->object, "the programs that copy stacks", err))
		return -1;
	advice = mmap(NULL, sizeof(*copier->advice), PROT_READ | PROT_WRITE, MAP_SHARED,
		      bpf_map__fd(map_named(copier, BTL_STRING(BTL_COPY_ADVICE_MAP))), 0);
	if (advice == MAP_FAILED)
		return fail_errno(err, "cannot map a BPF array");
	copier->advice = advice;
	copier->advice->cpu_slots = options->cpu_slots;
	copier->advice->chain_max = MIN(max_stack - MIN(max_stack, KERNEL_FRAMES_ROOM), CHAIN_MAX);
	return kernel_fields_locate(copier->advice->offsets, err);
}

void copier_close(struct copier *copier)
{
	if (copier->advice)
		munmap(copier->advice, sizeof(*copier->advice));
	bpf_object__close(copier->object);
	*copier = (struct copier){};
}
