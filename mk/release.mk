# `make test-release RELEASE=trixie [GOALS="..."]` makes GOALS in a tree of another Debian release,
# with a build folder of its own. It needs root.

RELEASE ?= trixie
GOALS ?= demo test-unit test-live
RELEASE_PACKAGES = build $(if $(filter test test-%,$(GOALS)),test) $(if $(CCACHE),ccache)

# The host's apt downloads the guests, and the tree finds them in the cache.
.PHONY: test-release
test-release:
	@mk/install-packages release
	@$(if $(filter test test-guest arm64,$(GOALS)),tests/guest/prepare all $(RELEASE) >/dev/null)
	@tests/in-release $(RELEASE) mk/install-packages $(RELEASE_PACKAGES)
	@+status=0; for goal in $(GOALS); do \
		tests/in-release $(RELEASE) make --no-print-directory BUILD=$(BUILD)/$(RELEASE) $$goal || \
			status=1; \
	done; exit $$status
