# What tests/e2e/test_allocations.py loads into the daemon.
$(BUILD)/tests/count-allocations.so: $(call objects,tests/preload)
	@mkdir -p $(@D)
	$(LINK) -shared

test-programs: $(BUILD)/tests/count-allocations.so
