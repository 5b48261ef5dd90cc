#include "script/plain/entries.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "script/aggregates/map_uses.h"
#include "script/object/values.h"

/* The user gives the name of a program or the path of a cgroup, for its descriptor. */
static bool holds_descriptors(const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_PROG_ARRAY ||
	       bpf_map__type(map) == BPF_MAP_TYPE_CGROUP_ARRAY;
}

static bool is_per_cpu(const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY ||
	       bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_HASH ||
	       bpf_map__type(map) == BPF_MAP_TYPE_LRU_PERCPU_HASH;
}

/* Settings of one key add up, so that each can give one member. Takes `key` over. */
static struct map_entry *entry_for(struct script *script, struct bpf_map *map, void *key)
{
	vec_for_each(entry, &script->entries) {
		if (entry->map == map && !memcmp(entry->key, key, bpf_map__key_size(map))) {
			free(key);
			return entry;
		}
	}
	vec_push(&script->entries,
		 (struct map_entry){ map, key, xcalloc(bpf_map__value_size(map) + 1, 1), NULL });
	return vec_last(&script->entries);
}

static int add_entry(struct script *script, struct bpf_map *map, const char *subscript,
		     const char *value, struct error *err)
{
	const struct btf *btf = bpf_object__btf(script->object);
	const char *end = strrchr(subscript, ']');
	AUTO_FREE char *text = end ? xstrndup(subscript + 1, end - subscript - 1) : NULL;
	AUTO_FREE void *key = xcalloc(bpf_map__key_size(map) + 1, 1);
	struct global place = { .type = bpf_map__btf_key_type_id(map),
				.size = bpf_map__key_size(map),
				.value = key };
	struct map_entry *entry;

	if (!end)
		return fail_usage(err, "the key has no closing ]");
	if (value_parse(btf, &place, text, err))
		return error_prefix(err, "the key");
	entry = entry_for(script, map, TAKE(key));
	entry->text = value;
	if (bpf_map__type(map) == BPF_MAP_TYPE_PROG_ARRAY &&
	    !bpf_object__find_program_by_name(script->object, value))
		return fail_usage(err, "%s has no program %s", script->name, value);
	if (holds_descriptors(map))
		return 0;
	place = (struct global){ .type = bpf_map__btf_value_type_id(map),
				 .size = bpf_map__value_size(map),
				 .value = entry->value };
	return value_parse_member(btf, place, end + 1, value, err);
}

int entries_add(struct script *script, const char *name, const char *value,
		struct suggestions *names, struct error *err)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, script->object)
		if (map_is_users(map) && suggest_match(names, bpf_map__name(map)))
			return add_entry(script, map, strchr(name, '['), value, err) ?: 1;
	return 0;
}

/* Each sets errno. */
static int store_descriptor(const struct script *script, const struct map_entry *entry)
{
	const bool is_program = bpf_map__type(entry->map) == BPF_MAP_TYPE_PROG_ARRAY;
	AUTO_CLOSE int cgroup =
		is_program ? -1 : open(entry->text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	const int fd = is_program ? bpf_program__fd(bpf_object__find_program_by_name(script->object,
										     entry->text)) :
				    cgroup;

	return fd < 0 ? -1 : bpf_map_update_elem(bpf_map__fd(entry->map), entry->key, &fd, BPF_ANY);
}

static int store_value(const struct map_entry *entry)
{
	const size_t size = bpf_map__value_size(entry->map), stride = ROUND_UP(size, sizeof(u64));
	const size_t copies = is_per_cpu(entry->map) ? MAX(libbpf_num_possible_cpus(), 1) : 1;
	AUTO_FREE u8 *values = xcalloc(copies, stride);

	for (size_t i = 0; i < copies; i++)
		memcpy(values + i * stride, entry->value, size);
	return bpf_map_update_elem(bpf_map__fd(entry->map), entry->key, values, BPF_ANY);
}

int entries_store(const struct script *script, struct error *err)
{
	vec_for_each(entry, &script->entries) {
		const char *name = bpf_map__name(entry->map);

		if (!(holds_descriptors(entry->map) ? store_descriptor(script, entry) :
						      store_value(entry)))
			continue;
		if (errno != E2BIG)
			return fail_errno(err, "--set: cannot put %s into %s", entry->text, name);
		fail(err, "--set: %s has room for %u entries", name,
		     bpf_map__max_entries(entry->map));
		return error_hint(
			err, "an array's keys start at 0; --map-size %s=ENTRIES resizes it", name);
	}
	return 0;
}

void entries_free(struct script *script)
{
	vec_for_each(entry, &script->entries) {
		free(entry->key);
		free(entry->value);
	}
	vec_free(&script->entries);
}
