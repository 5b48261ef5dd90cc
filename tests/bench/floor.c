/*
 * The least that a tracer can do: `floor OBJECT PROGRAM PID [drain]` merges the heads of its rings
 * and writes a line for each record of PID. One fixed layout; no names, no BTF, no true ordering.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define RING_SIZE (4 << 20)
#define CPUS_MAX 1024

struct sample {
	struct perf_event_header header;
	__u32 pid, tid;
	__u64 time;
	__u32 size;
	__u64 values[4];
} __attribute__((packed));

static struct ring {
	struct perf_event_mmap_page *page;
	__u64 head, tail;
	struct sample next; /* of size 0 once the ring is empty */
} rings[CPUS_MAX];

static char text[256 << 10], *text_end = text;
static __u64 drained_bytes;
static volatile sig_atomic_t ended;

static void on_interrupt(int number)
{
	ended = number;
}

static void put_number(__u64 value, char after)
{
	char digits[20];
	int count = 0;

	do
		digits[count++] = (char)('0' + value % 10);
	while (value /= 10);
	while (count)
		*text_end++ = digits[--count];
	*text_end++ = after;
}

static void flush(void)
{
	if (write(STDOUT_FILENO, text, text_end - text) < 0)
		exit(1);
	text_end = text;
}

static void put_line(const struct sample *sample)
{
	put_number(sample->time, ' ');
	put_number(sample->tid, ' ');
	for (int i = 0; i < 4; i++)
		put_number(sample->values[i], i < 3 ? ' ' : '\n');
	if (text_end > text + sizeof(text) - 256)
		flush();
}

static void advance(struct ring *ring)
{
	const char *data = (const char *)ring->page + ring->page->data_offset;
	const size_t at = ring->tail % RING_SIZE;

	ring->next.header.size = 0;
	if (ring->tail == ring->head)
		return;
	if (at + sizeof(ring->next) <= RING_SIZE) {
		memcpy(&ring->next, data + at, sizeof(ring->next));
	} else {
		memcpy(&ring->next, data + at, RING_SIZE - at);
		memcpy((char *)&ring->next + RING_SIZE - at, data,
		       sizeof(ring->next) - (RING_SIZE - at));
	}
	ring->tail += ring->next.header.size;
}

static void merge(int cpus, bool only_drain)
{
	for (int cpu = 0; cpu < cpus; cpu++) {
		rings[cpu].head = __atomic_load_n(&rings[cpu].page->data_head, __ATOMIC_ACQUIRE);
		if (only_drain) {
			drained_bytes += rings[cpu].head - rings[cpu].tail;
			rings[cpu].tail = rings[cpu].head;
		}
		advance(&rings[cpu]);
	}
	for (;;) {
		struct ring *first = NULL;

		for (struct ring *ring = rings; ring < rings + cpus; ring++)
			if (ring->next.header.size &&
			    (!first || ring->next.time < first->next.time))
				first = ring;
		if (!first)
			break;
		if (first->next.header.type == PERF_RECORD_SAMPLE)
			put_line(&first->next);
		advance(first);
	}
	for (int cpu = 0; cpu < cpus; cpu++)
		__atomic_store_n(&rings[cpu].page->data_tail, rings[cpu].tail, __ATOMIC_RELEASE);
}

static int open_ring(int map, int cpu)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER7,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = RING_SIZE / 8,
	};
	const int fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);

	rings[cpu].page =
		mmap(NULL, RING_SIZE + getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (rings[cpu].page == MAP_FAILED || bpf_map_update_elem(map, &cpu, &fd, 0)) {
		perror("floor: ring");
		exit(1);
	}
	return fd;
}

static int load(struct bpf_object *object, __u32 pid)
{
	struct bpf_map *constants = bpf_object__find_map_by_name(object, ".rodata");

	return bpf_map__set_initial_value(constants, &pid, sizeof(pid)) ?: bpf_object__load(object);
}

int main(int argc, char **argv)
{
	static struct pollfd waits[CPUS_MAX];
	struct bpf_object *object = argc >= 4 ? bpf_object__open(argv[1]) : NULL;
	const int cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);

	if (!object || load(object, strtoul(argv[3], NULL, 10)) || cpus > CPUS_MAX)
		return 1;
	for (int cpu = 0; cpu < cpus; cpu++)
		waits[cpu] = (struct pollfd){
			open_ring(bpf_object__find_map_fd_by_name(object, "rings"), cpu), POLLIN, 0
		};
	signal(SIGINT, on_interrupt);
	if (!bpf_program__attach(bpf_object__find_program_by_name(object, argv[2])))
		return 1;
	fputs("Tracing\n", stderr);
	while (!ended) {
		poll(waits, cpus, 100);
		merge(cpus, argc > 4);
	}
	flush();
	/* The kernel pads a record to whole words. */
	fprintf(stderr, "%llu drained\n", drained_bytes / ((sizeof(struct sample) + 7) & ~7UL));
	return 0;
}
