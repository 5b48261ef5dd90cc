# `make demo` traces a small workload that it starts.

SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo
demo: packages-demo
	@$(MAKE) $(SUBMAKE) -s $(TOOL) $(BUILD)/demo/reader
	$(strip $(SUDO) $(TOOL) run demo/slow_reads.c -F 49 -- $(BUILD)/demo/reader)

$(BUILD)/demo/reader: demo/reader.c $(BUILD)/requirements-met
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) -O2 -g -o $@ $<
