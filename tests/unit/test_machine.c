/* Made-up streams, for what a real kernel does only now and then. */
#include "unit.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "records/stream/private.h"
#include "symbols/demangle.h"
#include "symbols/elf/file.h"
#include "records/stream/details.h"
#include "symbols/dso.h"
#include "timeline/machine/machine.h"
#include "timeline/machine/tasks.h"
#include "timeline/names/excerpt.h"

#define BPF 0xffffffffc0000000
#define CODE 0x7f0000000000

/* The sanitizers' own count; not every compiler ships its header. */
size_t __sanitizer_get_current_allocated_bytes(void);

static struct catalog catalog;
static struct machine *machine;
static u64 now;

static int start(void **state)
{
	(void)state;
	catalog = (struct catalog){ .arch = "x86_64" };
	machine = machine_create(&catalog, &(struct machine_options){});
	return 0;
}

static int stop(void **state)
{
	(void)state;
	machine_free(machine);
	return 0;
}

static void apply(u32 type, u16 misc, const void *fixed, size_t size, const char *text)
{
	const struct perf_event_header header = { .type = type, .misc = misc };
	u64 body[64] = {};

	memcpy(body, fixed, size);
	snprintf((char *)body + size, sizeof(body) - size, "%s", text);
	machine_apply(machine, &(struct record){ .header = &header, .time = ++now, .body = body });
}

static void apply_private(enum private_kind kind, u32 pid, const void *body, u32 size)
{
	const struct perf_event_header header = { .type = RECORD_PRIVATE };

	machine_apply(machine, &(struct record){ .header = &header,
						 .pid = pid,
						 .private_kind = kind,
						 .body = body,
						 .body_size = size });
}

static void ksymbol(u64 address, u32 length, u16 flags, const char *name)
{
	const struct ksymbol_body body = { address, length, PERF_RECORD_KSYMBOL_TYPE_BPF, flags };

	apply(PERF_RECORD_KSYMBOL, 0, &body, sizeof(body), name);
}

static void map(u32 pid, u64 address, u64 length, const char *path)
{
	const struct mmap2_body body = {
		.pid = pid, .tid = pid, .start = address, .length = length
	};

	apply(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, &body, sizeof(body), path);
}

static void task(u32 type, u32 pid, u32 tid, u32 parent)
{
	apply(type, 0, &(struct task_body){ pid, parent, tid, parent, 0 }, sizeof(struct task_body),
	      "");
}

static void exec(u32 pid, const char *comm)
{
	apply(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &(struct comm_body){ pid, pid },
	      sizeof(struct comm_body), comm);
}

static const char *or_dash(const char *text)
{
	return text ? text : "-";
}

/* These go by a sample, and so through the cache of frames. */
static const struct frame *leaf(u32 pid, u64 address)
{
	const struct perf_event_header header = { .type = PERF_RECORD_SAMPLE };

	return machine_leaf(machine,
			    &(struct record){ .header = &header, .pid = pid, .ip = address });
}

#define assert_symbol(address, name) assert_string_equal(or_dash(leaf(0, address)->symbol), name)
#define assert_file(pid, address, name) assert_string_equal(or_dash(leaf(pid, address)->dso), name)
#define assert_past_file(pid, time, address, name) \
	assert_string_equal(or_dash(machine_frame(machine, pid, time, address)->dso), name)

static void a_program_takes_the_address_of_another(void **state)
{
	u64 time_of_a;

	(void)state;
	catalog.has_stack_aggregates = true;
	assert_symbol(BPF + 8, "-");
	ksymbol(BPF, 0x100, 0, "a");
	assert_symbol(BPF + 8, "a");
	assert_symbol(BPF + 0x100, "-");
	time_of_a = ++now;
	ksymbol(BPF, 0x100, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER, "a");
	assert_symbol(BPF + 8, "-");
	ksymbol(BPF, 0x40, 0, "b");
	assert_symbol(BPF + 8, "b");
	assert_symbol(BPF + 0x80, "-");
	assert_string_equal(machine_frame(machine, 0, time_of_a, BPF + 8)->symbol, "a");

	/* The record of b's unloading was lost. */
	ksymbol(BPF, 0x20, 0, "c");
	assert_symbol(BPF + 8, "c");
	assert_symbol(BPF + 0x30, "-");
}

