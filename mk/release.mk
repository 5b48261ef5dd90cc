# `make test-release RELEASE=trixie [GOALS="..."]` makes GOALS in a tree of another Debian release,
# with a build folder of its own. It needs root.

RELEASE ?= trixie
GOALS ?= demo test-unit test-live
# The tests' packages come after the demo, so that a new tree shows that the demo needs none of them.
RELEASE_GOALS = $(if $(CCACHE),packages-ccache) \
	$(foreach goal,$(GOALS),$(if $(filter test-%,$(goal)),packages-test) $(goal))

# The host's apt downloads the guests, and the tree finds them in the cache.
.PHONY: test-release
test-release:
	@mk/install-packages release
	@$(if $(filter test test-guest,$(GOALS)),tests/guest/prepare all $(RELEASE) >/dev/null)
	@+status=0; for goal in $(RELEASE_GOALS); do \
		tests/in-release $(RELEASE) make --no-print-directory BUILD=$(BUILD)/$(RELEASE) $$goal || \
			status=1; \
	done; exit $$status
