/* libbpf's messages. They are saved for explaining failures, and printed only under -v. */
#pragma once

#include "base/types.h"

/* May be called again. Once verbose, it stays so. */
void libbpf_log_start(bool verbose);

bool libbpf_log_is_verbose(void);

void libbpf_log_clear(void);

/* This thread's warnings since libbpf_log_clear(), valid until it next calls libbpf. */
const char *libbpf_log_text(void);