static void a_trampoline_ends_where_other_code_begins(void **state)
{
	(void)state;
	ksymbol(BPF + 0x200, 0x100, 0, "earlier");
	ksymbol(BPF, 0x1000, 0, "bpf_trampoline_1");
	assert_symbol(BPF + 0x1ff, "bpf_trampoline_1");
	assert_symbol(BPF + 0x200, "earlier");
	assert_symbol(BPF + 0x300, "-");
	ksymbol(BPF + 0x80, 0x40, 0, "later");
	assert_symbol(BPF + 0x7f, "bpf_trampoline_1");
	assert_symbol(BPF + 0x80, "later");
	assert_symbol(BPF + 0xc0, "-");
	ksymbol(BPF, 0x1000, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER, "bpf_trampoline_1");
	assert_symbol(BPF, "-");
	assert_symbol(BPF + 0x80, "later");
	assert_symbol(BPF + 0x200, "earlier");
}

static void our_recordings_have_only_their_own_kernel_symbols(void **state)
{
	const struct {
		u64 start, end;
		char names[16];
	} symbol = { 0xffffffff81000000, 0xffffffff81000010, "first\0[ext4]" };

	(void)state;
	assert_symbol(symbol.start, "-");
	apply_private(PRIVATE_KERNEL_SYMBOLS, 0, &symbol, sizeof(symbol));
	assert_symbol(symbol.start, "first");
	assert_file(0, symbol.start, "[ext4]");
	assert_symbol(symbol.end, "-");
}

static void a_child_has_its_parents_state_until_it_changes(void **state)
{
	(void)state;
	exec(1, "parent");
	apply_private(PRIVATE_CMDLINE, 1, "parent\0-v", sizeof("parent\0-v"));
	map(1, CODE, 0x3000, "/none/parent");
	task(PERF_RECORD_FORK, 2, 2, 1);
	map(1, CODE + 0x1000, 0x1000, "/none/plugin");
	assert_file(1, CODE + 0x1000, "/none/plugin");
	assert_int_equal(leaf(1, CODE + 0x2000)->file_offset, 0x2000);
	assert_file(2, CODE + 0x1000, "/none/parent");
	assert_string_equal(machine_comm(machine, 2, 2), "parent");
	assert_string_equal(machine_cmdline(machine, 2), "parent -v");

	exec(2, "child");
	assert_file(2, CODE + 0x1000, "-");
	assert_null(machine_cmdline(machine, 2));
	map(2, CODE, 0x1000, "/none/child");
	task(PERF_RECORD_EXIT, 2, 2, 1);
	assert_file(2, CODE, "/none/child");
	assert_string_equal(machine_comm(machine, 2, 2), "child");

	task(PERF_RECORD_FORK, 2, 2, 1);
	assert_file(2, CODE, "/none/parent");
}

static void checkpoint_after(u64 ns)
{
	const struct perf_event_header header = { .type = RECORD_PRIVATE };

	machine_apply(machine, &(struct record){ .header = &header,
						 .time = now += ns,
						 .private_kind = PRIVATE_CHECKPOINT });
}

static void checkpoints_let_go_of_processes_that_exited_a_while_ago(void **state)
{
	(void)state;
	machine_free(machine);
	machine = machine_create(&catalog, &(struct machine_options){ .forgets_exited = true });
	exec(1, "lasting");
	exec(2, "brief");
	map(2, CODE, 0x1000, "/none/brief");
	task(PERF_RECORD_EXIT, 2, 2, 1);
	checkpoint_after(10 * NS_PER_SECOND);
	checkpoint_after(NS_PER_MS);
	assert_file(2, CODE, "/none/brief");
	checkpoint_after(10 * NS_PER_SECOND);
	assert_file(2, CODE, "-");
	assert_string_equal(machine_comm(machine, 1, 1), "lasting");
}

static void without_the_past_a_replaced_plugins_name_goes_to_no_other(void **state)
{
	struct user_symbol place = { .pid = 1, .address = CODE };
	AUTO(out_free) struct out body = {};

	(void)state;
	exec(1, "host");
	map(1, CODE, 0x1000, "/none/a");
	place.time = ++now;
	map(1, CODE, 0x1000, "/none/b");
	user_symbol_write(&body, place, &(struct code_name){ .end = 0x10, .name = "in_a" });
	apply_private(PRIVATE_USER_SYMBOLS, 1, body.data, body.size);
	assert_null(leaf(1, CODE)->symbol);
}

