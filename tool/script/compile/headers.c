#include "script/compile/headers.h"

#include "base/embed.h"

#define HEADER(number, name, file) EMBED(header_##number, file);
#include "headers.inc"
#undef HEADER

const struct header built_in_headers[] = {
#define HEADER(number, name, file) { name, header_##number, header_##number##_end },
#include "headers.inc"
#undef HEADER
};

const size_t built_in_header_count = ARRAY_SIZE(built_in_headers);
