/* What the flight recorder keeps, and when it writes that out. */
#pragma once

#include "base/containers/vec.h"

#define KEEP_SIZE_DEFAULT (256ULL << 20)
#define MAX_DUMPS_DEFAULT 10

struct flight_options {
	u64 keep_ns;	      /* 0 for as long as fits */
	u64 keep_size;	      /* 0 if there is no flight recorder */
	u64 after_ns;	      /* from a trigger to the end of its dump */
	u32 max_dumps;	      /* that stay on disk */
	string_list triggers; /* names of events, or patterns */
	bool scripts_call_dump;
};
