# Checks of the CPU ciphers that need more than this machine's own processor.
.PHONY: check-constant-time test-neon

$(BUILD)/constant-time: $(call objects,tests/timing) $(BUILD)/daemon.a $(BUILD)/base.a
	$(LINK) -lm

# The log holds every report, the control's included.
check-constant-time: ## prove under Valgrind that no branch or address in the ciphers depends on a secret
	tools/install-packages constant-time
	$(MAKE) $(BUILD)/constant-time
	valgrind --error-limit=no --log-file=$(BUILD)/constant-time.log $(BUILD)/constant-time

test-neon: ## the cipher suites on an aarch64 build, under qemu
	$(MAKE) arm-unit-ciphers
	$(MAKE) arm-unit-algorithms
