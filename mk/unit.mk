# Unit tests: each tests/unit/test_*.c is a cmocka program, under ASan and UBSan. The other .c files
# there are helpers, which any of them may use.

SANITIZED := $(BUILD)/sanitized
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_LIBRARY := $(filter-out tool/cli/main.c tests/fuzz/entry.c $(UNIT_SOURCES), \
	$(SOURCES) $(wildcard tests/unit/*.c tests/fuzz/*.c))

$(SANITIZED)/%.o: %.c | $(PROTO_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE)

$(EMBEDDERS:%.c=$(SANITIZED)/%.o): $(EMBEDDED)

$(SANITIZED)/tool.a: $(UNIT_LIBRARY:%.c=$(SANITIZED)/%.o) $(PROTO_OBJECTS)
	@rm -f $@
	@$(AR) qcsT $@ $^

$(UNIT_SOURCES:%.c=$(SANITIZED)/%): %: %.o $(SANITIZED)/tool.a
	$(CC) $(SANITIZE) -o $@ $^ $(UNIT_LDFLAGS) $(TOOL_LIBS) -lcmocka

-include $(patsubst %.c,$(SANITIZED)/%.d,$(UNIT_LIBRARY) $(UNIT_SOURCES))
