#include "probes/usdt/operand.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"

#define DIGITS "0123456789"
#define PAGE_OFFSET_MASK 0xfff

static const char unknown_form[] = "its form is unknown";
static const char unsaved_register[] = "the kernel does not give probes that register";
static const char unknown_symbol[] = "the file has no such symbol, or several";

struct parser {
	const char *at;
	const struct operand_site *site;
	struct location location;
	u32 register_size; /* if the operand is a register */
	bool has_address;  /* the offset includes an address as linked */
	const char *obstacle;
};

struct named_register {
	u8 number, size;
	bool is_high_byte;
};

static bool give_up(struct parser *parser, const char *obstacle)
{
	parser->obstacle = parser->obstacle ?: obstacle;
	return false;
}

static bool accept(struct parser *parser, const char *text)
{
	parser->at += strspn(parser->at, " ");
	if (!starts_with(parser->at, text))
		return false;
	parser->at += strlen(text);
	return true;
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (isalnum((u8)text[length]) || (text[length] && strchr("_.$", text[length])) ||
	       (u8)text[length] >= 0x80)
		length++;
	return length;
}

static bool is_word(const char *text, const char *word)
{
	return word_length(text) == strlen(word) && !strncasecmp(text, word, strlen(word));
}

static bool take_number(struct parser *parser, u64 *value)
{
	char *end;

	parser->at += strspn(parser->at, " ");
	if (!isdigit((u8)*parser->at))
		return false;
	*value = strtoull(parser->at, &end, 0);
	parser->at = end;
	return true;
}

/* Whether the word is a letter or more, then a number: xmm3, v12. */
static bool is_numbered(const char *text, const char *prefix, u32 *number)
{
	const char *digits = text + strlen(prefix);

	if (!starts_with(text, prefix) || !isdigit((u8)*digits) ||
	    strspn(digits, DIGITS) != word_length(digits) || word_length(digits) > 2)
		return false;
	*number = strtoul(digits, NULL, 10);
	return true;
}

static bool find_x86_register(const char *text, struct named_register *found)
{
	static const struct {
		u8 number;
		const char *names[5]; /* of 8, 4, 2 and 1 bytes, and the high byte */
	} registers[] = {
		{ X86_AX, { "rax", "eax", "ax", "al", "ah" } },
		{ X86_BX, { "rbx", "ebx", "bx", "bl", "bh" } },
		{ X86_CX, { "rcx", "ecx", "cx", "cl", "ch" } },
		{ X86_DX, { "rdx", "edx", "dx", "dl", "dh" } },
		{ X86_SI, { "rsi", "esi", "si", "sil" } },
		{ X86_DI, { "rdi", "edi", "di", "dil" } },
		{ X86_BP, { "rbp", "ebp", "bp", "bpl" } },
		{ X86_SP, { "rsp", "esp", "sp", "spl" } },
		{ X86_R8, { "r8", "r8d", "r8w", "r8b" } },
		{ X86_R9, { "r9", "r9d", "r9w", "r9b" } },
		{ X86_R10, { "r10", "r10d", "r10w", "r10b" } },
		{ X86_R11, { "r11", "r11d", "r11w", "r11b" } },
		{ X86_R12, { "r12", "r12d", "r12w", "r12b" } },
		{ X86_R13, { "r13", "r13d", "r13w", "r13b" } },
		{ X86_R14, { "r14", "r14d", "r14w", "r14b" } },
		{ X86_R15, { "r15", "r15d", "r15w", "r15b" } },
		{ X86_IP, { "rip" } },
	};
	u32 number;

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		for (u32 width = 0; width < 5 && registers[i].names[width]; width++) {
			*found = (struct named_register){ registers[i].number, 8 >> width ?: 1,
							  width == 4 };
			if (is_word(text, registers[i].names[width]))
				return true;
		}
	}
	*found = (struct named_register){};
	return is_numbered(text, "xmm", &number) || is_numbered(text, "ymm", &number) ||
	       is_numbered(text, "mm", &number) || is_word(text, "st");
}

/* The name says nothing of the operand's size: gcc prints x1 for an int. */
static bool find_arm64_register(const char *text, struct named_register *found)
{
	u32 number;

	*found = (struct named_register){ .size = sizeof(u64) };
	if (is_word(text, "sp")) {
		found->number = ARM64_SP;
		return true;
	}
	if (is_numbered(text, "x", &number) || is_numbered(text, "w", &number)) {
		found->number = number < 31 ? ARM64_X0 + number : 0;
		return true;
	}
	return *text && strchr("vqdshb", *text) && is_numbered(text + 1, "", &number);
}

