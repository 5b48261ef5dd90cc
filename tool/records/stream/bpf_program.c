#include "records/stream/bpf_program.h"

#include <bpf/bpf.h>

#include "base/containers/cursor.h"
#include "base/guard.h"

/* Where bpf_prog_info keeps each array's pointer, count and item size. */
static const struct array_layout {
	u16 pointer, count, item_size; /* offsets; item_size 0 if it is always the least */
	u16 least_item_size;
} layouts[BPF_ARRAYS] = {
#define AT(member) offsetof(struct bpf_prog_info, member)
	[BPF_ARRAY_JITED_CODE] = { AT(jited_prog_insns), AT(jited_prog_len), 0, 1 },
	[BPF_ARRAY_ADDRESSES] = { AT(jited_ksyms), AT(nr_jited_ksyms), 0, 8 },
	[BPF_ARRAY_LENGTHS] = { AT(jited_func_lens), AT(nr_jited_func_lens), 0, 4 },
	[BPF_ARRAY_FUNC_INFO] = { AT(func_info), AT(nr_func_info), AT(func_info_rec_size), 8 },
	[BPF_ARRAY_LINE_INFO] = { AT(line_info), AT(nr_line_info), AT(line_info_rec_size), 16 },
	[BPF_ARRAY_LINE_ADDRESSES] = { AT(jited_line_info), AT(nr_jited_line_info),
				       AT(jited_line_info_rec_size), 8 },
	[BPF_ARRAY_TAGS] = { AT(prog_tags), AT(nr_prog_tags), 0, BPF_TAG_SIZE },
#undef AT
};

static struct bpf_program_array array_shape(const struct bpf_prog_info *info, enum bpf_array which)
{
	const struct array_layout *layout = &layouts[which];
	const u8 *bytes = (const u8 *)info;

	if (!layout->pointer)
		return (struct bpf_program_array){};
	return (struct bpf_program_array){
		.count = load_u32(bytes + layout->count),
		.item_size = layout->item_size ? load_u32(bytes + layout->item_size) :
						 layout->least_item_size,
	};
}

static u64 get_pointer(const struct bpf_prog_info *info, enum bpf_array which)
{
	return load_u64((const u8 *)info + layouts[which].pointer);
}

static void set_pointer(struct bpf_prog_info *info, enum bpf_array which, u64 pointer)
{
	memcpy((u8 *)info + layouts[which].pointer, &pointer, sizeof(pointer));
}

bool bpf_program_decode(const void *body, size_t size, struct bpf_program_details *details)
{
	struct cursor cursor = cursor_over(body, size);
	struct bpf_program_head head;
	const u8 *info, *data;

	cursor_copy(&cursor, &head, sizeof(head));
	info = cursor_take(&cursor, head.info_size);
	data = cursor_take(&cursor, head.data_size);
	if (cursor.failed || !info || !data)
		return false;
	*details = (struct bpf_program_details){};
	memcpy(&details->info, info, MIN(head.info_size, sizeof(details->info)));
	for (u32 i = 0; i < BPF_ARRAYS; i++) {
		struct bpf_program_array array = array_shape(&details->info, i);
		const u64 offset = get_pointer(&details->info, i);

		if (!(head.arrays >> i & 1) || !array.count)
			continue;
		if (array.item_size < layouts[i].least_item_size || offset > head.data_size ||
		    (u64)array.count * array.item_size > head.data_size - offset)
			return false;
		array.items = data + offset;
		details->arrays[i] = array;
	}
	return true;
}

/*
 * Copies each array's count from `sizes` to `request`, and sets its offset. Returns the total size.
 */
static u32 lay_out(const struct bpf_prog_info *sizes, struct bpf_prog_info *request, u32 *offsets)
{
	u32 total = 0;

	for (u32 i = 0; i < BPF_ARRAYS; i++) {
		const struct bpf_program_array array = array_shape(sizes, i);

		if (!array.count)
			continue;
		memcpy((u8 *)request + layouts[i].count, &array.count, sizeof(u32));
		if (layouts[i].item_size)
			memcpy((u8 *)request + layouts[i].item_size, &array.item_size, sizeof(u32));
		offsets[i] = total;
		total += ROUND_UP(array.count * array.item_size, 8);
	}
	return total;
}

int bpf_program_describe(int program_fd, struct out *body)
{
	const u32 known_size = MIN(sizeof(struct bpf_prog_info), BPF_INFO_SIZE);
	struct bpf_program_head head = { .info_size = known_size };
	struct bpf_prog_info sizes = {}, info = {};
	u32 offsets[BPF_ARRAYS] = {}, size = known_size;
	AUTO(out_free) struct out data = {};

	if (bpf_obj_get_info_by_fd(program_fd, &sizes, &size))
		return -1;
	head.data_size = lay_out(&sizes, &info, offsets);
	out_repeat(&data, 0, head.data_size);
	for (u32 i = 0; i < BPF_ARRAYS; i++)
		if (array_shape(&sizes, i).count)
			set_pointer(&info, i, (uintptr_t)data.data + offsets[i]);
	size = known_size;
	if (bpf_obj_get_info_by_fd(program_fd, &info, &size))
		return -1;
	/* The kernel withholds an array by zeroing its pointer. */
	for (u32 i = 0; i < BPF_ARRAYS; i++) {
		if (array_shape(&sizes, i).count && get_pointer(&info, i)) {
			head.arrays |= 1U << i;
			set_pointer(&info, i, offsets[i]);
		}
	}
	out_object(body, head);
	out_bytes(body, &info, known_size);
	out_bytes(body, data.data, data.size);
	return 0;
}

int bpf_btf_describe(u32 id, struct out *body)
{
	AUTO_CLOSE int fd = bpf_btf_get_fd_by_id(id);
	struct bpf_btf_info info = {};
	struct bpf_btf_head head = { .id = id };
	u32 size = sizeof(info);
	char *at;

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size))
		return -1;
	head.size = info.btf_size;
	at = out_reserve(body, sizeof(head) + head.size);
	info = (struct bpf_btf_info){ .btf = (uintptr_t)at + sizeof(head), .btf_size = head.size };
	if (bpf_obj_get_info_by_fd(fd, &info, &size))
		return -1;
	memcpy(at, &head, sizeof(head));
	body->size += sizeof(head) + head.size;
	return 0;
}
