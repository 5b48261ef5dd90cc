# `make test-release RELEASE=trixie [GOALS="..."]` makes GOALS in a tree of another Debian release,
# with a build folder of its own. It needs root.

RELEASE ?= trixie
GOALS ?= demo test-unit test-live
RELEASE_BOOTS_GUESTS = $(filter test test-guest arm64,$(GOALS))

# The guests are downloaded here, by the host's apt. The tree finds them in the cache.
.PHONY: test-release
test-release:
	@mk/install-packages release
	@$(if $(RELEASE_BOOTS_GUESTS),tests/guest/prepare all $(RELEASE) >/dev/null)
	@tests/in-release $(RELEASE) mk/install-packages build \
		$(if $(filter test test-%,$(GOALS)),test)
	@+status=0; for goal in $(GOALS); do \
		tests/in-release $(RELEASE) make --no-print-directory BUILD=$(BUILD)/$(RELEASE) $$goal || \
			status=1; \
	done; exit $$status
