/* The names, layouts and numbers that released objects depend on. Only ever add to this file. */
#include "unit.h"

#include "base/types.h"
#include "bpftrace-lite/abi.h"
#include "bpftrace-lite/aggregate_abi.h"
#include "records/stream/aggregate.h"

#define assert_name(name, text) assert_string_equal(BTL_STRING(name), text)
#define assert_offset(type, member, offset) assert_int_equal(offsetof(struct type, member), offset)

static void names_stay(void **state)
{
	(void)state;
	assert_name(BTL_CONTROL_MAP, "btl_control");
	assert_name(BTL_COOKIES_MAP, "btl_cookies");
	assert_name(BTL_FAILURES_MAP, "btl_failures");
	assert_name(BTL_OUTPUT_MAP, "btl_output");
	assert_name(BTL_SCRATCH_MAP, "btl_scratch");
	assert_name(BTL_WRITERS_MAP, "btl_writers");
	assert_name(BTL_STACKS_MAP(2), "btl_stacks_2");
	assert_name(BTL_AGGREGATE_STATE(it), "btl_aggregate_it");
	assert_name(BTL_CELLS_MAP(it), "btl_cells_it");
	assert_name(BTL_HOT_MAP(it), "btl_hot_it");
	assert_name(BTL_VERSION_CONSTANT, "btl_abi_version");
	assert_name(BTL_USES_HEADER_CONSTANT, "btl_uses_header");
	assert_name(BTL_UNFILTERED_CONSTANT, "btl_unfiltered");
	assert_name(BTL_SEES_EVERYONE_CONSTANT, "btl_sees_everyone");
	assert_name(BTL_CPU_SLOTS_CONSTANT, "btl_cpu_slots");
	assert_name(BTL_CALL, "btl_site");
	assert_name(BTL_CALL_TYPE(7), "btl_type_7");
	assert_name(BTL_STRING_MEMBER, "btl_text");
	assert_name(BTL_FIELDS_MEMBER, "btl_fields");
	assert_name(BTL_STACK_MEMBER, "btl_address_space");
	assert_name(BTL_HEX_TYPE, "btl_hex_t");
	assert_name(BTL_DURATION_TYPE, "btl_duration_t");
	assert_name(BTL_BYTES_TYPE, "btl_bytes_t");
	assert_name(BTL_ERRNO_TYPE, "btl_errno_t");
	assert_name(BTL_SYMBOL_TYPE, "btl_symbol_t");
	assert_name(BTL_IPV4_TYPE, "btl_address_v4_t");
	assert_name(BTL_IPV6_TYPE, "btl_address_v6_t");
	assert_name(BTL_PORT_TYPE, "btl_port_t");
	assert_name(BTL_SUBJECT_TYPE, "btl_subject_t");
	assert_name(BTL_SYSCALL_TYPE, "btl_syscall_t");
	assert_name(BTL_SIGNAL_TYPE, "btl_signal_t");
	assert_name(BTL_PROBE_TYPE, "btl_probe_t");
}

static void the_control_block_stays(void **state)
{
	(void)state;
	assert_offset(btl_control, filter, 0);
	assert_offset(btl_control, self_pid, 4);
	assert_offset(btl_control, own_call_tid, 8);
	assert_offset(btl_control, cgroup_id, 16);
	assert_offset(btl_control, cgroup_level, 24);
	assert_offset(btl_control, pid_namespace_level, 28);
	assert_offset(btl_control, pid_namespace, 32);
	assert_offset(btl_control, exit_requested, 36);
	assert_offset(btl_control, generation, 40);
	assert_offset(btl_control, dump_calls, 48);
	assert_offset(btl_control, dump_time, 56);
	assert_offset(btl_control, include_self, 44);
	assert_offset(btl_control, cpus, 128);
	assert_offset(btl_control, pids, 1152);
	assert_int_equal(BTL_STOPPED, 1);
	assert_int_equal(BTL_BY_PID, 2);
	assert_int_equal(BTL_BY_CGROUP, 4);
	assert_int_equal(BTL_BY_CPU, 8);
	assert_int_equal(BTL_FAILURE_SLOTS, 128);
	assert_int_equal(BTL_STACK_PAYLOAD, 192);
	assert_memory_equal(BTL_UNREADABLE, "\0\xff?\xfe", 4);
}

static void aggregates_stay(void **state)
{
	static const int kinds[][2] = {
		{ BTL_HIST, AGGREGATE_HIST },	    { BTL_LINEAR_HIST, AGGREGATE_LINEAR_HIST },
		{ BTL_COUNT, AGGREGATE_COUNT },	    { BTL_SUM, AGGREGATE_SUM },
		{ BTL_MINIMUM, AGGREGATE_MINIMUM }, { BTL_MAXIMUM, AGGREGATE_MAXIMUM },
		{ BTL_MEAN, AGGREGATE_MEAN },	    { BTL_STATS, AGGREGATE_STATS },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		assert_int_equal(kinds[i][0], i);
		assert_int_equal(kinds[i][1], i);
	}
	assert_int_equal(BTL_STOPWATCH, 64);
	assert_int_equal(sizeof(struct btl_aggregate), 256);
	assert_offset(btl_aggregate, shape.low, 8);
	assert_offset(btl_aggregate, shape.high, 16);
	assert_offset(btl_aggregate, shape.step, 24);
	assert_offset(btl_aggregate, lost[BTL_MAP_FULL], 32);
	assert_offset(btl_aggregate, lost[BTL_NO_MEMORY], 40);
	assert_offset(btl_aggregate, lost[BTL_MAP_BUSY], 48);
	assert_offset(btl_aggregate, padding, 56);
	assert_offset(btl_aggregate, has_new_cells, 248);
	assert_int_equal(sizeof(struct btl_cell_id), 8);
	assert_offset(btl_cell_id, generation, 0);
	assert_offset(btl_cell_id, fine, 4);
	assert_offset(btl_cell_id, linear, 6);
	assert_int_equal(BTL_NEGATIVE, 0x8000);
	assert_int_equal(sizeof(struct btl_cell), 48);
	assert_offset(btl_cell, least, 8);
	assert_offset(btl_cell, most, 16);
	assert_offset(btl_cell, sum, 24);
	assert_offset(btl_cell, carries, 32);
	assert_offset(btl_cell, created, 40);
	assert_int_equal(sizeof(struct btl_writers), 128);
	assert_offset(btl_writers, direct, 8);
	assert_int_equal(BTL_WRITER(3), 1ULL << 32);
	assert_int_equal(sizeof(struct btl_stack_v1), 16);
	assert_offset(btl_stack_v1, user, 4);
	assert_offset(btl_stack_v1, pid, 8);
	assert_int_equal(sizeof(struct btl_stack), 24);
	assert_offset(btl_stack, user, 8);
	assert_offset(btl_stack, pid, 16);
	assert_int_equal(sizeof(struct btl_stack_head), 64);
	assert_offset(btl_stack_head, depth, 8);
	assert_offset(btl_stack_head, tops, 16);
	assert_offset(btl_part_key, generation, 8);
	assert_int_equal(BTL_PART_WORDS, 23);
	assert_int_equal(BTL_STACK_SCRATCH, 768);
	assert_int_equal(BTL_NO_STACK, 0);
	assert_int_equal(BTL_LOST_STACK, 1);
	assert_int_equal(BTL_STACK_ID(2, 5), 0x30000005);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_stay),
		cmocka_unit_test(the_control_block_stays),
		cmocka_unit_test(aggregates_stay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
