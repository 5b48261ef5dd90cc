# `make lint`, or `make lint F="FILES"`.

TREE = $(shell find tool include progs examples demo tests .ci packaging mk -type f \
	-not -path '*/__pycache__/*' 2>/dev/null | sort)
LINTED = $(eval LINTED := $(or $(F),$(TREE)))$(LINTED)
LINTED_C = $(filter %.c %.h %.cpp,$(LINTED))
LINTED_SHELL = $(shell grep -lIE -m1 '^\#(!/.*(ba| |/)sh$$| shellcheck shell=)' $(LINTED))
PYTHON_PROGRAMS = $(shell grep -lI -m1 '^\#!/usr/bin/python3' $(LINTED))
LINTED_PYTHON = $(sort $(filter %.py,$(LINTED)) $(PYTHON_PROGRAMS))

# Test data, such as scripts that must not compile, is left as it is.
NOT_TIDIED := tests/data/%
SCRIPT_PATTERNS := examples/%.c demo/slow_reads.c $(wildcard tests/live/*/scripts/*.c) \
	tests/bench/%.bpf.c tests/live/script/released/%.c

CLANG_TIDY ?= clang-tidy
CLANG_FORMAT ?= clang-format
# The analyzer follows fewer paths through each function than by default: the tree takes minutes.
ANALYZER := -Xclang -analyzer-config -Xclang max-nodes=20000
tidy_flags = $(ANALYZER) $(if $(filter progs/%,$1),$(BPF_FLAGS), \
	$(if $(filter %.cpp,$1),-std=gnu++17,$(TOOL_CPPFLAGS) -Itests/unit)) \
	$(if $(filter tool/% tests/unit/%,$1),$(WARNINGS))
tidy_goal = $(if $(filter $(SCRIPT_PATTERNS),$1),tidy-script,tidy)/$1

.PHONY: lint lint-files lint-format lint-shell lint-python lint-layers
lint:
	@$(MAKE) $(SUBMAKE) -k WERROR=-Werror lint-files

lint-files: lint-format lint-shell lint-python lint-layers \
	$(if $(filter lint-files,$(MAKECMDGOALS)), \
		$(foreach file,$(filter-out %.h $(NOT_TIDIED),$(LINTED_C)),$(call tidy_goal,$(file))))

lint-format:
	@$(if $(LINTED_C),$(CLANG_FORMAT) --dry-run -Werror $(filter-out $(NOT_TIDIED),$(LINTED_C)) \
		</dev/null)

lint-shell:
	@$(if $(LINTED_SHELL),shellcheck -x $(LINTED_SHELL))

# Programs are also checked for types; tests need no annotations.
lint-python:
	@$(if $(LINTED_PYTHON),pyflakes3 $(LINTED_PYTHON))
	@for program in $(PYTHON_PROGRAMS); do \
		MYPYPATH=$$(dirname $$program) mypy --strict --cache-dir $(BUILD)/mypy \
			--no-error-summary $$program || exit; done

lint-layers:
	@tests/check-layers

tidy/%: | $(PROTO_HEADERS)
	@log=$$($(CLANG_TIDY) --quiet $* -- $(call tidy_flags,$*) 2>&1) || { echo "$$log"; false; }

tidy-script/%: | $(TOOL)
	@CLANG=$(CLANG) CLANG_TIDY=$(CLANG_TIDY) tests/tidy-script $(TOOL) $*
