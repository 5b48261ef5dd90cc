/* The BPF programs in a header, whose entries are the bodies of our private records. */
#pragma once

#include "perfdata/header/features.h"
#include "records/stream/private.h"

/* Takes the next entry off a FEATURE_BPF_PROG_INFO or FEATURE_BPF_BTF, whose count has been read.
 */
bool bpf_features_next(struct wire *entries, enum feature feature, struct cursor *entry);

/* Hands on each entry as a PRIVATE_BPF_BTF or PRIVATE_BPF_PROGRAM record. */
int bpf_features_send(const struct features *features, struct record_sink *sink, struct error *err);

/* The reverse: adds the body of such a record, unless the feature has grown too large. */
void bpf_features_add(struct features *features, const struct record *record);
