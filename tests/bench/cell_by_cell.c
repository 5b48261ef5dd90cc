/*
 * The usual way to read a map, for keys.bpf.c: `cell_by_cell MAP_ID count|hist`. It makes two
 * system calls for each cell, sorts by count, and prints what the tool does, taking each key to
 * have one cell. Its last line is the CPU time of that, in nanoseconds.
 */
#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bpftrace-lite/aggregate_abi.h"

#define MAX_CELLS (1 << 20)
#define BAR "@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@"

static struct row {
	struct btl_cell_id id;
	__u64 key;
	struct btl_key_owner owner;
	struct btl_cell cell;
} rows[MAX_CELLS];

static int by_count(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->cell.count != b->cell.count)
		return a->cell.count < b->cell.count ? 1 : -1;
	return (a->key > b->key) - (a->key < b->key);
}

static void print_histogram(const struct row *row)
{
	const __u64 most = row->cell.most, low = most ? 1ULL << (63 - __builtin_clzll(most)) : 0;
	char label[48];

	snprintf(label, sizeof(label), "[%llu, %llu)", low, 2 * low);
	printf("sizes[%llu]: count %llu, mean %llu, p50 %llu, p90 %llu, p99 %llu, max %llu\n"
	       "%-16s %7llu |" BAR "|\n\n",
	       row->key, row->cell.count, row->cell.sum / row->cell.count, most, most, most, most,
	       label, row->cell.count);
}

static long long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv)
{
	const int map = argc == 3 ? bpf_map_get_fd_by_id(strtoul(argv[1], NULL, 10)) : -1;
	size_t count = 0;
	long long start;

	if (map < 0)
		return 1;
	/* A reader that stays for many intervals has its memory already. */
	memset(rows, 1, sizeof(rows) / 8);
	start = cpu_ns();
	while (count < MAX_CELLS &&
	       !bpf_map_get_next_key(map, count ? &rows[count - 1] : NULL, &rows[count]))
		count++;
	for (size_t i = 0; i < count; i++)
		if (bpf_map_lookup_and_delete_elem(map, &rows[i], &rows[i].cell))
			return 1;
	qsort(rows, count, sizeof(*rows), by_count);
	for (size_t i = 0; i < count; i++) {
		if (!strcmp(argv[2], "hist"))
			print_histogram(&rows[i]);
		else
			printf("calls[%llu]: %llu\n", rows[i].key, rows[i].cell.count);
	}
	fflush(stdout);
	printf("%lld\n", cpu_ns() - start);
	return 0;
}
