# `make packages-NAME` installs what the build needs, and the list mk/packages/NAME.

packages-%:
	@mk/install-packages build $*

# Names the missing dependencies, which is clearer than the compiler's errors.
$(OBJECTS) $(PROGS) $(PROTO_HEADERS) $(PROTO_HEADERS:.h=.c): | $(BUILD)/requirements-met
$(BUILD)/requirements-met:
	@{ $(CLANG) --version >/dev/null && $(PKG_CONFIG) --print-errors --exists $(LIBRARIES) && \
		$(PKG_CONFIG) --print-errors --exists 'libbpf >= 1.1' libmicrohttpd && \
		$(PROTOC) --version >/dev/null && command -v protoc-gen-c >/dev/null && \
		$(CC) -E -include libiberty/demangle.h -x c /dev/null >/dev/null; } || { \
		echo 'The build needs clang, pkg-config, libbpf 1.1 or later, libelf, libdw,'; \
		echo 'libtraceevent, libzstd, liblzma, zlib, libdeflate, libiberty, Capstone,'; \
		echo 'protobuf-c and libmicrohttpd, with their headers, and protoc with its plugin for C.'; \
		echo "On Debian or Ubuntu, 'make packages-build' installs them."; false; } >&2
	@mkdir -p $(@D) && touch $@