static bool take_register(struct parser *parser, struct named_register *found)
{
	const bool has_prefix = accept(parser, "%");

	if (!(parser->site->machine == EM_AARCH64 ? find_arm64_register(parser->at, found) :
						    find_x86_register(parser->at, found)))
		return has_prefix && give_up(parser, unsaved_register);
	if (!found->number)
		return give_up(parser, unsaved_register);
	parser->at += word_length(parser->at);
	return true;
}

static bool take_register_operand(struct parser *parser)
{
	struct named_register found;

	if (!take_register(parser, &found))
		return false;
	parser->location.kind = LOCATION_VALUE;
	parser->location.base = found.number;
	parser->location.flags |= found.is_high_byte ? LOCATION_HIGH_BYTE : 0;
	parser->register_size = found.size;
	return true;
}

/* x86 puts what it wants of a symbol after it. */
static bool take_modifier(struct parser *parser, enum symbol_use *use)
{
	static const struct {
		const char *name;
		enum symbol_use use;
	} modifiers[] = {
		{ "gotoff", SYMBOL_FROM_GOT },	    { "gotpcrel", SYMBOL_GOT_SLOT },
		{ "tpoff", SYMBOL_FROM_THREAD },    { "ntpoff", SYMBOL_FROM_THREAD },
		{ "dtpoff", SYMBOL_FROM_TLS_BASE },
	};

	if (!accept(parser, "@"))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(modifiers); i++) {
		if (is_word(parser->at, modifiers[i].name)) {
			parser->at += word_length(parser->at);
			*use = modifiers[i].use;
			return true;
		}
	}
	return false;
}

/* Adds a number or a symbol to the offset. */
static bool take_term(struct parser *parser, bool is_negative, enum symbol_use use)
{
	u64 value;

	if (!take_number(parser, &value)) {
		AUTO_FREE char *symbol = xstrndup(parser->at, word_length(parser->at));

		parser->at += strlen(symbol);
		if (!*symbol || is_negative || parser->has_address || !take_modifier(parser, &use))
			return false;
		if (!parser->site->resolve(parser->site, symbol, use, &value))
			return give_up(parser, unknown_symbol);
		parser->has_address = use == SYMBOL_ADDRESS || use == SYMBOL_GOT_SLOT;
	}
	parser->location.offset = (s64)(parser->location.offset + (is_negative ? -value : value));
	return true;
}

static bool take_sum(struct parser *parser, enum symbol_use use)
{
	bool is_negative = accept(parser, "-");

	do {
		if (!take_term(parser, is_negative, use))
			return false;
		is_negative = accept(parser, "-");
	} while (is_negative || accept(parser, "+"));
	return true;
}

static bool take_scale(struct parser *parser)
{
	u64 factor;

	if (!take_number(parser, &factor) || __builtin_popcountll(factor) != 1 || factor > 8)
		return false;
	parser->location.scale = __builtin_ctzll(factor);
	return true;
}

static bool take_address_register(struct parser *parser, u8 *number)
{
	struct named_register found;

	if (!take_register(parser, &found))
		return false;
	*number = found.number;
	parser->location.flags |= found.size == sizeof(u32) ? LOCATION_ADDRESS_32 : 0;
	return true;
}

/* Only the segment of thread-locals has a base that we can know. */
static void take_segment(struct parser *parser)
{
	const bool is_32_bit = parser->site->machine == EM_386;

	if (accept(parser, is_32_bit ? "%gs:" : "%fs:") ||
	    accept(parser, is_32_bit ? "gs:" : "fs:"))
		parser->location.flags |= is_32_bit ? LOCATION_GS : LOCATION_FS;
}

