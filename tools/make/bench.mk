# tools/bench measures the targets. Each tools/bench/programs/NAME.c becomes $(BUILD)/bench/NAME.
.PHONY: bench bench-programs

BENCH_PROGRAMS := $(patsubst tools/bench/programs/%.c,$(BUILD)/bench/%,$(call sources,tools/bench/programs))

$(BENCH_PROGRAMS): $(BUILD)/bench/%: $(BUILD)/obj/tools/bench/programs/%.o $(addprefix $(BUILD)/,library.a daemon.a base.a)
	@mkdir -p $(@D)
	$(LINK) -lm

$(BUILD)/bench/socket_echo: $(BUILD)/obj/tools/gostctl/histogram.o

bench-programs: all $(BENCH_PROGRAMS)
test-programs: $(BENCH_PROGRAMS)

bench: ## measure every target and draw the plots (BENCH="SECTION..." picks some; BENCH=--help lists them)
	tools/install-packages build test
	$(MAKE) bench-programs
	$(PYTHON) -m tools.bench --build $(BUILD) $(BENCH)
