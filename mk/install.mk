# `make install`, `make uninstall` and `make deb`.

PREFIX ?= /usr/local
INSTALL ?= install
MAN_PAGE := $(BUILD)/bpftrace-lite.1
DESTINATION = $(DESTDIR)$(PREFIX)
install_data = $(if $2,$(INSTALL) -D -m 644 -t "$(DESTINATION)/$1" $2)

$(MAN_PAGE): $(TOOL) packaging/make-man-page packaging/help-to-man.awk packaging/bpftrace-lite.1.in
	packaging/make-man-page $(TOOL) >$@

.PHONY: install uninstall deb
install: $(TOOL) $(MAN_PAGE)
	$(INSTALL) -D -t "$(DESTINATION)/bin" $(TOOL)
	$(call install_data,include,$(wildcard include/*.h))
	$(call install_data,include/bpftrace-lite,$(wildcard include/bpftrace-lite/*.h))
	$(call install_data,share/bpftrace-lite/examples,$(wildcard examples/*.*))
	$(call install_data,share/doc/bpftrace-lite,$(wildcard README.md CHANGELOG.md LICENSE*))
	for file in $(wildcard docs/*.* docs/*/*.*); do \
		$(INSTALL) -D -m 644 $$file "$(DESTINATION)/share/doc/bpftrace-lite/$$file" || exit; done
	$(call install_data,share/man/man1,$(MAN_PAGE))
	$(INSTALL) -D -m 644 packaging/bpftrace-lite.bash \
		"$(DESTINATION)/share/bash-completion/completions/bpftrace-lite"

uninstall:
	rm -rf $(foreach path,bin/bpftrace-lite include/bpftrace-lite.h include/bpftrace-lite \
		share/bpftrace-lite share/doc/bpftrace-lite share/man/man1/bpftrace-lite.1 \
		share/bash-completion/completions/bpftrace-lite,"$(DESTINATION)/$(path)")

deb: packages-deb
	rm -rf $(BUILD)/deb
	$(MAKE) $(SUBMAKE) install DESTDIR=$(BUILD)/deb PREFIX=/usr
	packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)
