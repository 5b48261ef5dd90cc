#include "perfdata/header/attr.h"

#include <linux/hw_breakpoint.h>

#include "perfdata/read/swap.h"
#include "records/generic_events.h"

void attr_read(struct wire *wire, u64 size, struct perf_event_attr *attr)
{
	const void *bytes = cursor_take(&wire->cursor, size);

	memset(attr, 0, sizeof(*attr));
	if (bytes)
		memcpy(attr, bytes, MIN(size, sizeof(*attr)));
	if (wire->swapped)
		swap_attr(attr);
}

void attr_write(struct out *out, const struct perf_event_attr *attr)
{
	struct perf_event_attr written = *attr;

	written.size = WRITTEN_ATTR_SIZE;

	/*
	 * With frame pointers we sample a little of the user stack, to repair the call chain. perf
	 * would unwind it and print each frame twice, so hide these fields. They come last in a
	 * sample, where perf ignores extra bytes.
	 */
	if (!attr->exclude_callchain_user)
		written.sample_type &= ~(u64)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
	out_bytes(out, &written, WRITTEN_ATTR_SIZE);
}

static void name_modifiers(struct out *out, const struct perf_event_attr *attr)
{
	const bool excludes = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	const size_t start = out->size;

	out_char(out, ':');
	if (excludes)
		out_printf(out, "%s%s%s", attr->exclude_kernel ? "" : "k",
			   attr->exclude_user ? "" : "u", attr->exclude_hv ? "" : "h");
	out_repeat(out, 'p', attr->precise_ip);
	if (attr->exclude_host || attr->exclude_guest == (excludes || attr->precise_ip))
		out_printf(out, "%s%s", attr->exclude_host ? "" : "H",
			   attr->exclude_guest ? "" : "G");
	if (out->size == start + 1)
		out->size = start;
}

void attr_name(struct out *out, const struct perf_event_attr *attr)
{
	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		out_string(out,
			   generic_event_name(attr->type, (u32)attr->config) ?: "unknown-hardware");
		break;
	case PERF_TYPE_SOFTWARE:
		out_string(out, generic_event_name(attr->type, attr->config) ?: "unknown-software");
		break;
	case PERF_TYPE_HW_CACHE:
		if (!cache_event_name(out, attr->config))
			out_string(out, "unknown-ext-hardware-cache-type");
		break;
	case PERF_TYPE_RAW:
		out_printf(out, "raw 0x%llx", attr->config);
		break;
	case PERF_TYPE_BREAKPOINT:
		out_printf(out, "mem:0x%llx:%s%s%s", attr->bp_addr,
			   attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
			   attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
			   attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
		break;
	case PERF_TYPE_TRACEPOINT:
		out_printf(out, "tracepoint:%llu", attr->config);
		return;
	default:
		out_printf(out, "unknown attr type: %u", attr->type);
		return;
	}
	name_modifiers(out, attr);
}

/* `names` has a word for each bit from the lowest. */
static void describe_bits(struct out *out, const char *label, u64 bits, const char *names)
{
	const char *separator = "";

	if (bits)
		out_printf(out, ", %s = ", label);
	for (; *names; bits >>= 1) {
		const int length = (int)strcspn(names, " ");

		if (bits & 1) {
			out_printf(out, "%s%.*s", separator, length, names);
			separator = "|";
		}
		names += length + (names[length] == ' ');
	}
}

static void describe_number(struct out *out, const char *label, u64 value, bool hex)
{
	if (value)
		out_printf(out, hex ? ", %s = %#llx" : ", %s = %llu", label, value);
}

#define DECIMAL(member) describe_number(out, #member, attr->member, false)
#define HEX(member) describe_number(out, #member, attr->member, true)

static void describe_flags(struct out *out, const struct perf_event_attr *attr)
{
	static const char *const names[] = {
		"disabled",
		"inherit",
		"pinned",
		"exclusive",
		"exclude_user",
		"exclude_kernel",
		"exclude_hv",
		"exclude_idle",
		"mmap",
		"comm",
		"freq",
		"inherit_stat",
		"enable_on_exec",
		"task",
		"watermark",
		NULL,
		NULL,
		"mmap_data",
		"sample_id_all",
		"exclude_host",
		"exclude_guest",
		"exclude_callchain_kernel",
		"exclude_callchain_user",
		"mmap2",
		"comm_exec",
		"use_clockid",
		"context_switch",
		"write_backward",
		"namespaces",
		"ksymbol",
		"bpf_event",
		"aux_output",
		"cgroup",
		"text_poke",
		"build_id",
		"inherit_thread",
		"remove_on_exec",
		"sigtrap",
		"defer_callchain",
		"defer_output",
	};
	const u64 flags = load_u64(&attr->read_format + 1);

	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++) {
		if (names[bit])
			describe_number(out, names[bit], flags >> bit & 1, false);
		else if (names[bit - 1])
			DECIMAL(precise_ip);
	}
}

void attr_describe(struct out *out, const struct event *event)
{
	static const char *const types[] = {
		"hardware", "software", "tracepoint", "hw-cache", "raw", "breakpoint",
	};
	const struct perf_event_attr *attr = &event->attr;

	out_printf(out, ", type = %u", attr->type);
	if (attr->type < ARRAY_SIZE(types))
		out_printf(out, " (%s)", types[attr->type]);
	DECIMAL(size);
	out_printf(out, ", config = %#llx", attr->config);
	describe_number(out, "{ sample_period, sample_freq }", attr->sample_period, false);
	describe_bits(out, "sample_type", attr->sample_type,
		      "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK "
		      "REGS_USER STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR "
		      "PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT");
	describe_bits(out, "read_format", attr->read_format,
		      "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST");
	describe_flags(out, attr);
	describe_number(out, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events, false);
	DECIMAL(bp_type);
	describe_number(out, "{ bp_addr, config1 }", attr->config1, true);
	describe_number(out, "{ bp_len, config2 }", attr->config2, true);
	describe_bits(out, "branch_sample_type", attr->branch_sample_type,
		      "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND "
		      "CALL_STACK IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE "
		      "COUNTERS");
	HEX(sample_regs_user);
	DECIMAL(sample_stack_user);
	DECIMAL(clockid);
	HEX(sample_regs_intr);
	DECIMAL(aux_watermark);
	DECIMAL(sample_max_stack);
	DECIMAL(aux_sample_size);
}
