#include "timeline/machine/kernel_space.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "symbols/kernel/excerpt.h"
#include "symbols/kernel/kallsyms.h"

/* The kernel or a module, as a recording of perf's has it. */
struct region {
	struct refcount refs;
	char *dso;
	char *name; /* a module's; for the kernel, that of the symbol at `anchor` */
	u64 anchor; /* where that was when it was recorded */
	struct build_id build_id;
	bool is_placed;
	u64 running_anchor; /* where it is in the running kernel; 0 if that has another build */
};

static void release_region(struct refcount *object)
{
	struct region *region = container_of(object, struct region, refs);

	free(region->dso);
	free(region->name);
	free(region);
}

void kernel_space_map(struct kernel_space *space, const struct mapping *mapping)
{
	const struct mapped_file *mapped = &mapping->identity.mapped;
	const bool is_image = starts_with(mapped->path, KERNEL_DSO);
	const char *path = is_image ? KERNEL_DSO : mapped->path;
	const struct file_build_id *listed = mapped_files_listed(space->files, path);
	struct region *region;

	vec_push(&space->mappings,
		 (struct kernel_mapping){ xstrdup(mapped->path), mapped->start, mapped->end,
					  mapping->offset, mapping->identity.build_id });
	if (!space->files->catalog->lacks_kernel_symbols)
		return;
	region = NEW(struct region);
	*region = (struct region){
		.refs = { .owners = 1, .release = release_region },
		.dso = xstrdup(listed ? listed->path : path),
		.name = is_image ? xstrdup(mapped->path + strlen(KERNEL_DSO)) :
				   module_name(mapped->path),
		.anchor = is_image ? mapping->offset : mapped->start,
		.build_id = mapping->identity.build_id,
	};
	if (listed && !region->build_id.size)
		region->build_id = build_id_from(listed->bytes, listed->size);
	range_map_set(&space->regions,
		      (struct range){ mapped->start, mapped->end, 0, &region->refs, 0 });
	if (is_image) {
		refcount_put(space->image);
		space->image = refcount_get(&region->refs);
	}
	refcount_put(&region->refs);
	space->changes++;
}

static void place_module(const struct kernel_module *module, void *context)
{
	struct region *region = context;

	if (!strcmp(module->name, region->name))
		region->running_anchor = module->address;
}

static bool is_running(const struct kernel_space *space, const struct region *region, bool is_image)
{
	struct build_id running;

	if (!region->build_id.size)
		return space->files->dsos.sources.same_release;
	running = is_image ? build_id_of_kernel() : build_id_of_module(region->name);
	return build_id_equal(&running, &region->build_id);
}

static void place(struct kernel_space *space, struct region *region)
{
	const bool is_image = &region->refs == space->image;

	region->is_placed = true;
	if (!is_running(space, region, is_image)) {
		if (is_image)
			notice("perf made this recording on another kernel, "
			       "so its kernel frames have no names");
	} else if (!region->anchor) {
		if (is_image)
			notice("kernel addresses were hidden from perf when it made this recording "
			       "(kernel.kptr_restrict), so its kernel frames have no names");
	} else if (is_image) {
		region->running_anchor = running_kernel_landmark(space->running, region->name);
	} else {
		kernel_each_module(place_module, region);
	}
}

static bool find_running(struct kernel_space *space, u64 address, struct kernel_symbol *symbol)
{
	const bool found = running_kernel_find(space->running, address, symbol);

	space->changes += symbol->generation != space->generation;
	space->generation = symbol->generation;
	return found;
}

static void describe_foreign(struct kernel_space *space, struct frame *frame)
{
	const struct range *range = range_map_find(&space->regions, frame->address);
	/* The kernel's region ends with its text, but its data and boot code have names too. */
	struct refcount *object = range ? range->object : space->image;
	struct kernel_symbol symbol;
	struct region *region;
	u64 address;

	if (!object)
		return;
	region = container_of(object, struct region, refs);
	if (range)
		frame->dso = region->dso;
	if (!region->is_placed)
		place(space, region);
	address = frame->address - region->anchor + region->running_anchor;
	if (!region->running_anchor || !find_running(space, address, &symbol) ||
	    symbol.in_module == (object == space->image))
		return;
	frame->symbol = symbol.name;
	frame->offset = address - symbol.start;
	frame->dso = region->dso;
}

