# `make arm64` cross-builds $(BUILD)/arm64/bpftrace-lite, against a sysroot that it downloads.

ARM64_TARGET = --target=aarch64-linux-gnu --sysroot=$$sysroot
ARM64_HEADERS = $$sysroot/usr/include/aarch64-linux-gnu

.PHONY: arm64
arm64: $(if $(ARM64_GOALS),$(TOOL) $(BUILD)/arm64.btf)
	@+sysroot=$$(tests/guest/prepare sysroot) && \
	PKG_CONFIG_SYSROOT_DIR=$$sysroot \
	PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$$sysroot/usr/share/pkgconfig \
	$(MAKE) $(SUBMAKE) BUILD=$(BUILD)/arm64 CC="$(CLANG) $(ARM64_TARGET)" \
		CXX="$(CLANG) --driver-mode=g++ $(ARM64_TARGET)" LDFLAGS='-fuse-ld=lld $(LDFLAGS)' \
		SYSTEM_HEADERS=$(ARM64_HEADERS) SCRIPT_COMPILER=$(TOOL) \
		SCRIPT_FLAGS="--arch arm64 --btf $(BUILD)/arm64.btf -I $(ARM64_HEADERS)" \
		$(BUILD)/arm64/bpftrace-lite $(ARM64_GOALS)
