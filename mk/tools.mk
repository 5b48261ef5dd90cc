# The table of built-in tools: each script in examples/. A line is TOOL(name).

TOOL_SCRIPTS := $(sort $(wildcard examples/*.c))

# The folder is a prerequisite, to notice a removed file.
$(BUILD)/tools.inc: examples mk/tools.mk
	@mkdir -p $(@D)
	@printf 'TOOL(%s)\n' $(TOOL_SCRIPTS:examples/%.c=%) >$@

$(BUILD)/tool/script/tools/tools.o tidy/tool/script/tools/tools.c: $(BUILD)/tools.inc $(TOOL_SCRIPTS)
