# Has a Prometheus server scrape the tool, and promtool check it. It traces, so it needs root.
# Debian's package is only unpacked: installing it would start a server on every interface.

PROMETHEUS := $(BUILD)/prometheus

$(PROMETHEUS)/usr/bin/prometheus:
	@mkdir -p $(PROMETHEUS)
	cd $(PROMETHEUS) && apt-get -qq -o APT::Sandbox::User=$$(id -un) download prometheus \
		$$(apt-cache depends prometheus | grep -m1 -ow promtool) && \
		for deb in *.deb; do dpkg-deb -x $$deb . && rm $$deb || exit; done

.PHONY: test-prometheus
test-prometheus: packages-prometheus $(PROMETHEUS)/usr/bin/prometheus $(TOOL) \
		$(BUILD)/tests/workloads/feed \
		$(patsubst %,$(BUILD)/tests/scripts/%.o,aggregate_kinds awkward_metrics plain_results)
	BUILD=$(BUILD) PROMETHEUS=$(abspath $(PROMETHEUS))/usr/bin PYTHONPATH=tests/live timeout 300 \
		/usr/bin/python3 -m pytest -q --tb=short -p no:cacheprovider tests/prometheus
