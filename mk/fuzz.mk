# `make fuzz [T=TARGET] [SECONDS=600]`: libFuzzer, with ASan and UBSan. See docs/internals/testing.md.

FUZZED := $(BUILD)/fuzz
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_SOURCES := $(filter-out tool/cli/main.c,$(SOURCES)) $(wildcard tests/fuzz/*.c)
FUZZ_TARGETS := $(or $(T),$(notdir $(wildcard tests/fuzz/inputs/*)))

.PHONY: fuzz
fuzz: packages-fuzz
	@$(MAKE) $(SUBMAKE) -k $(FUZZ_TARGETS:%=fuzz-%)

# With the coverage of the whole tool, the entropic schedule would take a third of the time.
fuzz-%: $(FUZZED)/fuzzer
	@mkdir -p $(FUZZED)/corpus/$*
	@FUZZ_TARGET=$* $< -max_total_time=$(or $(SECONDS),600) -timeout=20 -rss_limit_mb=1024 \
		-entropic=0 -artifact_prefix=$(FUZZED)/$*- $(FUZZED)/corpus/$* tests/fuzz/inputs/$* \
		>$(FUZZED)/$*.log 2>&1 || { tail -n 60 $(FUZZED)/$*.log; false; }
	@echo "$*: $$(grep '^Done' $(FUZZED)/$*.log)"

$(FUZZED)/%.o: override CC := $(CLANG)
$(FUZZED)/%.o: %.c | $(PROTO_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link

$(EMBEDDERS:%.c=$(FUZZED)/%.o): $(EMBEDDED)

$(FUZZED)/fuzzer: $(FUZZ_SOURCES:%.c=$(FUZZED)/%.o) $(PROTO_OBJECTS)
	$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(TOOL_LIBS)

-include $(FUZZ_SOURCES:%.c=$(FUZZED)/%.d)
