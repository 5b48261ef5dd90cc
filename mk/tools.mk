# The table of built-in tools: each script in examples/. A line is TOOL(name).

TOOL_SCRIPTS := $(sort $(wildcard examples/*.c))

# The folder is a prerequisite, to notice a removed file.
$(BUILD)/tools.inc: examples mk/tools.mk
	@mkdir -p $(@D)
	@printf 'TOOL(%s)\n' $(TOOL_SCRIPTS:examples/%.c=%) >$@

$(call builds_of,tool/script/tools/tools): $(BUILD)/tools.inc $(TOOL_SCRIPTS)
