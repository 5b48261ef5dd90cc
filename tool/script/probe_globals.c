/* The constants through which the header's macros and the probes tell each other things. */
#include <bpf/btf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "script/probe.h"

void *probe_constant(const struct script *script, const char *prefix, const char *name, u32 *size)
{
	AUTO_FREE char *wanted = xasprintf("%s%s", prefix, name);
	const struct btf *btf = bpf_object__btf(script->object);
	struct bpf_map *map = bpf_object__find_map_by_name(script->object, ".rodata");
	const int id = btf && map ? btf__find_by_name_kind(btf, ".rodata", BTF_KIND_DATASEC) : -1;
	const struct btf_type *section;
	size_t total;
	char *data;

	if (id < 0)
		return NULL;
	section = btf__type_by_id(btf, id);
	data = (char *)bpf_map__initial_value(map, &total);
	for (u32 i = 0; data && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *place = btf_var_secinfos(section) + i;
		const struct btf_type *variable = btf__type_by_id(btf, place->type);

		if (variable && (u64)place->offset + place->size <= total &&
		    !strcmp(btf__name_by_offset(btf, variable->name_off) ?: "", wanted)) {
			*size = place->size;
			return data + place->offset;
		}
	}
	return NULL;
}
