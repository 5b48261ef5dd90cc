/* A copy of a stack reaches its sample whole, however it is cut and whenever the ring is left. */
#include "unit.h"

#include "capture/stacks/copier.h"
#include "capture/stacks/copy.h"
#include "capture/stacks/intake.h"

#define CPUS 3
#define STACK_MAX 3000
#define PIECE_MAX 1000

static const struct source pieces = { .role = ROLE_STACKS, .stacks = STACKS_IN_PIECES };
static const struct source samples = { .role = ROLE_SAMPLES, .stacks = STACKS_BY_PROGRAM };

/* One CPU's thread, whose stack is on its way. */
struct sender {
	u8 stack[STACK_MAX];
	u32 size, sent;
	struct diverted_return diverted;
	bool has_return;

	u64 ring[4096];
	size_t used;
};

static struct stack_intake intake;
static uint64_t seed = 22;

static struct sample_start *add_to_ring(struct sender *sender, u32 cpu, size_t extra)
{
	struct sample_start *sample = (struct sample_start *)(sender->ring + sender->used);
	const size_t size = ROUND_UP(sizeof(*sample) + extra, 8);

	*sample =
		(struct sample_start){ .header = { PERF_RECORD_SAMPLE, 0, size }, .tid = 1 + cpu };
	sender->used += size / 8;
	return sample;
}

static void send_piece(struct sender *sender, u32 cpu, u32 flags, const void *bytes, u32 size)
{
	const struct btl_piece piece = { BTL_FOR_SAMPLE, flags, sender->sent, .size = size };
	const u32 raw_size = sizeof(piece) + size;
	struct sample_start *sample = add_to_ring(sender, cpu, sizeof(raw_size) + raw_size);

	memcpy(mempcpy(mempcpy(sample + 1, &raw_size, sizeof(raw_size)), &piece, sizeof(piece)),
	       bytes, size);
	assert_null(stack_intake_take(&intake, &pieces, &sample->header, cpu));
}

static const struct stack_copy *send_sample(struct sender *sender, u32 cpu, struct order *order)
{
	const struct perf_event_header *header = &add_to_ring(sender, cpu, 0)->header;

	assert_ptr_equal(stack_intake_take(&intake, &samples, header, cpu), header);
	return stack_intake_reserve(&intake, order, 1, header->size) + header->size;
}

static void leave_ring(struct sender *sender, u32 cpu)
{
	stack_intake_leave_ring(&intake, cpu);
	memset(sender->ring, 0xee, sender->used * 8);
	sender->used = 0;
}

static void start_stack(struct sender *sender)
{
	sender->size = 1 + random_below(&seed, STACK_MAX);
	sender->sent = sender->has_return = 0;
	for (u32 i = 0; i < sender->size; i++)
		sender->stack[i] = random_next(&seed);
}

static void check_copy(const struct stack_copy *copy, const struct sender *sender)
{
	assert_true(copy->has_registers);
	assert_int_equal(copy->size, sender->size);
	assert_memory_equal(stack_copy_bytes(copy), sender->stack, sender->size);
	assert_int_equal(copy->return_count, sender->has_return);
	if (sender->has_return)
		assert_memory_equal(stack_copy_returns(copy), &sender->diverted,
				    sizeof(sender->diverted));
}

static void send_next(struct sender *sender, u32 cpu, struct order *order)
{
	if (sender->sent < sender->size) {
		const u32 size =
			1 + random_below(&seed, MIN(2 * (sender->size - sender->sent), PIECE_MAX));
		const u32 fitting = MIN(size, sender->size - sender->sent);

		send_piece(sender, cpu, 0, sender->stack + sender->sent, fitting);
		sender->sent += fitting;
	} else if (!sender->has_return && random_below(&seed, 2)) {
		sender->diverted = (struct diverted_return){ random_next(&seed), cpu };
		sender->has_return = true;
		send_piece(sender, cpu, BTL_PIECE_RETURNS, &sender->diverted,
			   sizeof(sender->diverted));
	} else {
		check_copy(send_sample(sender, cpu, order), sender);
		start_stack(sender);
	}
}

static void a_copy_outlives_its_place_in_the_ring(void **state)
{
	static struct sender senders[CPUS];
	struct order *order = order_create(NULL);

	(void)state;
	for (u32 cpu = 0; cpu < CPUS; cpu++)
		start_stack(&senders[cpu]);
	for (u32 pass = 0; pass < 600; pass++) {
		const u32 cpu = pass % CPUS;

		for (u32 left = random_below(&seed, 12); left--;)
			send_next(&senders[cpu], cpu, order);
		leave_ring(&senders[cpu], cpu);
	}
	stack_intake_free(&intake);
	order_free(order);
}

static void a_copy_serves_one_sample_and_none_after_a_loss(void **state)
{
	static struct sender sender;
	struct order *order = order_create(NULL);

	(void)state;
	send_piece(&sender, 0, 0, sender.stack, 8);
	assert_true(send_sample(&sender, 0, order)->has_registers);
	assert_false(send_sample(&sender, 0, order)->has_registers);
	send_piece(&sender, 0, 0, sender.stack, 8);
	stack_intake_forget(&intake, 0);
	assert_false(send_sample(&sender, 0, order)->has_registers);
	stack_intake_free(&intake);
	order_free(order);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_copy_outlives_its_place_in_the_ring),
		cmocka_unit_test(a_copy_serves_one_sample_and_none_after_a_loss),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