/* Returns whether the frame may be cached: modules come and go without a record. */
static bool describe_running(struct kernel_space *space, struct frame *frame)
{
	struct kernel_symbol symbol;

	if (!find_running(space, frame->address, &symbol))
		return false;
	frame->symbol = symbol.name;
	frame->offset = frame->address - symbol.start;
	frame->dso = symbol.dso;
	return !symbol.in_module;
}

bool kernel_space_describe(struct kernel_space *space, u64 time, struct frame *frame)
{
	const struct catalog *catalog = space->files->catalog;
	const struct range *range =
		history_find(&space->history, 0, &(struct era){ .ranges = space->generated }, time,
			     frame->address);

	frame->kind = FRAME_KERNEL;
	if (!range)
		range = range_map_find(&space->excerpt, frame->address);
	if (range)
		label_describe(range, frame);
	else if (catalog->live)
		return describe_running(space, frame);
	else if (catalog->lacks_kernel_symbols)
		describe_foreign(space, frame);
	return true;
}

static bool is_trampoline(const char *name)
{
	return starts_with(name, "bpf_trampoline_") || starts_with(name, "bpf_dispatcher_") ||
	       starts_with(name, "bpf__");
}

/* The kernel says that a trampoline is a page long, though other code may follow it at once. */
static void register_symbol(struct kernel_space *space, const struct ksymbol_body *symbol, u64 time)
{
	const struct range *next = range_map_from(&space->generated, symbol->address);
	u64 end = symbol->address + symbol->length;
	const struct range *added;

	if (next && next->start <= symbol->address) {
		range_map_erase(&space->generated, symbol->address, next->end);
		next = range_map_from(&space->generated, symbol->address);
	}
	if (next && is_trampoline(symbol->name))
		end = MIN(end, next->start);
	label_set(&space->generated, symbol->address, end,
		  symbol->type == PERF_RECORD_KSYMBOL_TYPE_BPF ? FRAME_BPF : FRAME_KERNEL,
		  symbol->name, symbol->name);
	added = range_map_find(&space->generated, symbol->address);
	if (added)
		range_map_set(&space->generated,
			      (struct range){ added->start, added->end, added->bias, added->object,
					      time });
}

void kernel_space_ksymbol(struct kernel_space *space, const struct ksymbol_body *symbol, u64 time)
{
	const struct range *range = range_map_find(&space->generated, symbol->address);

	if (!symbol->address || !symbol->length)
		return;
	if (!(symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)) {
		register_symbol(space, symbol, time);
	} else if (range && range->bias == symbol->address) {
		history_keep(&space->history, 0, &(struct era){ space->generated, 0, time });
		range_map_erase(&space->generated, range->start, range->end);
	}
	space->changes++;
}

void kernel_space_excerpt(struct kernel_space *space, const void *body, size_t size)
{
	kernel_excerpt_read(body, size, &space->excerpt);
	space->changes++;
}

struct build_id kernel_space_build_id(const struct kernel_space *space, const char *dso)
{
	const struct file_build_id *listed = mapped_files_listed(space->files, dso);
	AUTO_FREE char *module = module_name(dso);

	if (listed)
		return build_id_from(listed->bytes, listed->size);
	if (space->files->catalog->live)
		return strcmp(dso, KERNEL_DSO) ? build_id_of_module(module) : build_id_of_kernel();
	vec_for_each(mapping, &space->mappings)
		if (starts_with(mapping->path, dso))
			return mapping->build_id;
	return (struct build_id){};
}

void kernel_space_free(struct kernel_space *space)
{
	running_kernel_free(space->running);
	range_map_free(&space->generated);
	history_free(&space->history);
	range_map_free(&space->excerpt);
	range_map_free(&space->regions);
	vec_for_each(mapping, &space->mappings)
		free(mapping->path);
	vec_free(&space->mappings);
	refcount_put(space->image);
}