static void brief_processes(u32 first_pid, u32 count)
{
	for (u32 pid = first_pid; pid < first_pid + count; pid++) {
		char path[32];

		snprintf(path, sizeof(path), "/none/%u", pid);
		task(PERF_RECORD_FORK, pid, pid, 1);
		exec(pid, "brief");
		apply_private(PRIVATE_CMDLINE, pid, path, sizeof(path));
		map(pid, CODE, 0x1000, path);
		map(pid, CODE + 0x1000, 0x1000, "/none/libc");
		map(pid, CODE + 0x2000, 0x1000, "//anon");
		task(PERF_RECORD_EXIT, pid, pid, 1);
	}
}

static void a_process_outlives_its_first_thread(void **state)
{
	(void)state;
	map(2, CODE, 0x1000, "/none/server");
	task(PERF_RECORD_FORK, 2, 3, 2);
	task(PERF_RECORD_EXIT, 2, 2, 1);
	brief_processes(10, EXITED_TASKS_KEPT);
	assert_file(2, CODE, "/none/server");
	task(PERF_RECORD_EXIT, 2, 3, 1);
	brief_processes(10, EXITED_TASKS_KEPT);
	assert_file(2, CODE, "-");
}

static void a_set_uid_program_outlives_its_exit_record(void **state)
{
	(void)state;
	exec(2, "sudo");
	task(PERF_RECORD_EXIT, 2, 2, 1);
	map(2, CODE, 0x1000, "/none/sudo");
	brief_processes(10, EXITED_TASKS_KEPT);
	assert_file(2, CODE, "/none/sudo");
}

static void counted_stacks_resolve_as_of_their_time(void **state)
{
	u64 first, second, third;

	(void)state;
	catalog.has_stack_aggregates = true;
	map(2, CODE, 0x1000, "/none/plugin");
	first = ++now;
	map(2, CODE, 0x1000, "/none/other");
	second = ++now;
	exec(2, "next");
	map(2, CODE, 0x2000, "/none/next");
	third = ++now;
	task(PERF_RECORD_EXIT, 2, 2, 1);
	brief_processes(10, EXITED_TASKS_KEPT);
	assert_past_file(2, 0, CODE, "/none/next");
	task(PERF_RECORD_FORK, 2, 2, 1);
	map(2, CODE, 0x1000, "/none/stranger");

	assert_past_file(2, first, CODE, "/none/plugin");
	assert_past_file(2, second, CODE, "/none/other");
	assert_past_file(2, second, CODE + 0x1000, "-");
	assert_past_file(2, third, CODE, "/none/next");
	assert_past_file(2, 0, CODE, "/none/stranger");
}

static void a_forgotten_process_does_not_get_the_names_of_a_later_one(void **state)
{
	u64 time;

	(void)state;
	catalog.has_stack_aggregates = true;
	map(1, CODE, 0x1000, "/none/parent");
	brief_processes(2, 1);
	time = now;
	assert_past_file(2, time, CODE, "/none/2");
	brief_processes(10, ERAS_MAX / 2 + EXITED_TASKS_KEPT);
	task(PERF_RECORD_FORK, 2, 2, 1);
	assert_past_file(2, time, CODE, "-");
	assert_past_file(2, now, CODE, "/none/parent");
	assert_true(machine_has_forgotten(machine, time));
}

static void set_hold(u32 pid, u64 time, bool is_held)
{
	const struct {
		u64 horizon;
		struct stack_hold hold;
	} body = { 0, { time, pid, is_held } };

	apply_private(PRIVATE_STACK_HORIZON, NO_TASK, &body, sizeof(body));
}

static void a_held_stack_keeps_its_names_through_any_churn(void **state)
{
	u64 time;

	(void)state;
	catalog.has_stack_aggregates = true;
	brief_processes(2, 2);
	map(4, CODE, 0x1000, "/none/plugin");
	time = now;
	for (u32 pid = 2; pid <= 4; pid++)
		set_hold(pid, time, true);
	set_hold(3, time, false);
	map(4, CODE, 0x1000, "/none/other");
	brief_processes(10, ERAS_MAX / 2 + EXITED_TASKS_KEPT);
	assert_past_file(2, time, CODE, "/none/2");
	assert_past_file(3, time, CODE, "-");
	assert_past_file(4, time, CODE, "/none/plugin");
}

