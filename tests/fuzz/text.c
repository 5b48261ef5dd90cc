/* What people and JIT compilers type: event names, option values and perf-PID.map. */
#include <bpf/btf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "capture/rings/sampling.h"
#include "cli/options/options.h"
#include "script/object/values.h"
#include "symbols/jit/map.h"
#include "views/http/address.h"
#include "views/text/columns.h"

#include "targets.h"
#include "time_share.h"

/* --set, for a global of each sort. */
static void set_globals(const char *text)
{
	struct btf *btf = btf__new_empty();
	const int small = btf__add_int(btf, "char", 1, BTF_INT_SIGNED);
	const int large = btf__add_int(btf, "u64", 8, 0);
	AUTO(out_free) struct out out = {};
	struct error err;

	btf__add_int(btf, "_Bool", 1, BTF_INT_BOOL);
	btf__add_int(btf, "__int128", 16, BTF_INT_SIGNED);
	btf__add_array(btf, large, small, 8);
	btf__add_array(btf, large, large, 3);
	btf__add_enum(btf, "mode", 4);
	btf__add_enum_value(btf, "FAST", 1);
	for (u32 id = 1; id < btf__type_cnt(btf); id++) {
		const u32 size = btf__resolve_size(btf, id);
		AUTO_FREE void *value = xcalloc(1, size);
		const struct global global = {
			.name = "option", .type = id, .size = size, .value = value
		};

		if (value_parse(btf, &global, text, &err) == 0)
			value_print(btf, &global, &out);
	}
	btf__free(btf);
}

/* Each name is looked for in sysfs, which is slow. A wildcard only walks tracefs. */
static void add_events(const char *names)
{
	static struct time_share share;
	AUTO(sampling_free) sampled_list events = {};
	struct error err;

	if (strpbrk(names, "*?[") || !time_share_begin(&share, 2))
		return;
	sampling_add(&events, names, (struct rate){}, &err);
	time_share_end(&share);
}

void fuzz_options(struct cursor input)
{
	AUTO_FREE char *text = input_text(input);
	struct timeline_filter filter = {};
	struct column_choices columns = {};
	u32_list numbers = {};
	struct error err;
	u64 value;

	if (starts_with(text, "-e"))
		return add_events(text + strlen("-e"));
	parse_times(text, &filter, &err);
	parse_unsigned(text, 0, UINT64_MAX, &value, &err);
	parse_duration(text, &value, &err);
	parse_size(text, 4096, &value, &err);
	parse_ranges(text, MAX_CPUS, &numbers, &err);
	vec_free(&numbers);
	columns_parse(&columns, text, &err);
	listen_address_parse(text, &(struct listen_address){}, &err);
	set_globals(text);
}

void fuzz_jit_map(struct cursor input)
{
	char root[] = "/dev/shm/fuzz-jit-XXXXXX";
	AUTO_CLOSE int folder = mkdtemp(root) ? open(root, O_DIRECTORY | O_CLOEXEC) : -1;
	const struct file_sources sources = { .symfs = root };
	struct jit_map map = {};
	AUTO_CLOSE int fd = -1;

	mkdirat(folder, "tmp", 0700);
	fd = openat(folder, "tmp/perf-1.map", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	write_all(fd, input.at, cursor_left(&input));
	jit_map_read(&map, 1, &(struct jit_process){}, &sources);
	for (u32 bit = 0; bit < 64; bit += 4)
		range_map_find(&map.labels, 1ULL << bit);
	jit_map_free(&map);
	unlinkat(folder, "tmp/perf-1.map", 0);
	unlinkat(folder, "tmp", AT_REMOVEDIR);
	rmdir(root);
}
