#include "perfdata/header/text.h"

#include "base/text/escape.h"
#include "perfdata/header/attr.h"
#include "perfdata/header/bpf_features.h"
#include "records/stream/bpf_program.h"

/* The feature that is being printed. */
struct printing {
	struct out *out;
	struct wire wire;
	const struct catalog *catalog;
	const char *label;
};

static void print_text(struct out *out, const char *text)
{
	escape_text(out, text, strlen(text));
}

static bool more(const struct printing *p, u32 *count)
{
	return cursor_left(&p->wire.cursor) && (*count)--;
}

static void print_label(struct printing *p)
{
	out_printf(p->out, "# %s\n", p->label);
}

static void print_string(struct printing *p)
{
	out_printf(p->out, "# %s : ", p->label);
	print_text(p->out, wire_string(&p->wire));
	out_char(p->out, '\n');
}

static void print_cpu_counts(struct printing *p)
{
	out_printf(p->out, "# nrcpus online : %u\n# nrcpus avail : %u\n", p->catalog->cpus_online,
		   p->catalog->cpus_possible);
}

static void print_memory(struct printing *p)
{
	out_printf(p->out, "# total memory : %llu kB\n", wire_u64(&p->wire));
}

static void print_command_line(struct printing *p)
{
	out_string(p->out, "# cmdline : ");
	vec_for_each(word, &p->catalog->command_line) {
		print_text(p->out, *word);
		out_char(p->out, ' ');
	}
	out_char(p->out, '\n');
}

static void print_events(struct printing *p)
{
	vec_for_each(item, &p->catalog->events) {
		const struct event *event = *item;

		out_string(p->out, "# event : name = ");
		print_text(p->out, event->name);
		out_string(p->out, ", ");
		for (size_t i = 0; i < event->ids.count; i++)
			out_printf(p->out, i ? ", %llu" : ", id = { %llu", event->ids.items[i]);
		out_string(p->out, event->ids.count ? " }" : "");
		attr_describe(p->out, event);
		out_char(p->out, '\n');
	}
}

static void print_pmus(struct printing *p)
{
	u32 count = wire_u32(&p->wire);

	out_string(p->out, count ? "# pmu mappings: " : "# pmu mappings: not available");
	for (const char *separator = ""; more(p, &count); separator = ", ") {
		const u32 type = wire_u32(&p->wire);

		out_string(p->out, separator);
		print_text(p->out, wire_string(&p->wire));
		out_printf(p->out, " = %u", type);
	}
	out_char(p->out, '\n');
}

static void print_groups(struct printing *p)
{
	size_t next = 0;

	for (u32 count = wire_u32(&p->wire); more(p, &count);) {
		const char *name = wire_string(&p->wire);
		const size_t leader = wire_u32(&p->wire), members = wire_u32(&p->wire);

		if (members < 2 || leader < next || leader + members > p->catalog->events.count)
			continue;
		out_string(p->out, "# group: ");
		print_text(p->out, strcmp(name, "{anon_group}") == 0 ? "" : name);
		for (next = leader; next < leader + members; next++) {
			out_char(p->out, next == leader ? '{' : ',');
			print_text(p->out, p->catalog->events.items[next]->name);
		}
		out_string(p->out, "}\n");
	}
}

static void print_sample_times(struct printing *p)
{
	const u64 first = wire_u64(&p->wire), last = wire_u64(&p->wire);

	out_printf(p->out, "# time of first sample : %llu.%06llu\n", first / NS_PER_SECOND,
		   first % NS_PER_SECOND / NS_PER_US);
	out_printf(p->out, "# time of last sample : %llu.%06llu\n", last / NS_PER_SECOND,
		   last % NS_PER_SECOND / NS_PER_US);
	out_printf(p->out, "# sample duration : %10.3f ms\n", (double)(last - first) / NS_PER_MS);
}

static void print_number(struct printing *p)
{
	out_printf(p->out, "# %s : %llu\n", p->label, wire_u64(&p->wire));
}

static void print_clock_frequency(struct printing *p)
{
	out_printf(p->out, "# clockid frequency: %llu MHz\n", wire_u64(&p->wire) * 1000);
}

static void print_clock(struct printing *p)
{
	static const char *const names[] = {
		[CLOCK_REALTIME] = "realtime",
		[CLOCK_MONOTONIC] = "monotonic",
		[CLOCK_MONOTONIC_RAW] = "monotonic_raw",
		[CLOCK_BOOTTIME] = "boottime",
		[CLOCK_TAI] = "tai",
	};
	const u64 wall = p->catalog->reference_wall_ns, own = p->catalog->reference_ns;
	const u64 microseconds = wall % NS_PER_SECOND / NS_PER_US;
	const time_t seconds = (time_t)(wall / NS_PER_SECOND);
	const char *name;
	struct tm local;
	char date[64];
	u32 clock;

	wire_u32(&p->wire);
	clock = wire_u32(&p->wire);
	name = clock < ARRAY_SIZE(names) && names[clock] ? names[clock] : "(not found)";
	strftime(date, sizeof(date), "%F %T", localtime_r(&seconds, &local));
	out_printf(p->out, "# clockid: %s (%u)\n", name, clock);
	out_printf(p->out, "# reference time: %s.%06llu = %llu.%06llu (TOD) = %llu.%09llu (%s)\n",
		   date, microseconds, wall / NS_PER_SECOND, microseconds, own / NS_PER_SECOND,
		   own % NS_PER_SECOND, name);
}

