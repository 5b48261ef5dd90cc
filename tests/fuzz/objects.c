/* A compiled script, as far as it goes without the kernel, and the explanation of its refusal. */
#include "base/alloc.h"
#include "base/guard.h"
#include "probes/sections.h"
#include "script/explain/libbpf_log.h"
#include "script/explain/refusal.h"
#include "script/patch/flow.h"
#include "symbols/elf/file.h"

#include "targets.h"

static void read_program(struct bpf_program *program)
{
	struct probe probe = { .program = program };
	struct code code = { .insns = { .items = (struct bpf_insn *)bpf_program__insns(program),
					.count = bpf_program__insn_cnt(program) } };
	AUTO(flow_free) struct flow flow = {};
	struct error err;

	section_parse(&probe, &err);
	free(probe.target);
	flow_analyze(&code, &flow);
}

PRINTF_LIKE(1) static void warn_as_libbpf(const char *format, ...)
{
	const libbpf_print_fn_t print = libbpf_set_print(NULL);
	va_list values;

	libbpf_set_print(print);
	va_start(values, format);
	print(LIBBPF_WARN, format, values);
	va_end(values);
}

/* The object brings the verifier's log along, in a section of that name. */
static void explain_refusal(const struct script *script, const struct bpf_program *program)
{
	AUTO(elf_file_close) struct elf_file file = {};
	AUTO_FREE char *log = NULL;
	struct elf_section section;
	const Elf_Data *data;
	struct error err;

	if (!elf_file_open(&file, elf_image_fd(script->image.data, script->image.size)) ||
	    !elf_section_named(&file, "log", &section) || !(data = elf_section_data(&section)))
		return;
	log = xstrndup(data->d_buf, data->d_size);
	libbpf_log_clear();
	warn_as_libbpf("prog '%s': BPF program load failed\n", bpf_program__name(program));
	errno = EINVAL;
	refusal_explain(script->object, script->name, &script->image, log, &err);
}

void open_compiled_script(struct cursor input)
{
	AUTO_CLOSE int fd = elf_image_fd(input.at, cursor_left(&input));
	AUTO_FREE char *path = xasprintf("/dev/fd/%d", fd);
	AUTO(scripts_close) script_list scripts = {};
	struct cursor rest = input;
	struct bpf_program *program;
	struct error err;

	/* Anything else would be taken for source, and go to clang. */
	if (memcmp(cursor_take(&rest, SELFMAG), ELFMAG, SELFMAG) != 0 ||
	    scripts_open(&scripts, &(struct script_source){ .path = path }, 1,
			 &(struct script_options){}, &err))
		return;
	bpf_object__for_each_program(program, scripts.items[0]->object) {
		read_program(program);
		explain_refusal(scripts.items[0], program);
	}
}
