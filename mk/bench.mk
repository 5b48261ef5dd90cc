# `make bench [B="GROUP..."] [ROUNDS=N]`: docs/performance.md has the groups and the method.

BENCH := $(addprefix $(BUILD)/bench/,flood bursts callees deep paced pingpong unwind rings floor \
	floor.bpf.o lseek.o keys.o cell_by_cell)
ROUNDS ?= 5

.PHONY: bench
bench: packages-bench
	@$(MAKE) $(SUBMAKE) $(TOOL) $(BENCH)
	@$(if $(filter 0,$(shell id -u)),,sudo) env BUILD=$(BUILD) PYTHONDONTWRITEBYTECODE=1 \
		tests/bench/run --rounds $(ROUNDS) $(B)

$(addprefix $(BUILD)/bench/,flood bursts callees deep paced pingpong): $(BUILD)/bench/%: tests/bench/%.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS)

$(addprefix $(BUILD)/bench/,unwind rings): $(BUILD)/bench/%: tests/bench/%.c \
		$(filter-out $(BUILD)/tool/cli/%,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(TOOL_CPPFLAGS) $(WARNINGS) $(CFLAGS) -o $@ $^ $(TOOL_LIBS)

$(BUILD)/bench/rings: tests/bench/real_stacks.c

$(addprefix $(BUILD)/bench/,floor cell_by_cell): $(BUILD)/bench/%: tests/bench/%.c
	@mkdir -p $(@D)
	$(CC) $(TOOL_CPPFLAGS) $(WARNINGS) $(CFLAGS) -o $@ $< $(shell $(PKG_CONFIG) --libs libbpf)

$(BUILD)/bench/floor.bpf.o: tests/bench/floor.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $@ $<

$(addprefix $(BUILD)/bench/,lseek.o keys.o): $(BUILD)/bench/%.o: tests/bench/%.bpf.c \
		$(SCRIPT_HEADERS) | $(TOOL)
	$(compile_script)
