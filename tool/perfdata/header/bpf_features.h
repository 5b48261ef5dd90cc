/* The BPF_PROG_INFO and BPF_BTF features. Our private records hold the same entries. */
#pragma once

#include "perfdata/header/features.h"
#include "records/stream/private.h"

/* Takes the next entry of either feature. Skip the u32 count before the first call. */
bool bpf_features_next(struct wire *entries, enum header_feature feature, struct cursor *entry);

/* Adds the body of a PRIVATE_BPF_PROGRAM or PRIVATE_BPF_BTF, unless the feature is full. */
void bpf_features_add(struct features *features, const struct record *record);
