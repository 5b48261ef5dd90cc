/*
 * libbpf follows the names and type ids in BTF without checking them, some only as it loads. So
 * those are checked here, and the rest of the file by opening it in a child process.
 */
#include "script/object/soundness.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/guard.h"
#include "base/trial.h"
#include "script/btf/ext.h"

#define TYPE_DEPTH_MAX 64

static bool is_name(const struct btf *btf, u32 offset)
{
	return btf__name_by_offset(btf, offset);
}

static bool is_type(const struct btf *btf, u32 id)
{
	return id < btf__type_cnt(btf);
}

/* The one type that this is made from, or 0. */
static u32 base_of(const struct btf_type *type)
{
	if (btf_is_array(type))
		return btf_array(type)->type;
	if (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type) || btf_is_var(type) ||
	    btf_is_func(type) || btf_is_func_proto(type) || btf_is_decl_tag(type))
		return type->type;
	return 0;
}

static bool chain_ends(const struct btf *btf, u32 id)
{
	for (int depth = 0; id && is_type(btf, id) && depth < TYPE_DEPTH_MAX; depth++)
		id = base_of(btf__type_by_id(btf, id));
	return !id;
}

static bool item_is_sound(const struct btf *btf, const struct btf_type *type, u32 i)
{
	const struct btf_type *variable;

	switch (btf_kind(type)) {
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return is_name(btf, btf_members(type)[i].name_off) &&
		       is_type(btf, btf_members(type)[i].type);
	case BTF_KIND_ENUM:
		return is_name(btf, btf_enum(type)[i].name_off);
	case BTF_KIND_ENUM64:
		return is_name(btf, btf_enum64(type)[i].name_off);
	case BTF_KIND_FUNC_PROTO:
		return is_name(btf, btf_params(type)[i].name_off) &&
		       is_type(btf, btf_params(type)[i].type);
	case BTF_KIND_DATASEC:
		variable = btf__type_by_id(btf, btf_var_secinfos(type)[i].type);
		return variable && (btf_is_var(variable) || btf_is_func(variable));
	default:
		return true;
	}
}

static bool type_is_sound(const struct btf *btf, u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!is_name(btf, type->name_off) || !chain_ends(btf, id))
		return false;
	if (btf_is_func(type))
		return btf_is_func_proto(btf__type_by_id(btf, type->type));
	if (btf_is_array(type))
		return is_type(btf, btf_array(type)->index_type);
	for (u32 i = 0; i < btf_vlen(type); i++)
		if (!item_is_sound(btf, type, i))
			return false;
	return true;
}

/* Each record starts with the offset of an instruction. */
static bool record_is_sound(struct ext_record record, void *btf)
{
	u32 first, second;

	cursor_u32(&record.bytes);
	first = cursor_u32(&record.bytes);
	second = cursor_u32(&record.bytes);
	return is_name(btf, record.section_name) &&
	       (record.part == EXT_LINES ? is_name(btf, first) : is_type(btf, first)) &&
	       (record.part == EXT_FUNCTIONS || is_name(btf, second));
}

/* libbpf itself explains a file that has no BTF, or is no ELF file. */
static bool btf_is_sound(const struct out *image)
{
	AUTO(elf_file_close) struct elf_file file = { .fd = -1 };
	struct elf_section section;
	struct btf *btf;
	bool sound;

	if (!elf_file_open(&file, elf_image_fd(image->data, image->size)) ||
	    !elf_section_named(&file, ".BTF", &section))
		return true;
	btf = object_btf_read(&file);
	sound = btf;
	for (u32 id = 1; sound && id < btf__type_cnt(btf); id++)
		sound = type_is_sound(btf, id);
	for (enum ext_part part = 0; sound && part < EXT_PARTS; part++)
		sound = ext_each_record(&file, part, record_is_sound, btf);
	btf__free(btf);
	return sound;
}

static void try_object(void *context)
{
	const struct out *image = context;

	if (!btf_is_sound(image))
		abort();
	bpf_object__close(bpf_object__open_mem(image->data, image->size, NULL));
}

int object_check_soundness(const struct out *image, const char *name, struct error *err)
{
	errno = 0;
	if (survives(try_object, (void *)image))
		return 0;
	if (errno && errno != ECHILD)
		return fail_errno(err, "cannot check %s in a child process", name);
	fail(err, "%s is damaged: its BTF or its ELF tables make no sense", name);
	return error_hint(err, "copy it again, or build it again from its source");
}
