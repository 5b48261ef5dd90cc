#include "perfdata/write/writer.h"

#include <fcntl.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/containers/intern.h"
#include "perfdata/header/bpf_features.h"
#include "perfdata/header/description.h"
#include "perfdata/own_records.h"
#include "perfdata/write/destination.h"
#include "perfdata/write/kernel_addresses.h"
#include "records/stream/details.h"
#include "symbols/elf/build_id.h"

/* Large enough for few writes, and small enough to stay in the CPU's cache. */
#define BATCH_SIZE (256U << 10)

/*
 * perf fails on a COMPRESSED record that unpacks to nothing. So the zstd stream is flushed after
 * each piece of this size, which fits in one record even if it does not compress.
 */
#define PACKED_PIECE_SIZE (63U << 10)

/* The header's mmap_len: what perf allocates to unpack one record. It must be whole pages. */
#define UNPACK_BUFFER_SIZE (128U << 10)
#define COMPRESSION_ZSTD 1

struct writer {
	struct record_sink sink;
	const struct catalog *catalog;
	struct destination destination;
	struct out batch;
	bool failed;
	struct unwritten unwritten;

	ZSTD_CStream *zstd;
	struct out packed;
	u32 level;
	u64 unpacked_size;

	struct kernel_excerpt *excerpt; /* or NULL */
	struct out symbols;
	struct intern identified_paths;
	struct features features; /* build ids and BPF programs are added as they come */
};

static int pack(struct writer *writer, const void *data, size_t size, struct error *err)
{
	struct out *packed = &writer->packed;
	struct perf_event_header header = { .type = RECORD_COMPRESSED };
	char *start = out_reserve(packed, RECORD_SIZE_MAX);
	ZSTD_outBuffer to = { start, RECORD_SIZE_MAX, sizeof(header) };
	ZSTD_inBuffer from = { data, size, 0 };
	const size_t left = ZSTD_compressStream2(writer->zstd, &to, &from, ZSTD_e_flush);

	if (left)
		return fail(err, "cannot compress: %s", ZSTD_getErrorName(left));
	header.size = to.pos;
	memcpy(start, &header, sizeof(header));
	packed->size += to.pos;
	return 0;
}

static int write_packed(struct writer *writer, struct error *err)
{
	struct out *batch = &writer->batch;

	for (size_t at = 0; at < batch->size; at += PACKED_PIECE_SIZE)
		if (pack(writer, batch->data + at, MIN(PACKED_PIECE_SIZE, batch->size - at), err))
			return -1;
	writer->unpacked_size += batch->size;
	batch->size = 0;
	return destination_append(&writer->destination, &writer->packed, err);
}

static int write_batch(struct writer *writer, struct error *err)
{
	/* Write nothing after a failed write: readers would not see that records are missing. */
	if (writer->failed)
		writer->batch.size = 0;
	if (!writer->batch.size)
		return 0;

	/* perf holds records back for two rounds. Ours are sorted, so it can have them all. */
	for (int round = 0; round < 2; round++)
		end_record(&writer->batch, begin_record(&writer->batch, RECORD_FINISHED_ROUND));
	writer->failed = writer->zstd ?
				 write_packed(writer, err) :
				 destination_append(&writer->destination, &writer->batch, err);
	if (writer->failed)
		return -1;
	writer->unwritten = (struct unwritten){};
	return 0;
}

static void add_private(struct writer *writer, enum private_kind kind, u64 time,
			const struct out *body)
{
	const struct private_head head = private_head(kind, origin_at(time), body->size);

	own_record_write(&writer->batch, &head, body->data);
}

/* perf lists build ids by path, so of two files with one path only the first is listed. */
static void add_build_id(struct writer *writer, u16 mode, const char *path, struct build_id id)
{
	struct out *entries = &writer->features.contents[HEADER_BUILD_ID];
	struct build_id_entry entry = { .header.misc = mode | MISC_BUILD_ID_SIZE,
					.pid = -1,
					.size = id.size };

	if (!id.size || intern_bytes(&writer->identified_paths, path, strlen(path))->value++)
		return;
	if (!entries->size)
		features_start(&writer->features, HEADER_BUILD_ID);
	entry.header.size = sizeof(entry) + ROUND_UP(strlen(path) + 1, NAME_ALIGN);
	memcpy(entry.bytes, id.bytes, id.size);
	out_object(entries, entry);
	put_padded(entries, path, NAME_ALIGN);
}

static inline void add_kernel_symbols(struct writer *writer, const struct record *record)
{
	note_kernel_addresses(writer->excerpt, writer->catalog, record);
	if (likely(!writer->symbols.size))
		return;
	add_private(writer, PRIVATE_KERNEL_SYMBOLS, record->time, &writer->symbols);
	writer->symbols.size = 0;
}

static void count_sample(struct writer *writer, const struct record *sample)
{
	if (sample->event->kind == EVENT_SAMPLED)
		writer->unwritten.samples++;
	else if (event_is_shown(sample->event))
		writer->unwritten.events++;
}

