#include "script/compile/tracepoint_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <ctype.h>
#include <event-parse.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "kernel/btf.h"
#include "kernel/names.h"
#include "kernel/tracefs.h"
#include "script/compile/mentions.h"

#define TAG_PREFIX "tracepoint__"
#define PADDING_PREFIX "btl_padding"
#define KEEP_IN_OBJECT "__attribute__((section(\".rodata.btl\"), used))"

/* The fields in a tracepoint's format file. */
struct format_file {
	struct tep_handle *parser;
	const struct tep_format_field *fields, *end;
};

#define for_each_field(field, format)                                                         \
	for (const struct tep_format_field *field = (format)->fields; field != (format)->end; \
	     field = field->next)

static char c_letter(char c)
{
	return isalnum((u8)c) ? c : '_';
}

bool tracepoint_names_agree(const char *a, const char *b)
{
	for (; *a && *b; a++, b++)
		if (c_letter(*a) != c_letter(*b))
			return false;
	return *a == *b;
}

char *tracepoint_tag(const char *tracepoint)
{
	const int system = (int)strcspn(tracepoint, "/");
	char *tag = xasprintf(TAG_PREFIX "%.*s__%s", system, tracepoint, tracepoint + system + 1);

	for (char *at = tag; *at; at++)
		*at = c_letter(*at);
	return tag;
}

static void format_free(struct format_file *format)
{
	if (format->parser)
		tep_free(format->parser);
}

static int format_read(const char *tracepoint, struct format_file *format, struct error *err)
{
	AUTO_FREE char *path = xasprintf("events/%s/format", tracepoint);
	AUTO(out_free) struct out text = { 0 };
	struct tep_event *event = NULL;

	if (tracefs_read(path, &text, err))
		return -1;
	tep_set_loglevel(TEP_LOG_NONE);
	format->parser = tep_alloc();
	if (format->parser)
		tep_parse_format(format->parser, &event, text.data, text.size, "");
	if (!event)
		return fail(err, "cannot parse the format of %s", tracepoint);
	format->fields = event->format.fields;
	/*
	 * Recent kernels append a system call's strings to its format, but BPF programs get only
	 * the arguments.
	 */
	for (struct tep_format_field *field = event->format.fields; field && !format->end;
	     field = field->next)
		if (starts_with(tracepoint, "syscalls/") && field->flags & TEP_FIELD_IS_DYNAMIC)
			format->end = field;
	return 0;
}

static const char *unqualified(const char *type)
{
	return starts_with(type, "const ") ? type + strlen("const ") : type;
}

/* A system call's format gives every argument 8 unsigned bytes. Use its declared type instead. */
static void narrow_argument(const char *type, u32 *size, bool *is_signed)
{
	const struct btf_type *named;

	if (!strcmp(type, "int") || !strcmp(type, "unsigned int") || !strcmp(type, "unsigned") ||
	    starts_with(type, "enum ")) {
		*size = sizeof(int);
		*is_signed = *type == 'i';
	} else if (strstr(type, "long")) {
		*is_signed = !starts_with(type, "unsigned");
	} else if ((named = kernel_resolve_typedef(type)) && btf_is_int(named)) {
		*size = MIN(named->size, *size);
		*is_signed = btf_int_encoding(named) & BTF_INT_SIGNED;
	}
}

static void declare_integer(struct out *out, u32 size, bool is_signed)
{
	static const char *const names[] = {
		[1] = "char", [2] = "short", [4] = "int", [8] = "long"
	};

	out_printf(out, "%s%s ",
		   !is_signed ? "unsigned " :
		   size == 1  ? "signed " :
				"",
		   names[size]);
}

