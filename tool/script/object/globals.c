#include "script/object/globals.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#define MAX_TYPE_DEPTH 32

static bool is_volatile(const struct btf *btf, u32 id)
{
	for (int depth = 0; depth < MAX_TYPE_DEPTH; depth++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (!type || !(btf_is_mod(type) || btf_is_typedef(type) || btf_is_array(type)))
			return false;
		if (btf_is_volatile(type))
			return true;
		id = btf_is_array(type) ? btf_array(type)->type : type->type;
	}
	return false;
}

static void list_section(const struct bpf_object *object, const struct btf_type *section,
			 global_list *globals)
{
	const struct btf *btf = bpf_object__btf(object);
	const char *section_name = btf__name_by_offset(btf, section->name_off);
	struct bpf_map *map = bpf_object__find_map_by_name(object, section_name ?: "");
	const struct btf_var_secinfo *place = btf_var_secinfos(section);
	size_t size = 0;
	u8 *data = map ? (u8 *)bpf_map__initial_value(map, &size) : NULL;

	for (u32 i = 0; data && section_name && i < btf_vlen(section); i++, place++) {
		const struct btf_type *variable = btf__type_by_id(btf, place->type);
		const char *name = variable ? btf__name_by_offset(btf, variable->name_off) : NULL;
		struct global global = { .name = name, .size = place->size };

		if (!name || !btf_is_var(variable) || (u64)place->offset + place->size > size)
			continue;
		global.type = variable->type;
		global.value = data + place->offset;
		global.section = map;
		global.offset = place->offset;
		global.is_option = starts_with(section_name, ".rodata") &&
				   is_volatile(btf, variable->type) && !strchr(name, '.') &&
				   !name_is_ours(name);
		vec_push(globals, global);
	}
}

void globals_index(const struct bpf_object *object, global_list *globals)
{
	const struct btf *btf = bpf_object__btf(object);

	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++)
		if (btf_is_datasec(btf__type_by_id(btf, id)))
			list_section(object, btf__type_by_id(btf, id), globals);
}

void *global_find(const global_list *globals, const char *name, size_t *size)
{
	vec_for_each(global, globals) {
		if (strcmp(global->name, name) != 0)
			continue;
		if (size)
			*size = global->size;
		return global->value;
	}
	return NULL;
}

void global_set(const global_list *globals, const char *name, const void *value, size_t size)
{
	size_t room;
	void *place = global_find(globals, name, &room);

	if (place && room == size)
		memcpy(place, value, size);
}

bool global_can_change(const struct global *global)
{
	return !name_is_ours(global->name) && !strchr(global->name, '.') && global->size &&
	       !(bpf_map__map_flags(global->section) & BPF_F_RDONLY_PROG);
}