static NEVER_INLINE void note_private(struct writer *writer, const struct record *record)
{
	const struct file_body *file = record->body;

	switch (record->private_kind) {
	case PRIVATE_AGGREGATE:
		writer->unwritten.aggregates++;
		break;
	case PRIVATE_BPF_PROGRAM:
	case PRIVATE_BPF_BTF:
		bpf_features_add(&writer->features, record);
		break;
	case PRIVATE_FILE:
		add_build_id(writer, PERF_RECORD_MISC_USER, file->path,
			     build_id_from(file->build_id, file->build_id_size));
		break;
	default:
		break;
	}
}

static int writer_put(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct writer *writer = container_of(sink, struct writer, sink);
	const struct perf_event_header *header = record->header;

	if (writer->excerpt)
		add_kernel_symbols(writer, record);
	if (unlikely(header->type == RECORD_PRIVATE)) {
		note_private(writer, record);
		own_record_write(&writer->batch, (const struct private_head *)header, record->body);
	} else {
		if (header->type == PERF_RECORD_SAMPLE)
			count_sample(writer, record);
		out_bytes(&writer->batch, header, header->size);
	}
	return likely(writer->batch.size < BATCH_SIZE) ? 0 : write_batch(writer, err);
}

static int writer_flush(struct record_sink *sink, u64 now, struct error *err)
{
	(void)now;
	return write_batch(container_of(sink, struct writer, sink), err);
}

static void describe_compression(struct writer *writer)
{
	const u64 packed_size = writer->destination.header.data.size;
	struct out *out = features_start(&writer->features, HEADER_COMPRESSED);

	put_u32(out, 0); /* the version */
	put_u32(out, COMPRESSION_ZSTD);
	put_u32(out, writer->level);
	put_u32(out, packed_size ? (writer->unpacked_size + packed_size / 2) / packed_size : 0);
	put_u32(out, UNPACK_BUFFER_SIZE);
}

static int writer_finish(struct record_sink *sink, struct error *err)
{
	struct writer *writer = container_of(sink, struct writer, sink);

	if (writer->failed)
		return 0;
	add_private(writer, PRIVATE_END, 0, &(struct out){});
	if (write_batch(writer, err))
		return -1;
	add_build_id(writer, PERF_RECORD_MISC_KERNEL, "[kernel.kallsyms]", build_id_of_kernel());
	if (writer->zstd)
		describe_compression(writer);
	return destination_end(&writer->destination, &writer->features, err);
}

static int start_compression(struct writer *writer, struct error *err)
{
	writer->zstd = ZSTD_createCStream();
	if (!writer->zstd || ZSTD_isError(ZSTD_initCStream(writer->zstd, (int)writer->level)))
		return fail(err, "cannot compress at level %u", writer->level);
	return 0;
}

static int write_opening(struct writer *writer, struct error *err)
{
	features_from_catalog(&writer->features, writer->catalog);
	if (writer->zstd)
		describe_compression(writer);
	own_catalog_write(&writer->batch, writer->catalog, &writer->features);
	if (destination_begin(&writer->destination, writer->catalog, &writer->features, err))
		return -1;
	return destination_append(&writer->destination, &writer->batch, err);
}

/* Takes `to` over. */
static struct writer *create(const struct catalog *catalog, const struct destination *to, u32 level,
			     struct error *err)
{
	struct writer *writer = NEW(struct writer);

	writer->sink = (struct record_sink){ writer_put, writer_flush, writer_finish };
	writer->catalog = catalog;
	writer->destination = *to;
	writer->level = level;
	if ((level && start_compression(writer, err)) || write_opening(writer, err)) {
		writer_free(writer);
		return NULL;
	}
	return writer;
}

struct writer *writer_create(const struct catalog *catalog, struct running_kernel *kernel,
			     const struct writer_options *options, struct error *err)
{
	struct destination to;
	struct writer *writer;

	if (destination_open(&to, options->path, err)) {
		destination_close(&to);
		return NULL;
	}
	writer = create(catalog, &to, options->compression, err);
	if (writer)
		writer->excerpt = kernel_excerpt_create(kernel, &writer->symbols);
	return writer;
}

struct writer *writer_create_in(int fd, const struct catalog *catalog,
				const struct writer_options *options, struct error *err)
{
	const struct destination to = { .name = options->path,
					.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };

	if (to.fd >= 0)
		return create(catalog, &to, options->compression, err);
	fail_errno(err, "cannot write %s", to.name);
	return NULL;
}

struct record_sink *writer_sink(struct writer *writer)
{
	return &writer->sink;
}

u64 writer_size(const struct writer *writer)
{
	return writer->destination.size;
}

struct unwritten writer_unwritten(const struct writer *writer)
{
	return writer->unwritten;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	destination_close(&writer->destination);
	ZSTD_freeCStream(writer->zstd);
	kernel_excerpt_free(writer->excerpt);
	out_free(&writer->batch);
	out_free(&writer->packed);
	out_free(&writer->symbols);
	intern_free(&writer->identified_paths);
	features_free(&writer->features);
	free(writer);
}
