/* The arguments in a USDT note: operands as gcc and clang print them for the assembler. */
#pragma once

#include "probes/arguments/location.h"

#define USDT_ARGUMENTS_MAX 12

/* What an operand wants to know of a symbol. */
enum symbol_use {
	SYMBOL_ADDRESS,
	SYMBOL_FROM_GOT,      /* its distance from the GOT */
	SYMBOL_GOT_SLOT,      /* the address of its entry there */
	SYMBOL_FROM_THREAD,   /* of a thread-local: its distance from the thread pointer */
	SYMBOL_FROM_TLS_BASE, /* and from where __tls_get_addr() puts its module */
};

struct operand_site {
	u16 machine; /* EM_X86_64, EM_386 or EM_AARCH64 */
	u64 address;
	bool is_movable; /* the file is a PIE or a library */
	bool (*resolve)(const struct operand_site *site, const char *symbol, enum symbol_use use,
			u64 *value);
	const void *context;
};

struct usdt_argument {
	struct location location;
	char type;	     /* s, u or f */
	u32 size;	     /* in bytes */
	const char *operand; /* within the note */
	int operand_length;
	const char *obstacle; /* why the location is unknown */
};

/* Returns how many there are, up to USDT_ARGUMENTS_MAX. */
u32 usdt_arguments_parse(const char *text, const struct operand_site *site,
			 struct usdt_argument *arguments);
