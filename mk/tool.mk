# The tool itself, with the header and the BPF programs that it embeds.

TOOL := $(BUILD)/bpftrace-lite
SOURCES := $(sort $(shell find tool -name '*.c'))
PROTOS := $(sort $(shell find tool -name '*.proto'))
PROTO_HEADERS := $(PROTOS:tool/%.proto=$(BUILD)/proto/%.pb-c.h)
PROTO_OBJECTS := $(PROTO_HEADERS:.h=.o)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(PROTO_OBJECTS)
PROGS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard progs/*.bpf.c))
SCRIPT_HEADERS := $(sort $(shell find include -name "*.h"))

LIBRARIES = libbpf libelf libdw libtraceevent libzstd liblzma zlib libdeflate capstone libprotobuf-c
# CI sets WERROR=-Werror. Anyone else's build must survive a new compiler's new warnings.
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
LIBRARY_INCLUDES = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(LIBRARIES)))

# Expanded once, at first use: the libraries may be installed after make has read this file.
TOOL_CPPFLAGS = $(eval TOOL_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -Itool -Iinclude -iquote $(BUILD) \
	-iquote $(BUILD)/proto -DVERSION='"$(VERSION)"' -DBUILD_DIR='"$(BUILD)"' \
	$(LIBRARY_INCLUDES))$(TOOL_CPPFLAGS)
TOOL_LIBS = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -liberty -lm -pthread

BPF_ARCH ?= $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86)
# Debian keeps asm/ here, and clang does not look for it when the target is BPF.
SYSTEM_HEADERS ?= /usr/include/$(shell uname -m)-linux-gnu
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) -Iinclude -Iprogs \
	-idirafter $(SYSTEM_HEADERS) -Wall $(WERROR)

$(TOOL): $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(TOOL_LIBS)

COMPILE = $(CCACHE) $(CC) $(TOOL_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) -fdebug-prefix-map=$(CURDIR)=. \
	-MMD -MP -c -o $@ $<

$(BUILD)/tool/%.o: tool/%.c | $(PROTO_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) $(CFLAGS)

# The messages of tool/PATH.proto are declared in "PATH.pb-c.h".
$(BUILD)/proto/%.pb-c.c $(BUILD)/proto/%.pb-c.h: tool/%.proto
	@mkdir -p $(@D)
	$(PROTOC) -Itool --c_out=$(BUILD)/proto $<

# These are mostly tables, so the sanitized builds link them as they are.
$(PROTO_OBJECTS): %.o: %.c | $(PROTO_HEADERS)
	$(COMPILE) $(CFLAGS)

# The tool chooses the CPUs of these programs' events, and --off-cpu needs those that -C leaves out.
$(BUILD)/progs/target.bpf.o $(BUILD)/progs/stacks.bpf.o: BPF_FLAGS += -DBTL_ON_ANY_CPU

$(BUILD)/progs/%.bpf.o: progs/%.bpf.c $(SCRIPT_HEADERS) $(wildcard progs/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -fdebug-prefix-map=$(CURDIR)=. -c -o $@ $<

# Every goal that reads the source file $1.c, and so needs what is generated for it.
builds_of = $(foreach folder,$(BUILD) $(BUILD)/sanitized $(BUILD)/fuzz,$(folder)/$1.o) tidy/$1.c

# The compiler's dependency files do not list what EMBED() brings in.
EMBEDDERS := $(shell grep -l 'base/embed.h' $(SOURCES) </dev/null)
EMBEDDED := $(PROGS) $(SCRIPT_HEADERS) $(shell find tool -name '*.js' -o -name '*.css')
$(EMBEDDERS:%.c=$(BUILD)/%.o): $(EMBEDDED)

-include $(OBJECTS:.o=.d)

.PHONY: objects
objects: $(OBJECTS)
