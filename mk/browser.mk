# Opens the flame graph and the trace in headless Chromium. It traces, so it needs root.

.PHONY: test-browser
test-browser: packages-browser $(TOOL) $(BUILD)/tests/workloads/requests \
		$(BUILD)/tests/scripts/requests.o
	BUILD=$(BUILD) PYTHONPATH=tests/live timeout 300 /usr/bin/python3 -m pytest -q --tb=short \
		-p no:cacheprovider tests/browser