/* A search that went through the eras one by one would take many minutes. */
static void plugins_that_take_turns_keep_their_names(void **state)
{
	const u64 start = now, rounds = 2 * ERAS_MAX;

	(void)state;
	catalog.has_stack_aggregates = true;
	map(2, CODE + 0x1000, 0x1000, "/none/host");
	for (u64 i = 0; i < rounds; i++)
		map(2, CODE, 0x1000, i % 2 ? "/none/odd" : "/none/even");
	for (u64 i = 0; i < rounds; i++) {
		const char *name = i % 2 ? "/none/odd" : "/none/even";

		assert_past_file(2, start + 2 + i, CODE, i < rounds - ERAS_MAX - 1 ? "-" : name);
		assert_past_file(2, start + 2 + i, CODE + 0x1000, "/none/host");
		assert_past_file(2, ANY_TIME, CODE, "-");
		assert_past_file(2, ANY_TIME, CODE + 0x1000, "/none/host");
	}
}

static void a_horizon_frees_the_past(void **state)
{
	size_t before;
	u64 time;

	(void)state;
	catalog.has_stack_aggregates = true;
	brief_processes(10, 2 * EXITED_TASKS_KEPT);
	time = now;
	apply_private(PRIVATE_STACK_HORIZON, NO_TASK, &time, sizeof(time));
	before = __sanitizer_get_current_allocated_bytes();
	brief_processes(10000, 2 * EXITED_TASKS_KEPT);
	assert_past_file(10000, time + 6, CODE, "/none/10000");
	time = now;
	apply_private(PRIVATE_STACK_HORIZON, NO_TASK, &time, sizeof(time));
	assert_in_range(__sanitizer_get_current_allocated_bytes(), 1, before + before / 20);
}

static void memory_stays_flat_through_100000_processes(void **state)
{
	const u32 settled = ERAS_MAX / 2 + 2 * EXITED_TASKS_KEPT;
	size_t before;

	(void)state;
	catalog.has_stack_aggregates = true;
	for (u64 i = 0; i < 10000; i++)
		map(1, CODE - i * 0x1000, 0x1000, "/none/parent");
	brief_processes(10, settled);
	before = __sanitizer_get_current_allocated_bytes();
	brief_processes(10 + settled, 100000 - settled);
	assert_in_range(__sanitizer_get_current_allocated_bytes(), 1, before + before / 100);
}

static void learn_file(u64 inode, u8 build)
{
	const struct perf_event_header header = { .type = RECORD_PRIVATE };
	const struct file_body body = { .inode = inode, .build_id_size = 1, .build_id = { build } };

	machine_apply(machine, &(struct record){ .header = &header,
						 .time = ++now,
						 .private_kind = PRIVATE_FILE,
						 .body = &body,
						 .body_size = sizeof(body) });
}

/* Maps the inode, and returns the first byte of the build id that the mapping gets. */
static u8 build_mapped(u64 inode, u64 generation)
{
	const struct mmap2_body body = {
		.pid = 1,
		.start = CODE,
		.length = 0x1000,
		.inode = inode,
		.inode_generation = generation,
	};

	apply(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, &body, sizeof(body), "/none/file");
	return leaf(1, CODE)->file->identity.build_id.bytes[0];
}

static void a_reused_inode_number_does_not_inherit_a_build_id(void **state)
{
	(void)state;
	learn_file(7, 0xaa);
	assert_int_equal(build_mapped(7, 100), 0xaa);
	assert_int_equal(build_mapped(7, 100), 0xaa);
	assert_int_equal(build_mapped(7, 101), 0);
	learn_file(7, 0xbb);
	assert_int_equal(build_mapped(7, 102), 0xbb);
}

