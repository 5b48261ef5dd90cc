/* Exceptions and cancellation that pass through timed functions. See return_shapes.h. */
#include <pthread.h>
#include <stdexcept>

#include "return_shapes.h"

static volatile int destroyed;

struct guard {
	~guard()
	{
		destroyed = destroyed + 1;
	}
};

extern "C" {

OPAQUE int timed_thrower(int number, bool throws)
{
	if (throws)
		throw std::runtime_error("thrown");
	return number;
}

OPAQUE int timed_passed_through(int number, bool throws)
{
	const guard cleanup;

	timed_thrower(1, throws);
	return number;
}

/* Only the unwinder leads to its second return. */
OPAQUE int timed_catcher(int number, bool throws)
{
	try {
		timed_passed_through(2, throws);
	} catch (const std::exception &) {
		destroyed = destroyed + 100;
		return number;
	}
	return number;
}

OPAQUE int timed_thread_exit(int number)
{
	if (number)
		pthread_exit(nullptr);
	return number;
}
}

static void *end_early(void *)
{
	const guard cleanup;

	timed_thread_exit(4);
	return nullptr;
}

int main()
{
	pthread_t thread;

	for (int i = 0; i < ROUNDS; i++)
		timed_catcher(3, i % 4 == 3);
	pthread_create(&thread, nullptr, end_early, nullptr);
	pthread_join(thread, nullptr);
	expect(1, ROUNDS, ROUNDS - ROUNDS / 4);
	expect(2, ROUNDS, ROUNDS - ROUNDS / 4);
	expect(3, ROUNDS, ROUNDS);
	expect(4, 1, 0);
	return destroyed == ROUNDS + 100 * (ROUNDS / 4) + 1 ? 7 : 1;
}