/* $5, %eax, or %fs:symbol+8(%rdi,%rsi,4) with any part left out. */
static bool take_att_operand(struct parser *parser)
{
	struct location *location = &parser->location;

	location->kind = LOCATION_VALUE;
	if (accept(parser, "$"))
		return take_sum(parser, SYMBOL_ADDRESS);
	take_segment(parser);
	if (*parser->at == '%')
		return !location->flags && take_register_operand(parser);
	location->kind = LOCATION_MEMORY;
	if (*parser->at != '(' && !take_sum(parser, SYMBOL_ADDRESS))
		return false;
	if (!accept(parser, "("))
		return true;
	if (*parser->at != ',' && !take_address_register(parser, &location->base))
		return false;
	if (accept(parser, ",") && (!take_address_register(parser, &location->index) ||
				    (accept(parser, ",") && !take_scale(parser))))
		return false;
	return accept(parser, ")");
}

static bool take_intel_term(struct parser *parser, bool is_negative)
{
	struct location *location = &parser->location;
	const size_t digits = strspn(parser->at, DIGITS);
	bool is_scaled = digits && parser->at[digits] == '*'; /* clang: 4*rsi; gcc: rsi*4 */
	u8 number;

	if (is_scaled && !(take_scale(parser) && accept(parser, "*")))
		return false;
	if (!take_address_register(parser, &number))
		return !is_scaled && take_term(parser, is_negative, SYMBOL_ADDRESS);
	if (accept(parser, "*") && !(is_scaled = take_scale(parser)))
		return false;
	if (is_negative || ((is_scaled || location->base) && location->index))
		return false;
	*(is_scaled || location->base ? &location->index : &location->base) = number;
	return true;
}

/* With -masm=intel: 5, eax, or DWORD PTR fs:symbol[rdi+8+rsi*4]. */
static bool take_intel_operand(struct parser *parser)
{
	const char *size_end = strcasestr(parser->at, " ptr ");
	bool is_negative;

	if (!size_end && !strchr(parser->at, '[')) {
		parser->location.kind = LOCATION_VALUE;
		accept(parser, "OFFSET FLAT:");
		return take_register_operand(parser) || take_sum(parser, SYMBOL_ADDRESS);
	}
	parser->location.kind = LOCATION_MEMORY;
	parser->at = size_end ? size_end + strlen(" ptr ") : parser->at;
	take_segment(parser);
	if (*parser->at != '[' && !take_sum(parser, SYMBOL_ADDRESS))
		return false;
	if (!accept(parser, "["))
		return true;
	is_negative = accept(parser, "-");
	do {
		parser->at += strspn(parser->at, " ");
		if (!take_intel_term(parser, is_negative))
			return false;
		is_negative = accept(parser, "-");
	} while (is_negative || accept(parser, "+"));
	return accept(parser, "]");
}

/* x1, x1, lsl 3, or w1, sxtw 2. */
static bool take_arm64_index(struct parser *parser)
{
	struct location *location = &parser->location;
	u64 shift = 0;

	if (!accept(parser, ","))
		return true;
	if (accept(parser, "sxtw"))
		location->flags |= LOCATION_INDEX_32 | LOCATION_INDEX_SIGNED;
	else if (accept(parser, "uxtw"))
		location->flags |= LOCATION_INDEX_32;
	else if (!accept(parser, "lsl") && !accept(parser, "sxtx"))
		return false;
	accept(parser, "#");
	take_number(parser, &shift);
	location->scale = shift;
	return shift <= 4;
}

/* A number, or the low bits of an address whose page is in the base register. */
static bool take_arm64_offset(struct parser *parser)
{
	enum symbol_use use = SYMBOL_ADDRESS;

	accept(parser, "#");
	if (accept(parser, ":got_lo12:"))
		use = SYMBOL_GOT_SLOT;
	else if (accept(parser, ":tprel_lo12_nc:") || accept(parser, ":tprel_lo12:"))
		use = SYMBOL_FROM_THREAD;
	else if (!accept(parser, ":lo12:"))
		return take_sum(parser, use);
	if (!take_sum(parser, use))
		return false;
	parser->location.offset &= PAGE_OFFSET_MASK;
	parser->has_address = false;
	return true;
}

static bool take_arm64_operand(struct parser *parser)
{
	struct location *location = &parser->location;

	location->kind = LOCATION_VALUE;
	if (accept(parser, "xzr") || accept(parser, "wzr"))
		return true;
	if (!accept(parser, "["))
		return take_register_operand(parser) || take_arm64_offset(parser);
	location->kind = LOCATION_MEMORY;
	if (!take_address_register(parser, &location->base))
		return false;
	if (accept(parser, ",") &&
	    !(take_address_register(parser, &location->index) ? take_arm64_index(parser) :
								take_arm64_offset(parser)))
		return false;
	return accept(parser, "]");
}

