# Checks of the CPU ciphers that need more than this machine's own processor.
.PHONY: check-constant-time test-neon

# These checks force the unrolled rounds' vectors out of registers, and the ciphers then take minutes to compile.
$(BUILD)/obj/daemon/gost/simd/%.o: SANITIZE_FLAGS += \
    $(if $(SANITIZE),-fno-sanitize-address-use-after-scope -fno-sanitize=alignment -fno-sanitize=null \
                     -fno-sanitize=object-size -fno-sanitize=pointer-overflow)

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
