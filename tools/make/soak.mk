# The soak test. Once built, tests/soak/run.py runs it without make.
.PHONY: soak

SOAK_ENGINE  ?= cpu
SOAK_SECONDS ?= 600

$(BUILD)/soak: $(call objects,tests/soak) $(BUILD)/library.a $(BUILD)/daemon.a $(BUILD)/base.a
	$(LINK) -lm

test-programs: $(BUILD)/soak

soak: $(BUILD)/gostd $(BUILD)/soak ## long mixed load, every answer checked (SOAK_ENGINE=cpu|gpu, SOAK_SECONDS=600)
	GOSTD_BUILD=$(BUILD) $(PYTHON) tests/soak/run.py --engine $(SOAK_ENGINE) --seconds $(SOAK_SECONDS)
