/* Recognising scripts written for bpftrace, bcc's Python front end, or libbpf before 1.0. */
#pragma once

#include "base/error.h"

/* For source that did not compile. If it is in such a dialect, fills `err` and returns -1. */
int dialect_refuse(const char *script, const char *source, struct error *err);

/* The same for a map in SEC("maps"), in preprocessed source: it compiles, but never loads. */
int dialect_refuse_old_maps(const char *script, const char *preprocessed, struct error *err);

#define ONE_LINER_EXAMPLE "'syscalls:sys_exit_read { hist(read_bytes, ctx->ret, comm()); }'"

/* Fails if the value of `option` is in bpftrace's language, and says what each part is in ours. */
int dialect_refuse_one_liner(const char *option, const char *typed, struct error *err);