static bool is_integer_size(u32 size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* Pointers to typedefs become void pointers, since these types may be declared before vmlinux.h. */
static void declare_pointer(struct out *out, const char *type)
{
	const char *base = unqualified(type);

	if (starts_with(base, "struct ") || starts_with(base, "char ") ||
	    starts_with(base, "void "))
		out_printf(out, "%s%s", type, type[strlen(type) - 1] == '*' ? "" : " ");
	else
		out_string(out, "const void *");
}

static void declare_array(struct out *out, const struct tep_format_field *field)
{
	const bool typed =
		field->flags & TEP_FIELD_IS_ARRAY && is_integer_size(field->elementsize) &&
		field->size % field->elementsize == 0 && field->offset % field->elementsize == 0;
	const u32 element = typed ? field->elementsize : 1;

	if (starts_with(unqualified(field->type), "char") && element == 1)
		out_string(out, "char ");
	else
		declare_integer(out, element, typed && field->flags & TEP_FIELD_IS_SIGNED);
	out_printf(out, "%s[%u]", field->name, field->size / element);
}

/* The struct that stands for a field whose data follows the record; "" for any other field. */
static const char *locator_tag(const struct tep_format_field *field)
{
	if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
		return "";
	return starts_with(field->type, "__rel_loc") ? "btl_rel_loc" : "btl_data_loc";
}

/* Returns the size of what it declared. */
static u32 declare_field(struct out *out, const char *tracepoint,
			 const struct tep_format_field *field)
{
	bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;
	u32 size = field->size;

	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		out_printf(out, "struct %s ", locator_tag(field));
	} else if (field->flags & TEP_FIELD_IS_ARRAY || !is_integer_size(size) ||
		   field->offset % size) {
		declare_array(out, field);
		return size;
	} else if (strchr(field->type, '*') && size == sizeof(void *)) {
		declare_pointer(out, field->type);
	} else {
		if (starts_with(tracepoint, "syscalls/"))
			narrow_argument(unqualified(field->type), &size, &is_signed);
		declare_integer(out, size, is_signed);
	}
	out_string(out, field->name);
	return size;
}

static int declare_struct(struct out *out, const char *tracepoint, struct error *err)
{
	AUTO(format_free) struct format_file format = { 0 };
	AUTO_FREE char *tag = tracepoint_tag(tracepoint);
	u32 end = 0;

	if (format_read(tracepoint, &format, err))
		return -1;
	out_printf(out, "struct %s {\n", tag);
	for_each_field(field, &format) {
		if ((u32)field->offset < end)
			continue;
		if ((u32)field->offset > end)
			out_printf(out, "\tchar " PADDING_PREFIX "%u[%u];\n", end,
				   field->offset - end);
		out_char(out, '\t');
		end = field->offset + declare_field(out, tracepoint, field);
		out_string(out, ";\n");
	}
	/* clang leaves a type out of BTF if only casts use it, and then nothing could be compared.
	 */
	out_printf(out, "};\nstatic struct %s *const btl_keep_%s " KEEP_IN_OBJECT ";\n", tag, tag);
	return 0;
}

int tracepoint_fields_describe(const char *tracepoint, const char *indent, struct out *out,
			       struct error *err)
{
	AUTO(format_free) struct format_file format = { 0 };

	if (format_read(tracepoint, &format, err))
		return -1;
	for_each_field(field, &format) {
		out_string(out, indent);
		if (field->flags & TEP_FIELD_IS_DYNAMIC)
			out_printf(out, "%s %s", field->type, field->name);
		else
			declare_field(out, tracepoint, field);
		out_char(out, '\n');
	}
	return 0;
}

static int refuse_unknown(const char *tracepoint, const site_list *all, struct error *err)
{
	fail(err, "the kernel has no tracepoint %s", tracepoint);
	return sites_suggest(all, tracepoint, err);
}

int tracepoint_argument(const char *tracepoint, u32 number, struct out *out, u32 *count,
			struct error *err)
{
	AUTO(format_free) struct format_file format = { 0 };
	const site_list *all;

	if (format_read(tracepoint, &format, err))
		return err->code == ENOENT && (all = kernel_tracepoints(err)) ?
			       refuse_unknown(tracepoint, all, err) :
			       -1;
	*count = 0;
	for_each_field(field, &format)
		if (strcmp(field->name, "__syscall_nr") != 0 && (*count)++ == number)
			out_printf(out, *locator_tag(field) ? "tracepoint_data(%s)" : "ctx->%s",
				   field->name);
	return 0;
}

static int declare_tagged(struct out *out, const char *tag, struct error *err)
{
	const char *system = tag + strlen(TAG_PREFIX), *name = strstr(system, "__");
	AUTO_FREE char *likely =
		name ? xasprintf("%.*s/%s", (int)(name - system), system, name + 2) : NULL;
	const site_list *all;

	if (!likely || !declare_struct(out, likely, err))
		return 0;
	if (err->code != ENOENT || !(all = kernel_tracepoints(err)))
		return error_prefix(err, "cannot make the type of tracepoint %s", likely);
	vec_for_each(site, all)
		if (tracepoint_names_agree(site->name, likely))
			return declare_struct(out, site->name, err);
	return refuse_unknown(likely, all, err);
}

