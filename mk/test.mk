# The test targets, and what the live tests trace and load. tests/run builds what a run needs.

RUN_TESTS = SUBMAKE_COMMAND='$(MAKE) $(SUBMAKE)' BUILD=$(BUILD) tests/run

.PHONY: test test-unit test-live test-guest test-soak test-flight-soak
test:
	@mk/install-packages build test
	@+$(RUN_TESTS) all

test-unit test-live:
	@+$(RUN_TESTS) $(@:test-%=%) --select '$(T)'

test-guest:
	@+$(RUN_TESTS) guest --select '$(T)' $(KERNEL:%=--kernel %)

test-soak:
	@+SOAK_SECONDS=$(or $(SECONDS),600) PYTEST_ADDOPTS=--capture=no $(RUN_TESTS) live --select 'stack_keys churn'

test-flight-soak:
	@+SOAK_SECONDS=$(or $(SECONDS),1800) PYTEST_ADDOPTS=--capture=no $(RUN_TESTS) live --select 'flight_recorder churn'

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

# NAME--WORD-WORD is NAME as compilers usually leave it, without frame pointers, built as the words
# say. For arm64 the compiler is always clang, and there is no Rust.
variant_words = $(subst -, ,$(lastword $(subst --, ,$(@F))))
variant_flags = $(foreach word,$(variant_words),$($1_$(word)))
variant_compiler = $(or $(call variant_flags,$1),$($1))
CC_gcc = gcc
CC_clang = $(CLANG)
CXX_gcc = g++
CXX_clang = $(CLANG) --driver-mode=g++
C_O0 = -O0
C_O2 = -O2
C_m32 = -m32
C_nopie = -fno-pie -no-pie
C_static = -static
C_cet = -fcf-protection -fstack-protector-all
GO_O0 = -gcflags='-N -l'
GO_stripped = -ldflags='-s -w'
RUST_O0 = -C opt-level=0
RUST_O2 = -C opt-level=2
VARIANT_FLAGS = $(call variant_flags,C) -g -pthread -D_GNU_SOURCE -Wall -Wextra $(WERROR) \
	-o $@ $< $(LDFLAGS)
compile_variant.c = $(call variant_compiler,CC) $(VARIANT_FLAGS)
compile_variant.cpp = $(call variant_compiler,CXX) $(VARIANT_FLAGS)
compile_variant.go = GOCACHE=$(abspath $(BUILD))/go-cache CGO_ENABLED=0 \
	GOARCH=$(if $(filter arm64,$(BPF_ARCH)),arm64,amd64) go build $(call variant_flags,GO) -o $@ $<
compile_variant.rs = MAKEFLAGS= rustc $(call variant_flags,RUST) -o $@ $<

define variant_rule
$(BUILD)/tests/workloads/$(basename $(notdir $1))--%: $1 $(WORKLOAD_HEADERS)
	@mkdir -p $$(@D)
	$$(compile_variant$(suffix $1))
endef
$(foreach source,$(wildcard $(addprefix tests/live/*/workloads/*.,c cpp go rs)), \
	$(eval $(call variant_rule,$(source))))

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
