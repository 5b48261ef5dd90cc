# `make test-threads` runs the live tests that use several threads, under ThreadSanitizer.

# The sanitizer's slowness, memory and own thread would fail the tests that are left out.
THREAD_TESTS := threads ending sideband holding large_replays latency server flight_recorder \
	not (loses_nothing or memory or signals_and_limits or \
	test_flight and not (last_moments or newest_dumps or critical_path or full_disk))

# The sanitizer needs the address space laid out as it expects, so randomization is off.
.PHONY: test-threads
test-threads: packages-test
	@TSAN_OPTIONS=halt_on_error=1 setarch -R $(MAKE) $(SUBMAKE) BUILD=$(BUILD)/threads \
		CFLAGS='-O1 -g -fsanitize=thread' test-live T='$(or $(T),$(THREAD_TESTS))'
