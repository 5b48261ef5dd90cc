#include "views/profile/spots.h"

#include "symbols/dso.h"
#include "timeline/names/user_names.h"
#include "views/names.h"

u32 spots_add_text(struct spots *spots, const char *text)
{
	if (!*text)
		return 0;
	spots->scratch.size = 0;
	escape_name(&spots->scratch, text);
	return intern_bytes(&spots->texts, spots->scratch.data, spots->scratch.size)->index + 1;
}

/*
 * The stack of a sleeping thread or of a waker was kept without its files, but they are nearly
 * always still mapped. A waker's frames have no offsets either: each is the start of a function.
 */
static void find_file(struct machine *machine, u32 pid, struct frame *frame)
{
	const struct frame *now =
		machine_frame(machine, pid, 0, frame->address - frame->after_call);
	const u64 offset = now->file_offset + frame->after_call;

	if (!now->file || strcmp(now->dso, frame->dso) != 0 ||
	    (frame->file_offset && frame->file_offset != offset))
		return;
	frame->file = now->file;
	frame->file_offset = offset;
}

static u32 add_file(struct spots *spots, struct machine *machine, const struct frame *frame,
		    u64 bias)
{
	const bool is_generated = frame->unnamed || (frame->file && frame->file->jit.pid);
	struct {
		u32 path;
		struct build_id build_id;
	} key;
	struct interned *entry;

	memset(&key, 0, sizeof(key));
	key.path = spots_add_text(spots, frame->dso);
	if (frame->file)
		key.build_id = dso_build_id(frame->file);
	entry = intern_bytes(&spots->file_keys, &key, sizeof(key));
	if (entry->index == spots->files.count)
		vec_push(&spots->files,
			 (struct code_file){
				 .path = key.path,
				 .build_id = frame->kind == FRAME_KERNEL ?
						     machine_kernel_build_id(machine, frame->dso) :
						     key.build_id,
				 .bias = bias,
				 .lowest = UINT64_MAX,
				 .is_generated = is_generated,
				 .is_program = frame->file && !is_generated && *frame->dso == '/' &&
					       !strstr(frame->dso, ".so"),
			 });
	return entry->index + 1;
}

/* A line of the frame's own function: where a call was inlined into it, that of the call. */
static struct source_line line_of(struct machine *machine, struct frame frame, u32 inlined)
{
	const struct inlined_calls *calls =
		frame.file ? dso_inlined_calls(frame.file, frame.file_offset - frame.after_call) :
			     NULL;
	const u32 count = calls ? calls->count : 0, inside = inlined ? inlined - 1 : count;

	frame.call_site = inside && inside <= count ? &calls->items[inside - 1].site : NULL;
	return machine_source_line(machine, &frame);
}

/* Returns its id. The line is no part of the key, since the rest decides it. */
static u32 store(struct spots *spots, const struct spot *spot)
{
	const u32 index =
		intern_bytes(&spots->spot_keys, spot, offsetof(struct spot, source_path))->index;

	if (index == spots->all.count)
		vec_push(&spots->all, *spot);
	return index + 1;
}

static u32 add_name(struct spots *spots, const struct frame *frame)
{
	struct out stand_in = {};
	u32 id;

	if (frame->symbol)
		return spots_add_text(spots, frame->symbol);
	frame_name(&stand_in, frame);
	id = spots_add_text(spots, out_text(&stand_in));
	out_free(&stand_in);
	return id;
}

static NEVER_INLINE u32 add_frame(struct spots *spots, struct machine *machine, u32 pid,
				  struct frame frame, u32 inlined)
{
	const bool is_in_file = frame.kind == FRAME_USER && frame.dso;
	const bool is_exact = !is_in_file || frame.file_offset;
	const size_t known = spots->all.count;
	struct spot spot = { .name = add_name(spots, &frame),
			     .unnamed = frame.unnamed,
			     .inlined = inlined };
	struct source_line line = {};
	struct code_file *file;
	u64 place;
	u32 id;

	if (is_in_file && !frame.file)
		find_file(machine, pid, &frame);
	place = is_in_file ? frame.file_offset : frame.address;
	spot.offset = place - (place && frame.after_call);
	if (frame.dso)
		spot.file = add_file(spots, machine, &frame, frame.address - place);
	id = store(spots, &spot);
	if (id <= known || !spot.file)
		return id;

	file = &spots->files.items[spot.file - 1];
	file->spot_count++;
	file->lowest = MIN(file->lowest, spot.offset);
	file->highest = MAX(file->highest, spot.offset);
	if (spots->with_lines && is_exact)
		line = line_of(machine, frame, inlined);
	if (line.path) {
		vec_last(&spots->all)->source_path = spots_add_text(spots, line.path);
		vec_last(&spots->all)->line = line.number;
		file->has_lines = true;
	}
	return id;
}

void spots_add_stack(struct spots *spots, struct machine *machine, u32 pid, struct stack stack,
		     u32_list *ids)
{
	u32 inlined = 0;

	vec_reserve(ids, ids->count + stack.depth);
	ids->count += stack.depth;
	for (u32 i = 0; i < stack.depth; i++) {
		const struct frame *frame = &stack.frames[i];
		struct known_spot *known = &spots->known[frame_slot(frame, KNOWN_SPOT_BITS)];

		inlined = frame->inlined ? inlined + 1 : 0;
		if (!frame->serial || known->serial != frame->serial ||
		    known->after_call != frame->after_call)
			*known = (struct known_spot){
				frame->serial, add_frame(spots, machine, pid, *frame, inlined),
				frame->after_call
			};
		ids->items[ids->count - 1 - i] = known->id;
	}
}

u32 spots_add_note(struct spots *spots, const char *text)
{
	return store(spots, &(struct spot){ .name = spots_add_text(spots, text) });
}

bool spots_name_late(struct spots *spots, struct machine *machine, struct spot *spot)
{
	struct code_name name;

	if (!spot->unnamed ||
	    !user_names_find_late(machine_user_names(machine), spot->unnamed, &name))
		return false;
	spot->name = spots_add_text(spots, name.name);
	return true;
}

void spots_free(struct spots *spots)
{
	intern_free(&spots->texts);
	vec_free(&spots->files);
	vec_free(&spots->all);
	intern_free(&spots->file_keys);
	intern_free(&spots->spot_keys);
	out_free(&spots->scratch);
	memset(spots->known, 0, sizeof(spots->known));
}