/* The file may be loaded anywhere, but a probe's ip is the address of its site. */
static bool relocate(struct parser *parser)
{
	const struct operand_site *site = parser->site;
	struct location *location = &parser->location;
	const u8 ip = site->machine == EM_AARCH64 ? ARM64_PC : X86_IP;

	if (!parser->has_address)
		return location->base != ip;
	if (location->base && location->base != ip)
		return !site->is_movable;
	location->base = ip;
	location->offset = (s64)(location->offset - site->address);
	return true;
}

static bool take_operand(struct parser *parser, bool is_intel)
{
	switch (parser->site->machine) {
	case EM_AARCH64:
		return take_arm64_operand(parser);
	case EM_386:
	case EM_X86_64:
		return is_intel ? take_intel_operand(parser) : take_att_operand(parser);
	default:
		return false;
	}
}

static void locate(struct usdt_argument *argument, const struct operand_site *site, bool is_intel)
{
	AUTO_FREE char *operand = xstrndup(argument->operand, argument->operand_length);
	struct parser parser = { .at = operand, .site = site };
	struct location *location = &parser.location;

	if (!take_operand(&parser, is_intel) || *parser.at || !relocate(&parser))
		give_up(&parser, unknown_form);
	if (__builtin_popcount(argument->size) != 1 || argument->size > sizeof(u64))
		give_up(&parser, "it does not fit in 64 bits");
	if (site->machine == EM_386 && parser.register_size && argument->size > sizeof(u32))
		give_up(&parser, "the note names only one of its two registers");
	argument->obstacle = parser.obstacle;
	if (parser.obstacle)
		return;
	location->size = MIN(argument->size, parser.register_size ?: sizeof(u64));
	location->flags |= argument->type == 's' ? LOCATION_SIGNED : 0;
	if (site->machine == EM_386 && location->kind == LOCATION_MEMORY)
		location->flags |= LOCATION_ADDRESS_32;
	argument->location = *location;
}

/* The length of the -4@ or 8f@ at the start of the text, or 0. */
static size_t prefix_length(const char *text)
{
	const char *digits = text + (*text == '-');
	const char *end = digits + strspn(digits, DIGITS);

	if (end == digits)
		return 0;
	end += *end == 'f';
	return *end == '@' ? end + 1 - text : 0;
}

/* Operands may hold spaces. The oldest notes have no sizes, and none of those. */
static size_t operand_length(const char *text, bool has_sizes)
{
	size_t length = 0;

	while (text[length] && !(text[length] == ' ' && (!has_sizes || !text[length + 1] ||
							 prefix_length(text + length + 1))))
		length++;
	return length;
}

/*
 * A note that has only numbers and symbols looks the same in both syntaxes. Compilers do not pass
 * numbers as addresses, but on 32-bit x86 they do pass a variable as its bare name.
 */
static bool is_intel_syntax(const char *operand, size_t length, bool note_has_att)
{
	AUTO_FREE char *text = xstrndup(operand, length);
	struct named_register ignored;

	return !note_has_att && (strpbrk(text, " [") || find_x86_register(text, &ignored) ||
				 strspn(text, "-" DIGITS) == length);
}

u32 usdt_arguments_parse(const char *text, const struct operand_site *site,
			 struct usdt_argument *arguments)
{
	const bool has_att = strchr(text, '%') || strstr(text, "@$") || *text == '$';
	u32 count = 0;

	for (; *(text += strspn(text, " ")) && count < USDT_ARGUMENTS_MAX; count++) {
		struct usdt_argument *argument = &arguments[count];
		const size_t prefix = prefix_length(text);
		const size_t length = operand_length(text + prefix, prefix);

		*argument = (struct usdt_argument){
			.type = *text == '-' && prefix ? 's' : 'u',
			.size = site->machine == EM_386 ? sizeof(u32) : sizeof(u64),
			.operand = text + prefix,
			.operand_length = (int)length,
		};
		if (prefix)
			argument->size = MIN(strtoull(text + (*text == '-'), NULL, 10), UINT8_MAX);
		if (prefix && text[prefix - 2] == 'f')
			argument->type = 'f';
		locate(argument, site, is_intel_syntax(argument->operand, length, has_att));
		text += prefix + length;
	}
	return count;
}
