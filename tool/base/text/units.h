/* Parsing and printing numbers with units. A parser's failure is a usage error. */
#pragma once

#include "base/clock.h"
#include "base/containers/out.h"
#include "base/containers/vec.h"
#include "base/error.h"

#define MAX_CPUS 8192
#define RANGES_MAX (1 << 20) /* numbers in one list */

/* Decimal, or hexadecimal after 0x. */
int parse_unsigned(const char *text, u64 least, u64 most, u64 *value, struct error *err);

/* 500ms, 1.5s, 2m; also ns, us and h. A bare number is seconds. Zero is refused. */
int parse_duration(const char *text, u64 *ns, struct error *err);

/* 64K, 4M, 1G, 512B; a bare number counts units of `bare_unit` bytes. */
int parse_size(const char *text, u64 bare_unit, u64 *bytes, struct error *err);

/* 0,2-5: appends each number, then sorts the list and drops repeats. */
int parse_ranges(const char *text, u32 most, u32_list *list, struct error *err);

/* Three significant digits: 999ns, 1.42ms, 12.0s; 512B, 4.00KiB, 10.0GiB. */
void out_duration(struct out *out, u64 ns);
void out_size(struct out *out, u64 bytes);
