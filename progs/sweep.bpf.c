/* Run by the tool: moves an aggregate's finished cells into an array that the tool has mapped. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include <bpftrace-lite/aggregate_abi.h>
#include "sweep.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* The tool puts the script's map in its place. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
} SWEEP_CELLS_MAP SEC(".maps");

struct basket_entry {
	struct btl_cell cell;
	__u64 key[];
};

/* The tool sizes it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
} SWEEP_BASKET_MAP SEC(".maps");

const volatile __u32 key_words SEC(SWEEP_KEY_WORDS_SECTION) = 1;

/* Not static: clang would split it up, into BTF that Linux 6.1 refuses. */
struct sweep_round progress;

static __always_inline struct basket_entry *basket_at(__u32 index)
{
	return bpf_map_lookup_elem(&SWEEP_BASKET_MAP, &index);
}

/* A cell that stays in the map must not count yet. */
static __always_inline void delete_last_taken(void)
{
	struct basket_entry *last = basket_at(progress.taken - 1);

	if (last && (int)bpf_map_delete_elem(&SWEEP_CELLS_MAP, last->key)) {
		last->cell.count = 0;
		progress.has_failed = 1;
	}
}

/*
 * The walk goes on from this cell, whose memory could be reused at once for another bucket. So it
 * is deleted only when the next is taken.
 */
static long take_cell(void *map, const volatile __u64 *key, const struct btl_cell *cell, void *none)
{
	struct basket_entry *entry = basket_at(progress.taken);

	if (!entry)
		return 1;
	if (((const struct btl_cell_id *)key)->generation == progress.current_generation)
		return 0;
	delete_last_taken();
	entry->cell = *cell;
	for (__u32 i = 0; i < key_words; i++)
		entry->key[i] = key[i];
	progress.taken++;
	return 0;
}

SEC("syscall")
int btl_sweep(struct sweep_round *ctx)
{
	progress = (struct sweep_round){ ctx->current_generation };
	bpf_for_each_map_elem(&SWEEP_CELLS_MAP, take_cell, 0, 0);
	delete_last_taken();
	ctx->taken = progress.taken;
	ctx->has_failed = progress.has_failed;
	return 0;
}