static void print_bpf_programs(struct printing *p)
{
	struct bpf_program_details program;
	struct cursor entry;

	wire_u32(&p->wire);
	while (bpf_features_next(&p->wire, HEADER_BPF_PROG_INFO, &entry)) {
		const struct bpf_program_array *addresses = &program.arrays[BPF_ARRAY_ADDRESSES];

		if (!bpf_program_decode(entry.at, cursor_left(&entry), &program))
			continue;
		out_printf(p->out, "# bpf_prog_info %u: bpf_prog_%016llx_", program.info.id,
			   (u64)be64toh(load_u64(program.info.tag)));
		escape_text(p->out, program.info.name,
			    strnlen(program.info.name, BPF_OBJ_NAME_LEN));
		out_printf(p->out, " addr 0x%llx size %u\n",
			   addresses->count ? load_u64(addresses->items) : 0,
			   program.info.jited_prog_len);
	}
}

static void print_bpf_types(struct printing *p)
{
	struct cursor entry;

	wire_u32(&p->wire);
	while (bpf_features_next(&p->wire, HEADER_BPF_BTF, &entry))
		out_printf(p->out, "# btf info of id %u\n", cursor_u32(&entry));
}

static void print_compression(struct printing *p)
{
	u32 level;

	wire_u64(&p->wire); /* skip the version and the method, which is always zstd */
	level = wire_u32(&p->wire);
	out_printf(p->out, "# compressed : Zstd, level = %u, ratio = %u\n", level,
		   wire_u32(&p->wire));
}

/* The name of any PMU but the CPU's comes after its capabilities. */
static void print_capabilities(struct printing *p)
{
	struct out list = {};

	for (u32 count = wire_u32(&p->wire); more(p, &count);) {
		out_string(&list, list.size ? ", " : "");
		print_text(&list, wire_string(&p->wire));
		out_char(&list, '=');
		print_text(&list, wire_string(&p->wire));
	}
	out_string(p->out, "# ");
	print_text(p->out, p->label ?: wire_string(&p->wire));
	out_printf(p->out, " pmu capabilities: %s\n",
		   list.size ? out_text(&list) : "not available");
	out_free(&list);
}

static void print_all_capabilities(struct printing *p)
{
	for (u32 count = wire_u32(&p->wire); more(p, &count);)
		print_capabilities(p);
}

static const struct {
	const char *name;
	void (*print)(struct printing *p);
	const char *label;
} printers[HEADER_FEATURES] = {
#define FEATURE(name, ...) [HEADER_##name] = { #name, __VA_ARGS__ }
#define TOPOLOGY(name) FEATURE(name, print_label, #name " info available, use -I to display")
	FEATURE(TRACING_DATA, NULL, NULL),
	FEATURE(BUILD_ID, NULL, NULL),
	FEATURE(HOSTNAME, print_string, "hostname"),
	FEATURE(OSRELEASE, print_string, "os release"),
	FEATURE(VERSION, print_string, "perf version"),
	FEATURE(ARCH, print_string, "arch"),
	FEATURE(NRCPUS, print_cpu_counts, NULL),
	FEATURE(CPUDESC, print_string, "cpudesc"),
	FEATURE(CPUID, print_string, "cpuid"),
	FEATURE(TOTAL_MEM, print_memory, NULL),
	FEATURE(CMDLINE, print_command_line, NULL),
	FEATURE(EVENT_DESC, print_events, NULL),
	TOPOLOGY(CPU_TOPOLOGY),
	TOPOLOGY(NUMA_TOPOLOGY),
	FEATURE(BRANCH_STACK, print_label, "contains samples with branch stack"),
	FEATURE(PMU_MAPPINGS, print_pmus, NULL),
	FEATURE(GROUP_DESC, print_groups, NULL),
	FEATURE(AUXTRACE, print_label, "contains AUX area data (e.g. instruction trace)"),
	FEATURE(STAT, print_label, "contains stat data"),
	TOPOLOGY(CACHE),
	FEATURE(SAMPLE_TIME, print_sample_times, NULL),
	TOPOLOGY(MEM_TOPOLOGY),
	FEATURE(CLOCKID, print_clock_frequency, NULL),
	FEATURE(DIR_FORMAT, print_number, "directory data version"),
	FEATURE(BPF_PROG_INFO, print_bpf_programs, NULL),
	FEATURE(BPF_BTF, print_bpf_types, NULL),
	FEATURE(COMPRESSED, print_compression, NULL),
	FEATURE(CPU_PMU_CAPS, print_capabilities, "cpu"),
	FEATURE(CLOCK_DATA, print_clock, NULL),
	TOPOLOGY(HYBRID_TOPOLOGY),
	FEATURE(PMU_CAPS, print_all_capabilities, NULL),
#undef TOPOLOGY
#undef FEATURE
};

static void print_features(struct out *out, const struct features *features,
			   const struct catalog *catalog)
{
	for (u32 i = 0; i < HEADER_FEATURES; i++)
		if (features_have(features, i) && printers[i].print)
			printers[i].print(&(struct printing){ out, features_get(features, i),
							      catalog, printers[i].label });
}

void header_text(struct out *out, const struct recording *recording, const struct catalog *catalog)
{
	const struct section data = recording->header.data;
	char date[32];

	out_printf(out, "# ========\n# captured on    : %s",
		   ctime_r(&recording->modified, date) ?: "\n");
	out_printf(out, "# header version : 1\n# data offset    : %llu\n", data.offset);
	out_printf(out, "# data size      : %llu\n# feat offset    : %llu\n", data.size,
		   data.offset + data.size);
	if (!recording->is_pipe) {
		print_features(out, &recording->features, catalog);
		out_string(out, "# missing features: ");
		for (u32 i = HEADER_TRACING_DATA; i < HEADER_FEATURES; i++)
			if (!features_have(&recording->features, i))
				out_printf(out, "%s ", printers[i].name);
		out_char(out, '\n');
	}
	out_string(out, "# ========\n#\n");
	if (recording->is_pipe)
		print_features(out, &recording->features, catalog);
}
