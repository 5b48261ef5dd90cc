/* The BPF programs in a header, whose entries are the bodies of our private records. */
#pragma once

#include "perfdata/header/features.h"
#include "records/stream/private.h"

/* Takes the next entry off a FEATURE_BPF_PROG_INFO or FEATURE_BPF_BTF, whose count has been read.
 */
bool bpf_features_next(struct wire *entries, enum feature feature, struct cursor *entry);

/* Adds the body of a PRIVATE_BPF_PROGRAM or PRIVATE_BPF_BTF, unless the feature is full. */
void bpf_features_add(struct features *features, const struct record *record);
