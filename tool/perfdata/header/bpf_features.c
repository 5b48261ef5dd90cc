#include "perfdata/header/bpf_features.h"

#include "records/stream/bpf_program.h"

/* Bounds memory in a long run. Only perf misses the rest, which our own records describe. */
#define BPF_FEATURE_MAX (16U << 20)

bool bpf_features_next(struct wire *entries, enum header_feature feature, struct cursor *entry)
{
	struct cursor ahead = entries->cursor;
	const u64 first = cursor_u32(&ahead), second = cursor_u32(&ahead);

	/* perf itself cannot read these in the other byte order. */
	if (entries->swapped || ahead.failed)
		return false;
	*entry = wire_part(entries, feature == HEADER_BPF_BTF ?
					    sizeof(struct bpf_btf_head) + second :
					    sizeof(struct bpf_program_head) + first + second)
			 .cursor;
	return !entries->cursor.failed;
}

void bpf_features_add(struct features *features, const struct record *record)
{
	const enum header_feature feature =
		record->private_kind == PRIVATE_BPF_BTF ? HEADER_BPF_BTF : HEADER_BPF_PROG_INFO;
	struct out *entries = &features->contents[feature];
	u32 count;

	if (!features_have(features, feature))
		put_u32(features_start(features, feature), 0);
	if (entries->size + record->body_size > BPF_FEATURE_MAX)
		return;
	out_bytes(entries, record->body, record->body_size);
	count = load_u32(entries->data) + 1;
	memcpy(entries->data, &count, sizeof(count));
}
