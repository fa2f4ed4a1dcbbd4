# The parts of gostctl that have a Check suite of their own.
$(addprefix $(BUILD)/tests/,histogram output pump): $(BUILD)/tests/%: $(BUILD)/obj/tools/gostctl/%.o
$(BUILD)/tests/pump: $(patsubst %,$(BUILD)/obj/tools/gostctl/%.o,input progress signals writer)
