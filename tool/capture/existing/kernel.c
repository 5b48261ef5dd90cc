#include "capture/existing/existing.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"
#include "capture/sideband/program_details.h"
#include "records/stream/bpf_program.h"
#include "records/stream/build.h"
#include "symbols/kernel/kallsyms.h"

static void add(const struct existing *existing, u32 type, const void *body, size_t size,
		const char *text)
{
	const struct perf_event_header header = {
		.type = type,
		.misc = type == PERF_RECORD_MMAP ? PERF_RECORD_MISC_KERNEL : 0,
	};
	AUTO(out_free) struct out record = {};

	build_sideband(&record, existing->event, header, (struct record_origin){}, body, size,
		       text);
	order_add(existing->order, record.data, record.size);
}

static void add_module(const struct kernel_module *module, void *existing)
{
	const struct mmap_body body = { .pid = NO_TASK,
					.start = module->address,
					.length = module->size };
	AUTO_FREE char *name = xasprintf("[%s]", module->name);

	if (module->address)
		add(existing, PERF_RECORD_MMAP, &body, sizeof(body), name);
}

void existing_kernel(const struct existing *existing)
{
	/* End at _etext: perf takes any BPF program inside this mapping for kernel code. */
	const struct kernel_text text = running_kernel_text(existing->kernel);
	const struct mmap_body body = { .pid = NO_TASK,
					.start = text.start,
					.length = text.end ? text.end - text.start : 0,
					.offset = text.start };

	if (text.start)
		add(existing, PERF_RECORD_MMAP, &body, sizeof(body), "[kernel.kallsyms]_text");
	kernel_each_module(add_module, (void *)existing);
}

int existing_program_ids(u32_list *ids)
{
	for (u32 id = 0; bpf_prog_get_next_id(id, &id) == 0;)
		vec_push(ids, id);
	return errno == ENOENT ? 0 : -1;
}

/* As the kernel's bpf_prog_ksym_set_name() has it. */
static void name_function(const struct bpf_program_details *program, const struct btf *btf,
			  u32 index, struct out *name)
{
	/* The main function has the tag of the whole program, not its own. */
	const u8 *tag = (index ? bpf_program_item(program, BPF_ARRAY_TAGS, index) : NULL) ?:
				program->info.tag;
	const u8 *function = bpf_program_item(program, BPF_ARRAY_FUNC_INFO, index);
	const struct btf_type *type =
		btf && function ?
			btf__type_by_id(
				btf, load_u32(function + offsetof(struct bpf_func_info, type_id))) :
			NULL;

	out_string(name, "bpf_prog_");
	out_hex_bytes(name, tag, BPF_TAG_SIZE, 0);
	if (type)
		out_printf(name, "_%s", btf__name_by_offset(btf, type->name_off));
	else if (program->info.name[0])
		out_printf(name, "_%.*s", BPF_OBJ_NAME_LEN, program->info.name);
}

static void add_symbols(const struct existing *existing, const struct bpf_program_details *program)
{
	const u32 functions = MIN(program->arrays[BPF_ARRAY_ADDRESSES].count,
				  program->arrays[BPF_ARRAY_LENGTHS].count);
	struct btf *btf =
		program->info.btf_id ? btf__load_from_kernel_by_id(program->info.btf_id) : NULL;
	struct bpf_event_body load = { .type = PERF_BPF_EVENT_PROG_LOAD, .id = program->info.id };

	for (u32 i = 0; i < functions; i++) {
		const struct ksymbol_body symbol = {
			.address = load_u64(bpf_program_item(program, BPF_ARRAY_ADDRESSES, i)),
			.length = load_u32(bpf_program_item(program, BPF_ARRAY_LENGTHS, i)),
			.type = PERF_RECORD_KSYMBOL_TYPE_BPF,
		};
		AUTO(out_free) struct out name = {};

		name_function(program, btf, i, &name);
		add(existing, PERF_RECORD_KSYMBOL, &symbol, sizeof(symbol), out_text(&name));
	}
	btf__free(btf);
	memcpy(load.tag, program->info.tag, sizeof(load.tag));
	add(existing, PERF_RECORD_BPF_EVENT, &load, sizeof(load), NULL);
}

void existing_programs(const struct existing *existing, const u32_list *ids)
{
	AUTO(program_details_free) struct program_details details = {};

	/* Skip a program that has been unloaded meanwhile, or cannot be read. */
	vec_for_each(id, ids) {
		AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(*id);
		AUTO(out_free) struct out records = {};
		struct bpf_program_details program;

		if (fd < 0 || !program_details_add(&details, fd, 0, &records) ||
		    !bpf_program_decode(details.body.data, details.body.size, &program))
			continue;
		if (existing->needs->program_details)
			order_add(existing->order, records.data, records.size);
		add_symbols(existing, &program);
	}
}

static void add_if_trampoline(u64 address, const char *name, void *existing)
{
	/* kallsyms has no lengths, and the kernel's own records give these a page. */
	const struct ksymbol_body symbol = {
		.address = address,
		.length = sysconf(_SC_PAGESIZE),
		.type = PERF_RECORD_KSYMBOL_TYPE_BPF,
	};

	if (strncmp(name, "bpf_prog_", 9) != 0)
		add(existing, PERF_RECORD_KSYMBOL, &symbol, sizeof(symbol), name);
}

void existing_trampolines(const struct existing *existing)
{
	running_kernel_each_bpf(existing->kernel, add_if_trampoline, (void *)existing);
}