int tracepoint_types_generate(const struct mentions *mentions, struct out *header,
			      struct error *err)
{
	vec_for_each(entry, &mentions->names.entries) {
		const struct interned *name = *entry;

		if ((name->value & (MENTION_TAG | MENTION_DEFINITION)) != MENTION_TAG ||
		    !starts_with(name->bytes, TAG_PREFIX))
			continue;
		if (!header->size)
			out_string(header,
				   "struct btl_data_loc { unsigned short offset, size; };\n"
				   "struct btl_rel_loc { unsigned short distance, size; };\n");
		if (declare_tagged(header, name->bytes, err))
			return -1;
	}
	return 0;
}

static const char *name_of(const struct btf *btf, u32 offset)
{
	return btf__name_by_offset(btf, offset) ?: "";
}

/* Skips typedefs and qualifiers. */
static const struct btf_type *resolve(const struct btf *btf, u32 id)
{
	return btf__type_by_id(btf, MAX(btf__resolve_type(btf, id), 0));
}

/* A generated type starts with our padding. One that the script defines itself does not. */
static bool is_generated(const struct btf *btf, const struct btf_type *type)
{
	return btf_is_struct(type) && btf_vlen(type) &&
	       starts_with(name_of(btf, btf_members(type)->name_off), PADDING_PREFIX);
}

/* The type that was generated for `tracepoint` (system/name), or NULL. */
static const struct btf_type *generated_type(const struct btf *btf, const char *tracepoint)
{
	AUTO_FREE char *tag = strchr(tracepoint, '/') ? tracepoint_tag(tracepoint) : NULL;
	const int id = tag ? btf__find_by_name_kind(btf, tag, BTF_KIND_STRUCT) : 0;
	const struct btf_type *type = btf__type_by_id(btf, MAX(id, 0));

	return is_generated(btf, type) ? type : NULL;
}

/*
 * The generated type that the program's parameter points to, which --attach may have aimed at
 * another tracepoint. A program that takes a void pointer may cast it to the type of the tracepoint
 * in its section's name, or else to this one's.
 */
static const struct btf_type *context_type(const struct btf *btf, const struct bpf_program *program,
					   const char *tracepoint)
{
	const char *target = strchr(bpf_program__section_name(program), '/');
	const int function = btf__find_by_name_kind(btf, bpf_program__name(program), BTF_KIND_FUNC);
	const struct btf_type *type =
		btf__type_by_id(btf, function > 0 ? btf__type_by_id(btf, function)->type : 0);

	if (type && btf_is_func_proto(type) && btf_vlen(type)) {
		type = resolve(btf, btf_params(type)->type);
		if (btf_is_ptr(type) && is_generated(btf, resolve(btf, type->type)))
			return resolve(btf, type->type);
	}
	return (target ? generated_type(btf, target + 1) : NULL) ?: generated_type(btf, tracepoint);
}

static bool is_in_format(const struct compiled_field *compiled, const char *locator,
			 const char *tracepoint, const struct format_file *format)
{
	AUTO(out_free) struct out ignored = { 0 };

	for_each_field(field, format)
		if (!strcmp(field->name, compiled->name))
			return compiled->offset == (u32)field->offset &&
			       compiled->size == declare_field(&ignored, tracepoint, field) &&
			       !strcmp(locator, locator_tag(field));
	return false;
}

int tracepoint_types_compare(const struct btf *btf, const struct bpf_program *program,
			     const char *tracepoint, compiled_field_list *fields, struct error *err)
{
	AUTO(format_free) struct format_file format = { 0 };
	const struct btf_type *type = btf ? context_type(btf, program, tracepoint) : NULL;

	if (!type)
		return 0;
	if (format_read(tracepoint, &format, err))
		return -1;
	for (u32 i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		const struct btf_type *declared = resolve(btf, member->type);
		struct compiled_field field = {
			.name = name_of(btf, member->name_off),
			.offset = btf_member_bit_offset(type, i) / 8,
			.size = btf__resolve_size(btf, member->type),
			.is_locator = btf_is_struct(declared),
		};
		const char *locator = field.is_locator ? name_of(btf, declared->name_off) : "";

		field.has_moved = !is_in_format(&field, locator, tracepoint, &format);
		if (!starts_with(field.name, PADDING_PREFIX))
			vec_push(fields, field);
	}
	return 0;
}
