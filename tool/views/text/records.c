#include "views/text/records.h"

#include <sys/mman.h>

#include "records/stream/layouts.h"
#include "views/names.h"

#define DUMP_ROW 8
#define DUMP_MARGIN 17

static void put_ids(struct out *out, u32 pid, char separator, u32 tid)
{
	out_signed(out, (s32)pid);
	out_char(out, separator);
	out_signed(out, (s32)tid);
}

static void put_range(struct out *out, const struct mmap_body *map)
{
	put_ids(out, map->pid, '/', map->tid);
	out_printf(out, ": [%#llx(%#llx) @ %#llx", map->start, map->length, map->offset);
}

static void put_mmap(struct out *out, const struct record *record)
{
	const struct mmap_body *map = record->body;

	out_string(out, "MMAP ");
	put_range(out, map);
	out_string(out, record->header->misc & PERF_RECORD_MISC_MMAP_DATA ? "]: r " : "]: x ");
	escape_name(out, map->path);
}

static void put_mmap2(struct out *out, const struct record *record)
{
	const struct mmap2_body *map = record->body;

	out_string(out, "MMAP2 ");
	put_range(out, record->body);
	if (record->header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		out_string(out, " <");
		out_hex_bytes(out, map->build_id, MIN(map->build_id_size, BUILD_ID_MAX), 0);
		out_char(out, '>');
	} else {
		out_printf(out, " %02x:%02x %llu %llu", map->major, map->minor, map->inode,
			   map->inode_generation);
	}
	out_printf(out, "]: %c%c%c%c ", map->prot & PROT_READ ? 'r' : '-',
		   map->prot & PROT_WRITE ? 'w' : '-', map->prot & PROT_EXEC ? 'x' : '-',
		   map->flags & MAP_SHARED ? 's' : 'p');
	escape_name(out, map->path);
}

static void put_comm(struct out *out, const struct record *record)
{
	const struct comm_body *comm = record->body;

	out_string(out,
		   record->header->misc & PERF_RECORD_MISC_COMM_EXEC ? "COMM exec: " : "COMM: ");
	escape_name(out, comm->comm);
	out_char(out, ':');
	put_ids(out, comm->pid, '/', comm->tid);
}

static void put_task(struct out *out, const struct record *record)
{
	const struct task_body *task = record->body;

	out_string(out, record->header->type == PERF_RECORD_FORK ? "FORK(" : "EXIT(");
	put_ids(out, task->pid, ':', task->tid);
	out_string(out, "):(");
	put_ids(out, task->parent_pid, ':', task->parent_tid);
	out_char(out, ')');
}

static void put_switch(struct out *out, const struct record *record)
{
	const bool cpu_wide = record->header->type == PERF_RECORD_SWITCH_CPU_WIDE;
	const bool leaves = record->header->misc & PERF_RECORD_MISC_SWITCH_OUT;
	const bool preempted = record->header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	const struct switch_body *other = record->body;
	size_t start;

	out_string(out, cpu_wide ? "SWITCH_CPU_WIDE " : "SWITCH ");
	out_string(out, !leaves ? "IN         " : preempted ? "OUT preempt" : "OUT        ");
	if (!cpu_wide)
		return;
	out_string(out, leaves ? "  next pid/tid: " : "  prev pid/tid: ");
	start = out->size;
	out_signed(out, (s32)other->other_pid);
	out_align_right(out, start, 5);
	out_char(out, '/');
	start = out->size;
	out_signed(out, (s32)other->other_tid);
	out_align_left(out, start, 5);
}

static void put_lost(struct out *out, const struct record *record)
{
	const struct lost_body *lost = record->body;

	out_string(out, "LOST lost ");
	out_unsigned(out, lost->count);
}

static void put_ksymbol(struct out *out, const struct record *record)
{
	const struct ksymbol_body *symbol = record->body;

	out_printf(out, "KSYMBOL addr %llx len %u type %u flags 0x%x name ", symbol->address,
		   symbol->length, symbol->type, symbol->flags);
	escape_name(out, symbol->name);
}

static void put_bpf_event(struct out *out, const struct record *record)
{
	const struct bpf_event_body *program = record->body;

	out_printf(out, "BPF_EVENT type %u, flags %u, id %u", program->type, program->flags,
		   program->id);
}

void text_sideband(struct out *out, const struct record *record)
{
	static void (*const printers[])(struct out *, const struct record *) = {
		[PERF_RECORD_MMAP] = put_mmap,	     [PERF_RECORD_MMAP2] = put_mmap2,
		[PERF_RECORD_COMM] = put_comm,	     [PERF_RECORD_FORK] = put_task,
		[PERF_RECORD_EXIT] = put_task,	     [PERF_RECORD_LOST] = put_lost,
		[PERF_RECORD_SWITCH] = put_switch,   [PERF_RECORD_SWITCH_CPU_WIDE] = put_switch,
		[PERF_RECORD_KSYMBOL] = put_ksymbol, [PERF_RECORD_BPF_EVENT] = put_bpf_event,
	};
	const u32 type = record->header->type;

	out_string(out, "PERF_RECORD_");
	if (type < ARRAY_SIZE(printers) && printers[type])
		printers[type](out, record);
}

/* As in perf, Latin-1 is printable. These bytes alone cannot encode a control character. */
static bool is_printable(u8 byte)
{
	return (byte >= ' ' && byte <= '~') || byte >= 0xa0;
}

/* Printable characters, then one NUL or more, and nothing else. */
static bool is_padded_string(const u8 *data, size_t size)
{
	size_t at = 0;

	while (at < size && is_printable(data[at]))
		at++;
	if (at == size)
		return false;
	while (at < size && !data[at])
		at++;
	return at == size;
}

static void put_dump_row(struct out *out, const u8 *row, size_t size)
{
	out_char(out, ' ');
	out_hex_bytes(out, row, size, ' ');
	out_repeat(out, ' ', (DUMP_ROW - size) * 3 + 2);
	for (size_t i = 0; i < size; i++)
		out_char(out, (char)(is_printable(row[i]) ? row[i] : '.'));
	out_repeat(out, ' ', DUMP_ROW - size);
}

static void put_margin(struct out *out, const char *title)
{
	out_repeat(out, ' ', DUMP_MARGIN - strlen(title));
	out_string(out, title);
	out_char(out, ' ');
}

void text_bpf_output(struct out *out, const u8 *data, size_t size)
{
	out_char(out, '\n');
	for (size_t at = 0; at < size; at += DUMP_ROW) {
		put_margin(out, at ? "" : "BPF output:");
		out_hex_in(out, at, 4, '0');
		out_char(out, ':');
		put_dump_row(out, data + at, MIN(size - at, DUMP_ROW));
		out_char(out, '\n');
	}
	if (!is_padded_string(data, size))
		return;
	put_margin(out, "BPF string:");
	out_char(out, '"');
	out_string(out, (const char *)data);
	out_string(out, "\"\n");
}
