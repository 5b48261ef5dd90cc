#include "capture/sideband/program_details.h"

#include "base/guard.h"
#include "records/stream/bpf_program.h"
#include "records/stream/build.h"

#define BTF_IDS_REMEMBERED 65536

static void add_btf(struct program_details *details, u32 id, u64 time, struct out *records)
{
	AUTO(out_free) struct out body = {};

	if (!id || table_get(&details->btf_sent, id) || bpf_btf_describe(id, &body))
		return;
	if (details->btf_sent.count == BTF_IDS_REMEMBERED)
		table_free(&details->btf_sent, NULL);
	table_put(&details->btf_sent, id, details);
	build_private(records, PRIVATE_BPF_BTF, origin_at(time), body.data, body.size);
}

bool program_details_add(struct program_details *details, int program_fd, u64 time,
			 struct out *records)
{
	struct bpf_program_details program;
	struct out *body = &details->body;

	body->size = 0;
	if (bpf_program_describe(program_fd, body) ||
	    !bpf_program_decode(body->data, body->size, &program))
		return false;
	add_btf(details, program.info.btf_id, time, records);
	build_private(records, PRIVATE_BPF_PROGRAM, origin_at(time), body->data, body->size);
	return true;
}

void program_details_free(struct program_details *details)
{
	table_free(&details->btf_sent, NULL);
	out_free(&details->body);
}
