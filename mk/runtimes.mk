# Profiles Node, the JVM, Python, Go and Rust, and follows the manual's task pages on PostgreSQL and
# Redis. It traces, so it needs root. Debian 12's Python is too old to name its functions, so this
# needs micromamba, to fetch one from conda-forge.

RUNTIMES := $(BUILD)/runtimes
PYTHONS := 3.12 3.13

$(RUNTIMES)/python%/bin/python:
	@command -v micromamba >/dev/null || \
		{ echo "This needs micromamba, to fetch Python $*." >&2; false; }
	micromamba create -q -y -p $(abspath $(RUNTIMES))/python$* --override-channels \
		-c conda-forge python=$*

$(RUNTIMES)/Busy.class: tests/runtimes/programs/Busy.java | packages-runtimes
	javac -d $(@D) $<

$(RUNTIMES)/busy-go: tests/runtimes/programs/busy.go | packages-runtimes
	GOCACHE=$(abspath $(BUILD))/go-cache go build -o $@ $<

$(RUNTIMES)/busy-rust: tests/runtimes/programs/busy.rs | packages-runtimes
	@mkdir -p $(@D)
	MAKEFLAGS= rustc -O -o $@ $<

.PHONY: test-runtimes
test-runtimes: $(TOOL) $(PYTHONS:%=$(RUNTIMES)/python%/bin/python) \
		$(addprefix $(RUNTIMES)/,Busy.class busy-go busy-rust) \
		$(BUILD)/tests/workloads/requests | packages-runtimes
	BUILD=$(BUILD) PYTHONPATH=tests/live timeout 300 /usr/bin/python3 -m pytest -q --tb=short \
		-p no:cacheprovider tests/runtimes $(if $(T),-k '$(T)')
