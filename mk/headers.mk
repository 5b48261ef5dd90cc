# The table of headers that the tool offers to scripts: include/, and libbpf's for the BPF side.
# It also has the sources that `latency --label` compiles.

LIBBPF_HEADERS := bpf_helpers.h bpf_helper_defs.h bpf_tracing.h bpf_core_read.h bpf_endian.h usdt.bpf.h
LATENCY_SOURCES := $(wildcard progs/latency*) $(addprefix progs/,prelude.h call_id.h gate.h \
	scheduler_abi.h stopwatch.h)
LIBBPF_INCLUDE = $(PKG_CONFIG_SYSROOT_DIR)$(patsubst $(PKG_CONFIG_SYSROOT_DIR)/%,/%,$(shell \
	$(PKG_CONFIG) --variable=includedir libbpf))

# A line is HEADER(number, name, file). The folders are prerequisites, to notice a removed file.
$(BUILD)/headers.inc: $(SCRIPT_HEADERS) $(sort $(dir $(SCRIPT_HEADERS))) mk/headers.mk
	@mkdir -p $(@D)
	@printf '%s %s\n' $(foreach file,$(SCRIPT_HEADERS),$(file:include/%=%) $(file)) \
		$(foreach file,$(LATENCY_SOURCES),$(file) $(file)) \
		$(foreach name,$(LIBBPF_HEADERS),system/bpf/$(name) $(LIBBPF_INCLUDE)/bpf/$(name)) | \
		awk '{ printf "HEADER(%d, \"%s\", \"%s\")\n", NR, $$1, $$2 }' >$@

$(call builds_of,tool/script/compile/headers): $(BUILD)/headers.inc $(LATENCY_SOURCES)