static void memory_stays_flat_through_300000_files(void **state)
{
	const u64 count = 300000;
	size_t before = 0;

	(void)state;
	for (u64 inode = 1; inode <= count; inode++) {
		learn_file(inode, 0xaa);
		if (inode == count / 3)
			before = __sanitizer_get_current_allocated_bytes();
	}
	assert_in_range(__sanitizer_get_current_allocated_bytes(), 1, before + before / 10);
	assert_int_equal(build_mapped(count - FILE_RECORDS_REMEMBERED, 1), 0xaa);
}

static void names_are_demangled_as_in_perf(void **state)
{
	static const char *const names[][2] = {
		{ "_ZN5shape4areaEid", "shape::area" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_Zebra", "-" },
		{ "main", "-" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_FREE char *name = demangle(names[i][0]);

		assert_string_equal(or_dash(name), names[i][1]);
	}
}

static void a_name_that_doubles_with_each_word_stays_mangled(void **state)
{
	AUTO(out_free) struct out name = {};

	(void)state;
	out_string(&name, "_Z1fI1pIiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		out_printf(&name, "S0_IS%c_S%c_E", *digit, *digit);
	out_string(&name, "Evv");
	assert_null(demangle(out_text(&name)));
}

/* Unwinds from many places in a file, over a stack that points back into it. Counts the names. */
static u32 visit_file(const void *image, size_t size, uint64_t *seed)
{
	const struct event event = { .attr.sample_regs_user = 0x1c0 /* bp, sp and ip */ };
	const struct perf_event_header header = { .misc = PERF_RECORD_MISC_USER };
	AUTO_CLOSE int fd = elf_image_fd(image, size);
	u64 words[32], registers[3] = { 0x1040, 0x1000 };
	const struct record sample = { .header = &header,
				       .event = &event,
				       .pid = 1,
				       .user_regs = registers,
				       .user_stack = (const u8 *)words,
				       .user_stack_size = sizeof(words) };
	char path[32];
	u32 named = 0;

	stop(NULL);
	start(NULL);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	map(1, CODE, size, path);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = CODE + random_below(seed, size);
	for (registers[2] = CODE; registers[2] < CODE + size; registers[2] += size / 200 + 1) {
		const struct stack stack = machine_stack(machine, &sample);

		named += stack.frames->symbol && strlen(stack.frames->symbol);
	}
	return named;
}

static void damaged_files_do_no_harm(void **state)
{
	AUTO(out_free) struct out file = {};
	uint64_t seed = 2;

	(void)state;
	assert_int_equal(read_file(AT_FDCWD, "/bin/true", 1 << 24, &file), 0);
	assert_true(visit_file(file.data, file.size, &seed) > 0);
	for (int round = 0; round < 300; round++) {
		AUTO(out_free) struct out copy = {};

		out_bytes(&copy, file.data, file.size);
		for (int i = 0; i < 30; i++) {
			/* The headers and tables are at either end. */
			const u64 near =
				random_below(&seed, i % 3 ? MIN(4096, file.size) : file.size);

			copy.data[i % 2 ? near : file.size - 1 - near] = (char)random_next(&seed);
		}
		visit_file(copy.data, round % 10 ? copy.size : 1 + random_below(&seed, copy.size),
			   &seed);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_program_takes_the_address_of_another),
		TEST(a_trampoline_ends_where_other_code_begins),
		TEST(our_recordings_have_only_their_own_kernel_symbols),
		TEST(a_child_has_its_parents_state_until_it_changes),
		TEST(checkpoints_let_go_of_processes_that_exited_a_while_ago),
		TEST(without_the_past_a_replaced_plugins_name_goes_to_no_other),
		TEST(a_process_outlives_its_first_thread),
		TEST(a_set_uid_program_outlives_its_exit_record),
		TEST(counted_stacks_resolve_as_of_their_time),
		TEST(a_forgotten_process_does_not_get_the_names_of_a_later_one),
		TEST(plugins_that_take_turns_keep_their_names),
		TEST(a_horizon_frees_the_past),
		TEST(a_held_stack_keeps_its_names_through_any_churn),
		TEST(memory_stays_flat_through_100000_processes),
		TEST(a_reused_inode_number_does_not_inherit_a_build_id),
		TEST(memory_stays_flat_through_300000_files),
		TEST(names_are_demangled_as_in_perf),
		TEST(a_name_that_doubles_with_each_word_stays_mangled),
		TEST(damaged_files_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
