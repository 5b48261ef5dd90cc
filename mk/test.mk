# The test targets, and what the live tests trace and load. tests/run builds what a run needs.

RUN_TESTS = SUBMAKE_COMMAND='$(MAKE) $(SUBMAKE)' BUILD=$(BUILD) tests/run

.PHONY: test test-unit test-live test-guest
test:
	@mk/install-packages build test
	@+$(RUN_TESTS) all

test-unit test-live:
	@+$(RUN_TESTS) $(@:test-%=%) --select '$(T)'

test-guest:
	@+$(RUN_TESTS) guest --select '$(T)' $(KERNEL:%=--kernel %)

# Each group of live tests has its own workloads/ and scripts/. Any test may use any of them.
LIVE_GROUPS := $(wildcard tests/live/*/)
vpath workloads/% $(LIVE_GROUPS:/=)
vpath scripts/% $(LIVE_GROUPS:/=)

# A workload's line "/* build: FLAGS */" adds to these. lib*.c becomes a shared library.
WORKLOAD_FLAGS = -O2 -g -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer \
	-fno-optimize-sibling-calls -pthread -D_GNU_SOURCE -Wall -Wextra $(WERROR) \
	-o $@ $< $(LDFLAGS) $(shell sed -n 's|^/\* build: \(.*\) \*/$$|\1|p' $<)
WORKLOAD_HEADERS := $(wildcard tests/live/*/workloads/*.h)

$(BUILD)/tests/workloads/%: workloads/%.c $(WORKLOAD_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS)

$(BUILD)/tests/workloads/%: workloads/%.cpp $(WORKLOAD_HEADERS)
	@mkdir -p $(@D)
	$(CXX) $(WORKLOAD_FLAGS)

$(BUILD)/tests/workloads/%.so: workloads/%.c $(WORKLOAD_HEADERS)
	@mkdir -p $(@D)
	$(CC) -shared -fPIC $(WORKLOAD_FLAGS)

# Scripts are compiled on the host, since clang is slow in a guest.
SCRIPT_COMPILER ?= $(TOOL)
STAND_IN_BTF := $(if $(SCRIPT_FLAGS)$(wildcard /sys/kernel/btf/vmlinux),,$(BUILD)/amd64.btf)
SCRIPT_FLAGS ?= $(STAND_IN_BTF:%=--btf %)
# TRACEPOINT() reads tracefs, so it needs a guest where tests/run found that the host cannot trace.
with_tracefs = $(if $(HOST_CANNOT_TRACE),$(if $(findstring TRACEPOINT,$(file <$<)), \
	tests/guest/run --disk --share $(@D) --))
define compile_script
@mkdir -p $(@D)
$(with_tracefs) $(SCRIPT_COMPILER) build $(SCRIPT_FLAGS) $< -o $@
endef

$(BUILD)/tests/scripts/%.o: scripts/%.c $(SCRIPT_HEADERS) \
		$(wildcard tests/live/*/scripts/*.h) | $(SCRIPT_COMPILER) $(STAND_IN_BTF)
	$(compile_script)

$(BUILD)/tests/examples/%.o: examples/%.c $(SCRIPT_HEADERS) $(wildcard examples/*.h) \
		| $(SCRIPT_COMPILER) $(STAND_IN_BTF)
	$(compile_script)

$(BUILD)/amd64.btf $(BUILD)/arm64.btf: $(BUILD)/%.btf:
	@mkdir -p $(@D)
	@kernel=$$(tests/guest/prepare kernel $* 6.12) && if [ ! -s "$$kernel/btf" ]; then \
		tests/guest/run --arch $* --disk -- cat /sys/kernel/btf/vmlinux >$@ && \
		cp $@ "$$kernel/btf.$$$$" && mv "$$kernel/btf.$$$$" "$$kernel/btf"; \
	else cp "$$kernel/btf" $@; fi
